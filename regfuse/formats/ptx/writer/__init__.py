"""Writes `ssa` as PTX. `function.py` is the way in."""
