"""How regfuse's own time and memory grow with its input.

Nine shapes of module grow tenfold, as LLVM IR and as SPIR-V, with `--force` and for a search. The target is
at most 13 times the time and memory. Times on a shared machine vary by a third, so a row near 13 can miss.
"""
