"""LLVM IR: reads it into `ssa` and writes it back.

llvmlite parses, upgrades, verifies and prints a module, but can't edit instructions. So regfuse models the
text that it prints. An instruction with no `ssa` opcode keeps its text, as a template over its operands.
"""
