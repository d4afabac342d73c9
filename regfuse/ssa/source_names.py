"""Describes values in a remark by what the user wrote: a variable's name, else a source line or a size.

A name that a compiler made up, such as `%532` or `%rd7`, tells a reader nothing.
"""

import re
from collections.abc import Iterable

from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.values import Operation, Value
from regfuse.support.wording import listed

# LLVM's and SPIR-V's numbers, PTX's registers and stack frames, and what SROA cuts from a temporary.
_GENERATED = re.compile(
    r"a temporary|%(?:(?:\d+|(?:r|rd|rs|f|fd|p)\d+)\b|__local_depot|(?:_\d+|\w+\.tmp\d*)?\.sroa\.)"
)
_SROA_SLICE = re.compile(r"%(\w+)[\w.]*?\.sroa\.[\w.]*")


def is_generated(name: str) -> bool:
    return bool(_GENERATED.match(name))


def source_name(function: Function, value: Value) -> str | None:
    """The variable that holds the value: `best` for `%best.sroa.13`, and None for `%532`."""
    name = function.name_of(value)
    return None if is_generated(name) else _SROA_SLICE.sub(r"\1", name)


def display_name(function: Function, value: Value) -> str:
    """For a remark on a single value, where even a generated name serves to find it."""
    return source_name(function, value) or function.name_of(value)


def listing(function: Function, values: Iterable[Value]) -> str:
    """What follows a count of values: ": i, j", or " (from k.cu:12)", or nothing."""
    values = list(values)
    if names := listed(filter(None, (source_name(function, value) for value in values))):
        return f": {names}"
    places = (value.location for value in values if isinstance(value, Operation))
    lines = listed((str(place) for place in places if place and place.line), most=3)
    return f" (from {lines})" if lines else ""


def kind_of_local(storages: Iterable[Operation]) -> str:
    """The noun for these variables in local memory."""
    return "local variable" if any(Trait.MAY_BE_STRUCT in each.traits for each in storages) else "array"


def describe_local(function: Function, storage: Operation) -> str:
    """Such as "array deck", "local variable best" or "the 64-byte array" if its size identifies it."""
    kind, name = kind_of_local([storage]), source_name(function, storage)
    if name:
        return f"{kind} {name}"
    others = (op for op in function.blocks[0].operations if op.opcode is Opcode.LOCAL and op is not storage)
    has_twin = any(other.detail == storage.detail for other in others)
    return f"the {storage.detail}-byte {kind}" + (f" {function.name_of(storage)}" if has_twin else "")
