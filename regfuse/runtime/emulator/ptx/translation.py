"""Turns the part of a PTX module that some kernels use into a module for the host."""

import math
from collections.abc import Collection

from regfuse.runtime.emulator.host.module import (
    HostModule,
    TranslatedKernel,
    check_has_kernel,
    check_no_clusters,
)
from regfuse.runtime.emulator.ptx.function import translate_function
from regfuse.runtime.emulator.ptx.module import ParsedFunction, ParsedModule
from regfuse.runtime.emulator.ptx.symbols import Symbols, function_symbol
from regfuse.runtime.pack_tags import Tag
from regfuse.support.errors import CannotRunError


def translate_module(ptx: str, kernel_names: Collection[str], check_promises: bool) -> HostModule:
    module = ParsedModule(ptx)
    if module.settings.get("address_size") != "64":
        raise CannotRunError("only PTX with `.address_size 64` can run on the CPU")
    for name in kernel_names:
        check_has_kernel(name, module.kernels)
        check_no_clusters(name, math.prod(module.functions[name].cluster))
    executed = module.reached(module.functions[name] for name in kernel_names)
    symbols, tags = Symbols(module, executed), list[Tag]()
    for variable in module.writable:  # each is part of the outcome
        symbols.address_of(variable)
    lines = [translate_function(function, symbols, tags if check_promises else None) for function in executed]
    kernels = {name: _kernel(module.functions[name], lines) for name in kernel_names}
    variables = symbols.declare_variables(lines)
    return HostModule("\n".join([*lines, ""]), kernels, variables, tags)


def _kernel(kernel: ParsedFunction, lines: list[str]) -> TranslatedKernel:
    entry = function_symbol(kernel)
    sizes = {f"{entry}.{index}": parameter.size for index, parameter in enumerate(kernel.parameters)}
    lines += (f"@{symbol} = external global [{size} x i8]" for symbol, size in sizes.items())
    return TranslatedKernel(entry, tuple(sizes), kernel.shape("reqntid"), kernel.max_threads)
