"""Formulas: what an opaque integer operation computes, as an expression of the arithmetic opcodes.

    usub.sat a, b    is    trunc(smax(zext a - zext b, 0))

The operation stays one instruction, and only analyses read its formula. Each is exact and makes no poison.
It is also put so that intervals follow it closely: nothing wraps, and no step needs two values compared.
"""

from regfuse.ssa.evaluate import evaluate
from regfuse.ssa.opcodes import Opcode, Predicate
from regfuse.ssa.types import all_ones, integer
from regfuse.ssa.values import Constant, Leaf, Operation, Pattern

Expression = Pattern | Constant | Leaf


def formula_for(operation: Operation) -> Pattern | None:
    """Its formula, unless a pass has since given it an opcode, or made a pointer of an operand."""
    if not operation.formula or operation.opcode is not Opcode.OPAQUE:
        return None
    return operation.formula if all(operand.type.is_integer for operand in operation.operands) else None


def width(value: Expression) -> int:
    return value.type.bits if isinstance(value, Constant) else value.bits


def number(bits: int, value: int) -> Constant:
    return Constant(integer(bits), value)


def apply(opcode: Opcode, left: Expression, right: Expression | int) -> Pattern:
    return Pattern(opcode, width(left), None, (left, _like(left, right)))


def compare(predicate: Predicate, left: Expression, right: Expression | int) -> Pattern:
    return Pattern(Opcode.COMPARE, 1, predicate, (left, _like(left, right)))


def resized(value: Expression, bits: int, signed: bool = False) -> Expression:
    opcode = Opcode.TRUNC if bits < width(value) else Opcode.SEXT if signed else Opcode.ZEXT
    if isinstance(value, Constant):
        return number(bits, evaluate(opcode, None, [value.value], width(value), bits) or 0)
    return value if bits == width(value) else Pattern(opcode, bits, None, (value,))


def unbounded(opcode: Opcode, left: Expression, right: Expression, signed: bool) -> Pattern:
    """A sum or difference as a signed integer that is wide enough never to wrap."""
    return apply(opcode, *(resized(side, width(left) + 2, signed) for side in (left, right)))


def saturated(value: Expression, bits: int, signed: bool) -> Expression:
    """A wider, signed integer as the nearest one of this type."""
    least, most = (-(1 << bits - 1), all_ones(bits - 1)) if signed else (0, all_ones(bits))
    return resized(apply(Opcode.SMIN, apply(Opcode.SMAX, value, least), most), bits)


def absolute(value: Expression) -> Pattern:
    negated = apply(Opcode.SUB, number(width(value), 0), apply(Opcode.SMIN, value, 0))
    return apply(Opcode.UMAX, apply(Opcode.SMAX, value, 0), negated)


def funnel_shift(high: Expression, low: Expression, amount: Expression, is_left: bool) -> Expression:
    """Shifts two words as one, by at most their width, and gives the word that they are shifted towards."""
    bits = width(low)
    both = apply(Opcode.OR, apply(Opcode.SHL, resized(high, 2 * bits), bits), resized(low, 2 * bits))
    moved = apply(Opcode.SHL if is_left else Opcode.LSHR, both, resized(amount, 2 * bits))
    return resized(apply(Opcode.LSHR, moved, bits) if is_left else moved, bits)


def _like(model: Expression, operand: Expression | int) -> Expression:
    return number(width(model), operand) if isinstance(operand, int) else operand
