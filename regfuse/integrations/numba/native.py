"""The calls into LLVM that Numba's modules need. They can abort, so they run in a worker.

Nothing here unrolls a loop, so the result still shows which multiplies and adds the source has.
"""

import re
from collections.abc import Sequence

import llvmlite.binding as llvm

from regfuse.formats.llvm import native

_TIDYING = ("sroa", "simplify_cfg", "sccp", "instruction_combine", "simplify_cfg", "aggressive_dce")


def joined(modules: Sequence[str], entry: str, max_registers: int | None) -> str:
    """One module, in which all but the kernel is private."""
    with native.parsed(modules[0]) as whole:
        for text in modules[1:]:
            whole.link_in(llvm.parse_assembly(text, context=whole._context))
        for symbol in (*whole.functions, *whole.global_variables):
            if not symbol.is_declaration and symbol.name != entry and not symbol.name.startswith("llvm."):
                symbol.linkage = "internal"
        for function in whole.functions:
            if not function.is_declaration:  # Numba doesn't say which may reach a barrier
                function.add_function_attribute("convergent")
        text = re.sub(r"(?m)^@llvm\.used = .*\n", "", str(whole))
    if max_registers:  # which Numba tells only its linker
        limit = rf'\1 "nvvm.maxnreg"="{max_registers}"'
        text = re.sub(r"(?m)^(define ptx_kernel .*?\))(?=(?: #\d+)?(?: !dbg !\d+)? \{$)", limit, text)
    return text


def flattened(text: str, entry: str, arch: str) -> str:
    """With calls inlined wherever libNVVM may inline them, and variables out of memory."""
    with native.parsed(text) as module:
        for function in module.functions:
            is_apart = any(b"noinline" in attributes for attributes in function.attributes)
            if not function.is_declaration and function.name != entry and not is_apart:
                function.add_function_attribute("alwaysinline")
        native.run_passes(module, arch, "always_inliner", *_TIDYING, *_TIDYING, "global_dead_code_eliminate")
        return native.printed(module)
