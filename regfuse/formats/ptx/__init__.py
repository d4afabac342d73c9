"""PTX: reads it into `ssa` and writes it back.

`outline.py` scans a module and `syntax.py` a function's body. Integer arithmetic is modelled exactly, and
wraps. Float arithmetic is opaque, so it is never folded or reassociated. Memory accesses, barriers,
atomics, shuffles and carry chains keep their order. Any other instruction passes through, and is taken to
read and write every register that it names.
"""
