"""Reads PTX into `ssa`. `function.py` is the way in."""
