"""Runs Khronos's tools: the assembler, the disassembler and the validator."""
