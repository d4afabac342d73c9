"""Translates PTX into host IR: whole modules, and the inline assembly in LLVM IR.

Approximate instructions are as exact as the host is. Nothing is fused: `verify` first spells out each
multiply and add that the assembler would fuse.
"""
