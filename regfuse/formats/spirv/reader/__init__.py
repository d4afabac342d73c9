"""Reads SPIR-V into `ssa`. `function.py` is the way in."""
