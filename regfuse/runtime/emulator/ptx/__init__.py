"""Translates PTX into host IR: whole modules, and the inline assembly in LLVM IR."""
