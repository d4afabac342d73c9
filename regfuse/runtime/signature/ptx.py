"""Reads the kernels' signatures from PTX, with the emulator's parser."""

import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import replace

from regfuse.runtime.element_types import ELEMENT_TYPES
from regfuse.runtime.emulator.ptx.module import ParsedFunction, ParsedModule
from regfuse.runtime.emulator.ptx.syntax import ParsedDeclaration
from regfuse.runtime.launch.memory_limit import check_memory, check_parameter
from regfuse.runtime.signature.model import (
    DeviceSymbol,
    IntegerRange,
    KernelParameter,
    KernelSignature,
    ModuleInterface,
    Usage,
    WritableVariable,
)
from regfuse.runtime.signature.ptx_usage import PtxUsageAnalysis

_RANGE = re.compile(r"//[ \t]*regfuse\.range[ \t]+(\S+)[ \t]+(-?\d{1,40})[ \t]+(-?\d{1,40})")
_OPERAND = re.compile(r"[\[,(={/]\s*+([A-Za-z_$][\w$]*)")  # or more, but no register
_SPECIAL_REGISTER = re.compile(r"%(n?(?:tid|ctaid)\.[xyz])\b")
# nvcc marks no variable `.visible` unless it compiles for linking, so only a name shows that one is private.
_PRIVATE = re.compile(r"\$|_\$|__unnamed|__const|__nv_static|_Z[LZ]|.*(?:_GLOBAL__N|_INTERNAL_)")
# The host can still name a `static` variable, but not a compiler's own or one inside a function.
_NAMELESS = re.compile(r"\$|_\$|__unnamed|__const|__cudart|__regfuse|_ZZ")


def read_ptx_interface(module: ParsedModule) -> ModuleInterface:
    check_memory(sum(each.size for each in module.scope.declarations.values()), "module variables")
    operands = set(_OPERAND.findall(module.text)) if module.writable else set()
    return ModuleInterface(_Kernels(module), tuple(_variable(each, operands) for each in module.writable))


class _Kernels(Mapping[str, KernelSignature]):
    """Each is read when first asked for, since a module may have hundreds."""

    def __init__(self, module: ParsedModule) -> None:
        self._module = module
        self._kernels = module.kernels
        self._signatures: dict[str, KernelSignature] = {}

    def __getitem__(self, name: str) -> KernelSignature:
        if name not in self._signatures:
            self._signatures[name] = _signature(self._module, self._kernels[name])
        return self._signatures[name]

    def __contains__(self, name: object) -> bool:
        return name in self._kernels

    def __iter__(self) -> Iterator[str]:
        return iter(self._kernels)

    def __len__(self) -> int:
        return len(self._kernels)


def _signature(module: ParsedModule, kernel: ParsedFunction) -> KernelSignature:
    tracer, functions = PtxUsageAnalysis(module, kernel), module.reached([kernel])
    code = "\n".join(function.body for function in functions)
    named = (module.scope.declarations.get(word) for function in functions for word in function.words)
    shared = [variable for variable in named if variable and variable.space == "shared"]
    has_own = re.search(r"(?m)(?:^|[;{])\s*\.shared\b", code) is not None
    return KernelSignature(
        name=kernel.name,
        parameters=tuple(_parameter(kernel, each, tracer) for each in kernel.parameters),
        required_block=kernel.shape("reqntid"),
        max_threads=kernel.max_threads,
        cluster=kernel.cluster,
        static_shared=has_own or any(variable.count for variable in shared),
        dynamic_shared=any(not variable.count for variable in shared),
        special_registers=frozenset(_SPECIAL_REGISTER.findall(code)),
        symbols=tuple(_symbols(module, functions, tracer)),
    )


def _symbols(
    module: ParsedModule, functions: list[ParsedFunction], tracer: PtxUsageAnalysis
) -> Iterator[DeviceSymbol]:
    for name, declared in module.scope.declarations.items():
        is_defined = declared.size and "extern" not in declared.attributes
        if declared.space in ("global", "const") and is_defined and not _NAMELESS.match(name):
            loaded, stored = tracer.elements_behind(declared)
            usage = Usage(used=any(name in each.words for each in functions), loaded=loaded, stored=stored)
            is_zeros = not declared.initializer.strip("{}, \n\t0fd")
            initializer = "" if is_zeros else "".join(declared.initializer.split())
            yield DeviceSymbol(name=name, size=declared.size, usage=usage, initializer=initializer)


def _parameter(
    kernel: ParsedFunction, declared: ParsedDeclaration, tracer: PtxUsageAnalysis
) -> KernelParameter:
    size, type_ = declared.size, declared.type or "u64"  # a texture's or a surface's handle
    check_parameter(size)
    if declared.is_array:
        ranges = dict(_field_ranges(kernel, declared))
        fields = tuple(
            replace(each, type=f"i{8 * each.size}") if each.offset in ranges else each
            for each in tracer.fields(declared)
        )
        return KernelParameter(
            kind="aggregate", size=size, fields=fields, field_ranges=tuple(ranges.items()), untyped=type_
        )
    field, range_ = tracer.field(declared, 0, size or 8), _range(kernel, declared.name, declared.bits)
    if "ptr" in declared.attributes and size == 8:
        field = replace(field, type="ptr")
    elif type_ in ELEMENT_TYPES and ELEMENT_TYPES[type_].is_float:
        field = replace(field, type=type_)
    elif range_ or (field.kind == "float" and type_[0] in "su"):
        field = replace(field, type=f"i{8 * size}")
    return KernelParameter(
        kind=field.kind, size=field.size, fields=(field,), range=range_, usage=field.usage, untyped=type_
    )


def _field_ranges(kernel: ParsedFunction, struct: ParsedDeclaration) -> Iterator[tuple[int, IntegerRange]]:
    for name, _, _ in _RANGE.findall(kernel.body):
        found = re.fullmatch(rf"{re.escape(struct.name)}\+(\d{{1,9}}):[su](8|16|32|64)", name)
        if found and (allowed := _range(kernel, name, int(found[2]))):
            yield int(found[1]), allowed


def _range(kernel: ParsedFunction, subject: str, bits: int) -> IntegerRange | None:
    stated = [(int(low), int(high)) for name, low, high in _RANGE.findall(kernel.body) if name == subject]
    if not stated:
        return None
    low, high = max(low for low, _ in stated), min(high for _, high in stated)
    return IntegerRange(bits, low, max(high - low + 1, 0))


def _variable(declared: ParsedDeclaration, operands: Set[str]) -> WritableVariable:
    element = re.sub(r"^b(?=\d)", "u", declared.type).replace("s", "i")
    is_visible = "visible" in declared.attributes or not _PRIVATE.match(declared.name)
    return WritableVariable(
        name=declared.name,
        element=element if element in ELEMENT_TYPES else "u8",
        visible=is_visible,
        is_named=declared.name in operands or declared.name.startswith("%"),
    )
