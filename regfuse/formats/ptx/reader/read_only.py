"""Finds the memory that can't change during a launch, and its loads.

That is a kernel's parameters, `.const` variables and what `.nc` loads read of a `.global` variable. Programs
do read a variable that way and then update it, so one that the function may write by name doesn't count.
"""

import re
from collections.abc import Iterable

from regfuse.formats.ptx.effects import access_of, state_space
from regfuse.formats.ptx.outline import Outline, VariableDeclaration
from regfuse.formats.ptx.payloads import PtxSpelling, pointer
from regfuse.formats.ptx.syntax import NAME
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import ReadOnlyLoad, Trait
from regfuse.ssa.values import Operation, ReadOnlyMemory, Symbol
from regfuse.support.graphs import reachable


def mark_read_only(function: Function, variables: Iterable[VariableDeclaration], outline: Outline) -> None:
    """`variables` are those that the function names."""
    spaces = {"const": "const", "global": "global.nc"} | ({"param": "param"} if function.is_kernel else {})
    positions = {argument.name: position for position, argument in enumerate(function.arguments)}
    function.read_only = {
        each.name: ReadOnlyMemory(
            Symbol(pointer(outline.address_size, spaces[space]), each.name),
            each.size,
            each.alignment,
            positions.get(each.name),
            in_constant_bank=space != "global",
        )
        for each in variables
        if (space := _space_of(each)) in spaces
        if space != "global" or not _may_be_written(function, each.name, outline)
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


def _may_be_written(function: Function, name: str, outline: Outline) -> bool:
    """Whether its address reaches anything with an effect, or a callee names it."""
    callees = outline.called_from(each for each in function.callees() if each in outline.definitions)
    if any(name in outline.words(callee) for callee in callees):
        return True

    def names_it(operation: Operation) -> bool:
        text = operation.payload.template if isinstance(operation.payload, PtxSpelling) else ""
        symbols = (each.payload for each in operation.operands if isinstance(each, Symbol))
        return name in symbols or (name in text and name in re.findall(NAME, text))

    users = function.users()
    reached = reachable(
        filter(names_it, function.operations()),
        lambda each: () if Trait.READS in each.traits else users[each],
    )
    return any(Trait.WRITES in operation.traits for operation in reached)


def _space_of(variable: VariableDeclaration) -> str:
    """The first that it names. A second is what a parameter points to."""
    return state_space(".".join(("", *variable.attributes)))
