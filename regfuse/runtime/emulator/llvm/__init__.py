"""Translates a GPU's LLVM IR into IR for the host."""
