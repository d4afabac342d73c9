"""Turns the part of a GPU's LLVM IR that some kernels use into a module for the host."""

import math
import re
from collections.abc import Collection

from regfuse.runtime.emulator.amdgcn.intrinsics import Amdgcn
from regfuse.runtime.emulator.host.module import (
    HostModule,
    HostVariable,
    TranslatedKernel,
    VariableKind,
    check_has_kernel,
    check_no_clusters,
)
from regfuse.runtime.emulator.llvm.instructions import InstructionRewriter
from regfuse.runtime.emulator.llvm.module_text import GlobalDefinition, ModuleText, leading_type, split_list
from regfuse.runtime.pack_tags import Tag, replace_tags
from regfuse.support.errors import CannotRunError

_LINKAGE = (
    r"(?:(?:private|internal|available_externally|linkonce\w*|weak\w*|common|appending|extern\w*"
    r"|dso_\w+|hidden|protected|\w*unnamed_addr|ptx_kernel|amdgpu_kernel|ptx_device) )*"
)
_VARIABLE = re.compile(
    rf"\S+ = {_LINKAGE}(?:addrspace\((?P<space>\d+)\) )?(?:externally_initialized )?"
    r"(?P<kind>global|constant) (?P<rest>.*)"
)


def translate_ir(
    printed: str, kernel_names: Collection[str], check_promises: bool, arch: str | None
) -> HostModule:
    """The host module for these kernels of a module, which is given as LLVM prints it."""
    checked, tags = replace_tags(printed, _check_promise if check_promises else lambda _: "")
    module = ModuleText(checked)
    roots = [_find_kernel(module, name) for name in kernel_names]
    executed = {symbol.label for symbol in module.reachable(roots)}
    writable = [symbol for symbol in module.symbols.values() if _is_writable(symbol)]
    kept = executed | {symbol.label for symbol in module.reachable(writable, through_functions=False)}

    rewriter = InstructionRewriter(module, Amdgcn.of(printed, arch))
    lines = list(module.types)
    variables = []
    for symbol in (symbol for label, symbol in module.symbols.items() if label in kept):
        if not symbol.is_function:
            if symbol.label in executed and (external := module.external_function_in(symbol.text)):
                raise CannotRunError(f"{symbol.name} holds the address of the external function {external}")
            variables += _declare_variable(symbol, lines)
        elif symbol.label not in executed:  # only its address is kept, in a variable that isn't used
            lines.append(f"define internal void {symbol.label}() {{ unreachable }}")
        elif symbol.text.startswith("define"):
            lines.append(_define_function(symbol, rewriter))
    kernels = {root.name: _define_entry(module, root, lines) for root in roots}
    text = module.unmask("\n".join(lines)) + "\n" + rewriter.helpers.definitions()
    return HostModule(text, kernels, variables, tags)


def _check_promise(tag: Tag) -> str:
    value = f"%regfuse.tag.{tag.index}"
    widen = "bitcast" if tag.operand_type == "i64" else "zext"
    largest = (1 << min(tag.bits, 64)) - 1
    return (
        f"  {value} = {widen} {tag.operand_type} {tag.operand} to i64\n"
        f"  call void @regfuse.check_promise(i64 {tag.index}, i64 {value}, i64 {largest})"
    )


def _find_kernel(module: ModuleText, name: str) -> GlobalDefinition:
    kernels = {
        each.name: each
        for each in module.symbols.values()
        if re.match(r"define [^@]*(ptx|amdgpu)_kernel", each.text)
    }
    check_has_kernel(name, kernels)
    check_no_clusters(name, math.prod(_dimensions(module.attribute(kernels[name], "nvvm.cluster_dim")) or ()))
    return kernels[name]


def _is_writable(symbol: GlobalDefinition) -> bool:
    parts = _VARIABLE.match(symbol.text)
    if not parts or symbol.name.startswith("llvm.") or re.search(r"= extern(al|_weak) ", symbol.text):
        return False
    return parts["kind"] == "global" and parts["space"] in (None, "1")


