"""Gives a phi or select of pointers a twin: the same choice, made among their offsets."""

from collections.abc import Callable

from regfuse.ssa.builder import Builder
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Operation, Value

OffsetOf = Callable[[Builder, Value], Value]


def place_twin(builder: Builder, merge: Operation, twin: Operation, offset_of: OffsetOf) -> None:
    """A phi's twin has no operands until `feed_twin`."""
    if merge.opcode is Opcode.SELECT:
        flag, *arms = merge.operands
        twin.operands = [flag, *(offset_of(builder, arm) for arm in arms)]
    builder.operations.append(twin)


def feed_twin(phi: Operation, twin: Operation, offset_of: OffsetOf) -> None:
    """Each offset is computed at the end of the block that it arrives from."""
    for pointer, source in phi.incoming():
        at_end = Builder([], source.terminator.location)
        twin.operands.append(offset_of(at_end, pointer))
        source.operations[-1:-1] = at_end.operations
