"""Runs LLVM itself, through llvmlite. `llvm_tools.py` is the way in."""
