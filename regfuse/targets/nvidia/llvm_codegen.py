"""LLVM IR to PTX, as `llc` does it. This runs in a worker: LLVM ends the process on what it can't select."""

import re

from regfuse.targets import llc

TRIPLE = "nvptx64-nvidia-cuda"

_SHORT_POINTERS = "-nvptx-short-ptr"
_SHORT_LAYOUT = re.compile(r'^target datalayout = "[^"]*\bp[345]:32', re.MULTILINE)
_SHORT = r"ptr addrspace\([3457]\)"
_HELD_IN_MEMORY = re.compile(
    rf"\b(?:load|store|atomic|volatile|alloca|global|constant|getelementptr|inbounds|nus?w|x) {_SHORT}"
    rf"|^(?:define|declare(?!.*@llvm\.)) .*{_SHORT}|\{{ [^{{}}\n\"]*{_SHORT}|xchg .*?, {_SHORT}",
    re.MULTILINE,
)


def emit_ptx(ir: str, arch: str, ptx_version: int) -> tuple[str, list[str]]:
    """The PTX, and the names that the IR gave its functions."""
    from llvmlite import binding as llvm

    if not llc_options(ir):
        return llc.emit_assembly(ir, TRIPLE, arch, f"+ptx{ptx_version}")
    llvm.set_option("", _SHORT_POINTERS)
    try:
        return llc.emit_assembly(ir, TRIPLE, arch, f"+ptx{ptx_version}")
    finally:
        llvm.set_option("", f"{_SHORT_POINTERS}=false")  # options last as long as the worker


def llc_options(ir: str) -> list[str]:
    """The options that keep short pointers short, where the module has left them 32 bits of memory."""
    return [_SHORT_POINTERS] if _SHORT_LAYOUT.search(ir) and _HELD_IN_MEMORY.search(ir) else []
