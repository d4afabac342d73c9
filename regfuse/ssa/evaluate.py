"""Constant evaluation: what the integer opcodes compute on concrete values, which are held unsigned."""

import operator
from collections.abc import Callable, Sequence

from regfuse.ssa.opcodes import Detail, Opcode, Predicate
from regfuse.ssa.types import all_ones, as_signed


def divide_toward_zero(dividend: int, divisor: int) -> int:
    quotient = abs(dividend) // abs(divisor)
    return quotient if (dividend < 0) == (divisor < 0) else -quotient


_ON_UNSIGNED: dict[Opcode, Callable[[int, int], int]] = {
    Opcode.ADD: operator.add,
    Opcode.SUB: operator.sub,
    Opcode.MUL: operator.mul,
    Opcode.UDIV: operator.floordiv,
    Opcode.UREM: operator.mod,
    Opcode.SHL: operator.lshift,
    Opcode.LSHR: operator.rshift,
    Opcode.AND: operator.and_,
    Opcode.OR: operator.or_,
    Opcode.XOR: operator.xor,
    Opcode.UMIN: min,
    Opcode.UMAX: max,
}
_ON_SIGNED: dict[Opcode, Callable[[int, int], int]] = {
    Opcode.SDIV: divide_toward_zero,
    Opcode.SREM: lambda left, right: left - right * divide_toward_zero(left, right),
    Opcode.ASHR: operator.rshift,
    Opcode.SMIN: min,
    Opcode.SMAX: max,
}
SHIFTS = frozenset({Opcode.SHL, Opcode.LSHR, Opcode.ASHR})
DIVISIONS = frozenset({Opcode.UDIV, Opcode.SDIV, Opcode.UREM, Opcode.SREM})


def holds(predicate: Predicate, left: int, right: int, bits: int) -> bool:
    if predicate.is_signed:
        left, right = as_signed(left, bits), as_signed(right, bits)
    return bool(getattr(operator, predicate[-2:])(left, right))


def evaluate(
    opcode: Opcode, detail: Detail, operands: Sequence[int], operand_bits: int, result_bits: int
) -> int | None:
    """The result of an ARITHMETIC opcode, or None where it has none: a zero divisor, a shift too far."""
    if opcode is Opcode.SEXT:
        return as_signed(operands[0], operand_bits) & all_ones(result_bits)
    if opcode in (Opcode.ZEXT, Opcode.TRUNC):
        return operands[0] & all_ones(result_bits)
    left, right = operands
    if isinstance(detail, Predicate):
        return int(holds(detail, left, right, operand_bits))
    if (opcode in SHIFTS and right >= operand_bits) or (opcode in DIVISIONS and right == 0):
        return None
    if opcode in _ON_SIGNED:
        result = _ON_SIGNED[opcode](as_signed(left, operand_bits), as_signed(right, operand_bits))
    else:
        result = _ON_UNSIGNED[opcode](left, right)
    return result & all_ones(result_bits)
