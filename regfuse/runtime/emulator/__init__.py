"""Runs PTX and a GPU's LLVM IR on the CPU through LLVM's JIT: the oracle that rewrites are checked against.

`ptx/`, `llvm/` and `amdgcn/` translate a module into IR for the host, `host/` builds and compiles that IR,
and `execution/` runs it. The entry point is in `runner.py`.

It shares no code with the optimizer, refuses what it can't execute exactly, and is deterministic:
the same module and invocation always give the same bytes. Unwritten memory and registers hold 0xCD.
"""
