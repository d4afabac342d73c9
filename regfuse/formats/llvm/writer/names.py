"""Gives each value and block of a function a name of its own, as close to its hint as can be.

Numbers run in the order of the text, as LLVM requires, and no name is also a type's.
"""

from regfuse.formats.llvm.syntax import spell_name
from regfuse.ssa.function import Function
from regfuse.ssa.types import VOID
from regfuse.ssa.values import Argument, Block, Operation, Value


def assign_names(function: Function, type_names: frozenset[str]) -> dict[Value | Block, str]:
    named: list[Argument | Operation | Block] = list(function.arguments)
    for block in function.blocks:
        named += [block, *(operation for operation in block.operations if operation.type != VOID)]
    names: dict[Value | Block, str] = {}
    taken, next_suffix, next_number = set(type_names), dict[str, int](), 0
    for item in named:
        if not item.name or item.name.isdigit():
            names[item] = f"%{next_number}"
            next_number += 1
            continue
        spelled = f"%{spell_name(item.name)}"
        while spelled in taken:
            next_suffix[item.name] = next_suffix.get(item.name, 0) + 1
            spelled = f"%{spell_name(f'{item.name}.{next_suffix[item.name]}')}"
        taken.add(spelled)
        names[item] = spelled
    return names
