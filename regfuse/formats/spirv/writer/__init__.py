"""Writes `ssa` as SPIR-V. `function.py` is the way in."""