def _declare_variable(symbol: GlobalDefinition, lines: list[str]) -> list[HostVariable]:
    alias = re.match(rf"\S+ = {_LINKAGE}(alias .*)", symbol.text)
    if alias:
        lines.append(f"{symbol.label} = internal {alias[1]}")
        return []
    parts = _VARIABLE.match(symbol.text)
    if not parts or parts["space"] not in (None, "1", "3", "4"):
        raise CannotRunError(f"{symbol.name} is a kind of variable that the CPU can't hold")
    type_ = leading_type(parts["rest"])
    value = split_list(parts["rest"])[0][0].removeprefix(type_).strip()
    if parts["space"] == "3":
        storage, value = VariableKind.SHARED if value else VariableKind.DYNAMIC_SHARED, "undef"
    elif not value:
        raise CannotRunError(f"the variable {symbol.name} is defined in another module", "Link that in.")
    elif parts["space"] == "4":
        storage = VariableKind.CONSTANT
    else:
        storage = VariableKind.WRITABLE if parts["kind"] == "global" else VariableKind.READ_ONLY
    lines.append(f"{symbol.label} = external addrspace({parts['space'] or 0}) global {type_}")
    initializer = None
    if value not in ("undef", "poison", "zeroinitializer"):
        initializer = f"{symbol.label[1:]}.initial"
        lines.append(f"@{initializer} = constant {type_} {value}")
    return [HostVariable(symbol.name, symbol.label[1:], storage, initializer)]


def _define_function(function: GlobalDefinition, rewriter: InstructionRewriter) -> str:
    header, _, body = function.text.partition("\n")
    result = re.sub(rf"^define {_LINKAGE}", "", header.partition(function.label)[0])
    header = f"define internal {result}{function.label}({', '.join(_parameters(function))}) {{"
    return rewriter.rewrite(function.name, f"{header}\n{body}")


def _parameters(function: GlobalDefinition) -> list[str]:
    return split_list(function.text.partition("\n")[0].partition(f"{function.label}(")[2])[0]


def _define_entry(module: ModuleText, kernel: GlobalDefinition, lines: list[str]) -> TranslatedKernel:
    entry = f"{kernel.label[1:]}.entry"
    body, arguments, symbols = [], [], []
    for index, parameter in enumerate(_parameters(kernel)):
        passed = parameter.rpartition(" ")[0]  # its type and attributes
        in_memory = re.search(r"\bby(?:val|ref)\((.*)", passed)
        if passed.startswith("ptr addrspace(3)") and "amdgpu_kernel" in kernel.text.partition("@")[0]:
            cause = f"{kernel.name} takes a pointer to shared memory, which a launch here can't pass"
            raise CannotRunError(cause)
        type_ = leading_type(in_memory[1] if in_memory else passed)
        body.append(f"%slot{index} = getelementptr ptr, ptr %arguments, i32 {index}")
        if in_memory:
            body.append(f"%value{index} = load {leading_type(passed)}, ptr %slot{index}")
        else:
            body.append(f"%bytes{index} = load ptr, ptr %slot{index}")
            body.append(f"%value{index} = load {type_}, ptr %bytes{index}")
        arguments.append(f"{passed} %value{index}")
        symbols.append(f"{entry}.{index}")
        lines.append(f"@{symbols[-1]} = external global {type_}")
    call = f"call void {kernel.label}({', '.join(arguments)})"
    lines += [f"define void @{entry}(ptr %arguments) {{", *body, call, "ret void", "}"]

    required, most = (_dimensions(module.attribute(kernel, key)) for key in ("nvvm.reqntid", "nvvm.maxntid"))
    required = required or _dimensions(module.required_sizes.get(kernel.name))
    if flat_sizes := module.attribute(kernel, "amdgpu-flat-work-group-size"):
        most = _dimensions(flat_sizes.partition(",")[2])
    return TranslatedKernel(entry, tuple(symbols), required, math.prod(most) if most else None)


def _dimensions(attribute: str | None) -> tuple[int, ...] | None:
    return (*map(int, attribute.split(",")), 1, 1)[:3] if attribute else None
