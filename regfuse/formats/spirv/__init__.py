"""SPIR-V: reads it into `ssa` and writes it back.

Khronos's grammar is loaded when the first module is read, and its tools run only when asked.
"""
