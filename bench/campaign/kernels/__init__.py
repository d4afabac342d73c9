"""Random kernels that are deterministic and free of undefined behaviour.

`tree` says what a kernel is, in no format; `generator` makes one; `llvm` and `spirv` print it.
"""
