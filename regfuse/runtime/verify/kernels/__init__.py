"""The part of `verify` that is particular to PTX and LLVM IR."""
