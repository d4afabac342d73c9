"""Finds where a kernel reads the values that its launch fixes: arguments, their fields, and sizes."""

import re
from collections import defaultdict
from dataclasses import replace

from regfuse.analysis.ranges.domain import Range
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import ArgumentField, ClampedShift, GridQuery, Opcode, Projection, ThreadQuery, Trait
from regfuse.ssa.values import Argument, Operation, Value

LaunchValue = ArgumentField | ThreadQuery | GridQuery  # a query here is always for a size
FIELD = re.compile(r"(.+)\+([0-9]{1,9}):[su](8|16|32|64)")  # as written: an argument, an offset and a width


def launch_reads(function: Function) -> dict[LaunchValue, list[Argument | Operation]]:
    """Each launch value that is used as an integer, with the values that read it.

    A read may be wider than a field, and then extends it as `read_of` says. A thread's or a block's index
    counts as a read of the size that bounds it.
    """
    users, reads = function.users(), defaultdict[LaunchValue, list[Argument | Operation]](list)
    for position, argument in enumerate(function.arguments):
        if argument.type.is_integer:
            reads[ArgumentField(position, 0, argument.type.bits)].append(argument)
    for operation in function.operations():
        if isinstance(read := read_of(operation), ArgumentField):
            reads[replace(read, is_signed=False)].append(operation)
        elif read:
            reads[replace(read, wants_size=True)].append(operation)
    # In PTX a float is also an integer, which only opaque operations look into.
    return {
        source: values
        for source, values in reads.items()
        if any(_is_integer_use(user) for value in values for user in users.get(value, ()))
    }


def read_of(value: Value) -> LaunchValue | None:
    """What an operation reads of the launch, if it does."""
    if not isinstance(value, Operation) or not value.type.is_integer:
        return None
    if isinstance(lane := value.detail, Projection):
        first = getattr(value.operands[0], "detail", None)
        if isinstance(first, ArgumentField):
            return replace(first, offset=first.offset + lane.index * first.bits // 8)
    return value.detail if isinstance(value.detail, LaunchValue) else None


def bound_field_reads(function: Function) -> None:
    """Gives each read of a field the range that its argument states for it."""
    stated = {
        (position, each.offset, each.bits): Range.within(each.bits, each.bounds)
        for position, argument in enumerate(function.arguments)
        for each in argument.field_bounds
    }
    for operation in function.operations() if stated else ():
        read = read_of(operation)
        if isinstance(read, ArgumentField) and (
            values := stated.get((read.position, read.offset, read.bits))
        ):
            extended = (values.smin, values.smax) if read.is_signed else (values.umin, values.umax)
            operation.bounds = values.tightest if operation.type.bits == read.bits else extended


def _is_integer_use(user: Operation) -> bool:
    is_opaque = user.opcode in (Opcode.OPAQUE, Opcode.STORE) and Trait.KEEPS_ALIGNMENT not in user.traits
    return not is_opaque or isinstance(user.detail, ClampedShift)
