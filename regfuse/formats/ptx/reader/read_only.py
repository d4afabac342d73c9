"""Finds the memory that can't change during a launch, and its loads.

That is a kernel's parameters, `.const` variables and what `.nc` loads read of a `.global` variable.
"""

from collections.abc import Iterable

from regfuse.formats.ptx.effects import access_of, state_space
from regfuse.formats.ptx.outline import VariableDeclaration
from regfuse.formats.ptx.payloads import PtxSpelling, pointer
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import ReadOnlyLoad, Trait
from regfuse.ssa.values import ReadOnlyMemory, Symbol


def mark_read_only(function: Function, variables: Iterable[VariableDeclaration], address_bits: int) -> None:
    """`variables` are those that the function names."""
    spaces = {"const": "const", "global": "global.nc"} | ({"param": "param"} if function.is_kernel else {})
    positions = {argument.name: position for position, argument in enumerate(function.arguments)}
    function.read_only = {
        each.name: ReadOnlyMemory(
            Symbol(pointer(address_bits, spaces[space]), each.name),
            each.size,
            each.alignment,
            positions.get(each.name),
        )
        for each in variables
        if (space := _space_of(each)) in spaces
    }
    for operation in function.operations():
        spelling = operation.payload
        if not isinstance(spelling, PtxSpelling) or spelling.addresses != (0,) or spelling.tied:
            continue
        access = access_of(spelling.opcode)
        is_whole = access and access.elements == len(spelling.results) and spelling.template.startswith("ld")
        is_plain = is_whole and operation.detail is None and Trait.DIVERGENT not in operation.traits
        if access and is_plain and state_space(spelling.opcode) in spaces:
            operation.detail = ReadOnlyLoad(access.bits)


def _space_of(variable: VariableDeclaration) -> str:
    """The first that it names. A second is what a parameter points to."""
    return state_space(".".join(("", *variable.attributes)))
