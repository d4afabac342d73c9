"""Rewrites that make LLVM's semantics explicit in `ssa`, for the passes to rely on."""
