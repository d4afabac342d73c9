"""Reads a kernel's parameters and launch bounds, and infers how it uses them, from PTX or LLVM IR."""
