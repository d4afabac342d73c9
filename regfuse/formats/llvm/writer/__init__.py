"""Writes `ssa` as LLVM IR. `function.py` is the way in."""
