"""Moves the tag of a `bool` to the flags that the optimizer has made of it.

    tag (x & 8) >> 3 ; c = (x & 8) == 0    =>    c = (x & 8) == 0 ; tag c

Nothing but the tag reads the first value. Any flag fits in one bit, so a wrong match could cost time, but
never a result.
"""

from collections import defaultdict
from collections.abc import Hashable

from regfuse.analysis.manager import Analyses
from regfuse.ssa.opcodes import Opcode, PackTag, Predicate
from regfuse.ssa.values import Constant, Operation, Value, produced_by


def move_tags_to_flags(analyses: Analyses, tags: dict[Value, PackTag]) -> dict[Value, PackTag]:
    """The tags, with those on a flag that nothing reads moved to its equals and opposites that are read."""
    uses = analyses.liveness.uses
    alike: defaultdict[Hashable, list[Value]] = defaultdict(list)
    for operation in analyses.flow.position:
        if operation.type.is_integer and operation.type.bits == 1 and uses.get(operation):
            alike[_canonical_form(operation)].append(operation)
    moved = {
        flag: tag
        for value, tag in tags.items()
        for flag in ([] if uses.get(value) else alike.get(_canonical_form(value), [])) or [value]
    }
    return moved | {value: tag for value, tag in tags.items() if value in moved}


def _canonical_form(value: Value) -> Hashable:
    """A key that flags mostly share if they always agree, or always disagree."""
    if compare := produced_by(value, Opcode.COMPARE):
        return _canonical_comparison(compare)
    if (masked := _with_constant(value, Opcode.AND)) and masked[1] == 1:
        return _lowest_bit(masked[0])
    if (cast := produced_by(value, Opcode.TRUNC)) and cast.type.bits == 1:
        return _lowest_bit(cast.operands[0])
    if shifted := _with_constant(value, Opcode.LSHR):
        source, bit = shifted
        if (masked := _with_constant(source, Opcode.AND)) and masked[1] >> bit == 1:
            return masked[0], bit
        if bit == value.type.bits - 1:
            return shifted
    return value


def _canonical_comparison(compare: Operation) -> Hashable:
    predicate, (left, right) = compare.detail, compare.operands
    assert isinstance(predicate, Predicate)
    if predicate in (Predicate.EQ, Predicate.NE):
        masked = _with_constant(left, Opcode.AND)
        if masked and masked[1].bit_count() == 1 and right == Constant(right.type, 0):
            return masked[0], masked[1].bit_length() - 1
        return frozenset((left, right))
    if predicate.endswith(("gt", "le")):  # as `<`, or its opposite
        if isinstance(right, Constant):
            right = Constant(right.type, right.value + 1)
        else:
            left, right = right, left
    if predicate.is_signed and right == Constant(right.type, 0):
        return left, left.type.bits - 1
    return left, right, predicate.is_signed


def _lowest_bit(value: Value) -> tuple[Value, int]:
    return _with_constant(value, Opcode.LSHR) or (value, 0)


def _with_constant(value: Value, opcode: Opcode) -> tuple[Value, int] | None:
    if (operation := produced_by(value, opcode)) and isinstance(operation.operands[1], Constant):
        return operation.operands[0], operation.operands[1].value
    return None
