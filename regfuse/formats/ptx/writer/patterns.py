"""Tells whether an operation still computes what the instruction that it was read from does."""

from itertools import repeat

from regfuse.ssa.opcodes import AddressTest, Detail, Opcode, Scaling
from regfuse.ssa.types import integer
from regfuse.ssa.values import Constant, Leaf, Operation, Pattern, Value

_ADDRESS_CAST = Opcode.ADDRESS_CAST  # the attributes of an enum are slow to read


def bare(value: Value) -> Value:
    """The value without the casts between pointers and integers, which are no instructions."""
    while isinstance(value, Operation) and value.opcode is _ADDRESS_CAST:
        value = value.operands[0]
    return value


def matched(pattern: Pattern, operation: Operation) -> list[Value] | None:
    """The instruction's operands in order, if the operation matches its pattern."""
    leaves: dict[int, Value] = {}
    return [leaves[number] for number in sorted(leaves)] if _match(pattern, operation, leaves) else None


def _match(pattern: Pattern | Constant | Leaf, value: Value, leaves: dict[int, Value]) -> bool:
    value = bare(value)
    if isinstance(pattern, Leaf):
        return value.type.bits == pattern.bits and leaves.setdefault(pattern.number, value) == value
    if isinstance(pattern, Constant) or not isinstance(value, Operation):
        return pattern == value
    opcode, detail, operands = _on_integers(value)
    if (opcode, value.type.bits, detail) != pattern[:3]:
        return False
    for order in (operands, operands[::-1]) if value.opcode is Opcode.OFFSET else (operands,):
        trial = leaves.copy()
        if all(map(_match, pattern.operands, order, repeat(trial))):
            leaves |= trial
            return True
    return False


def _on_integers(operation: Operation) -> tuple[Opcode, Detail, list[Value]]:
    detail, operands, bits = operation.detail, operation.operands, operation.type.bits
    if isinstance(detail, AddressTest):
        return Opcode.COMPARE, detail.predicate, operands
    if isinstance(detail, Scaling) and operation.type == operands[0].type:
        if not detail.strides:
            return Opcode.ADD, None, [operands[0], Constant(integer(bits), detail.constant)]
        if detail == Scaling(0, (1,)) and operands[1].type.bits == bits:
            return Opcode.ADD, None, operands
    return operation.opcode, detail, operands
