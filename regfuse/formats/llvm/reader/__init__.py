"""Reads LLVM IR into `ssa`. `function.py` is the way in."""
