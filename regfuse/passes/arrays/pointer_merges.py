"""Replaces a phi or select of pointers by an offset merge: the same choice, made among their offsets.

    p = phi (offset a, 4), (offset a, 12)    =>    n = phi 4, 12

The pass that moves the memory decides what an offset counts from, and in which unit.
"""

from collections.abc import Callable

from regfuse.ssa.builder import Builder
from regfuse.ssa.opcodes import AddressTest, Opcode, Predicate
from regfuse.ssa.types import Type
from regfuse.ssa.values import Operation, Value

OffsetOf = Callable[[Builder, Value], Value]


def offset_merge(merge: Operation, type: Type, name: str = "") -> Operation:
    """The offset merge for a merge of pointers, as yet without operands and in no block."""
    return Operation(merge.opcode, type, [], merge.targets.copy(), name=name, location=merge.location)


def place_offset_merge(builder: Builder, merge: Operation, new: Operation, offset_of: OffsetOf) -> None:
    """Emits the offset merge. A phi gets its operands later, from `complete_offset_phi`."""
    if merge.opcode is Opcode.SELECT:
        flag, *arms = merge.operands
        new.operands = [flag, *(offset_of(builder, arm) for arm in arms)]
    builder.operations.append(new)


def complete_offset_phi(phi: Operation, new: Operation, offset_of: OffsetOf) -> None:
    """Gives the offset phi its operands, each computed at the end of the block that it arrives from."""
    for pointer, source in phi.incoming():
        at_end = Builder([], source.terminator.location)
        new.operands.append(offset_of(at_end, pointer))
        source.operations[-1:-1] = at_end.operations


def compare_offsets(builder: Builder, comparison: Operation, offset_of: OffsetOf) -> Value:
    """A comparison of two pointers, made of their offsets."""
    assert isinstance(comparison.detail, AddressTest)
    left, right = (offset_of(builder, side) for side in comparison.operands)
    signed = Predicate(comparison.detail.predicate.replace("u", "s"))  # an offset may lie before the start
    return builder.compare(signed, left, right)
