"""Transfer functions: every result of an integer opcode that isn't poison lies in the range returned.

All of them work at any width, which lets the tests try every four-bit input.
"""

from collections.abc import Callable
from functools import lru_cache

from regfuse.analysis.ranges.domain import RESULTS_REMEMBERED, Range, union
from regfuse.ssa.evaluate import divide_toward_zero
from regfuse.ssa.formulas import Expression
from regfuse.ssa.opcodes import Detail, Opcode, Predicate, Trait
from regfuse.ssa.types import all_ones
from regfuse.ssa.values import Bounds, Constant, Leaf

_NONE = Trait.NONE
# By whether the flag may be true, and whether it may be false.
_FLAGS = {
    (True, True): Range.full(1),
    (True, False): Range.constant(1, 1),
    (False, True): Range.constant(1, 0),
}


@lru_cache(RESULTS_REMEMBERED)
def transfer(opcode: Opcode, detail: Detail, claims: Trait, bits: int, *operands: Range) -> Range:
    """The range of an ARITHMETIC operation whose result has this many bits."""
    if any(operand.is_empty for operand in operands):
        return Range.empty(bits)
    if isinstance(detail, Predicate):
        return _compare(detail, *operands)
    if opcode in _CASTS:
        return _CASTS[opcode](operands[0], bits, claims)
    return _BINARY[opcode](operands[0], operands[1], claims)


def transfer_formula(formula: Expression, *operands: Range) -> Range:
    """The range of an opaque operation with this formula."""
    if isinstance(formula, Leaf):
        return operands[formula.number]
    if isinstance(formula, Constant):
        return Range.constant(formula.type.bits, formula.value)
    parts = (transfer_formula(part, *operands) for part in formula.operands)
    return transfer(formula.opcode, formula.detail, _NONE, formula.bits, *parts)


def constrain(value: Range, predicate: Predicate, other: Range) -> Range:
    """The members of `value` that stand in this relation to some member of `other`."""
    if other.is_empty:
        return other
    if predicate is Predicate.EQ:
        return value.meet(other)
    if predicate is Predicate.NE:
        if (excluded := other.only_value) is None:
            return value
        return value.restricted((excluded + 1, excluded + all_ones(value.bits)))
    (least, greatest), (low, high) = Range.full(value.bits).interval(predicate), other.interval(predicate)
    strict = predicate.endswith("t")
    return value.restricted((least, high - strict) if predicate[1] == "l" else (low + strict, greatest))


def _compare(predicate: Predicate, left: Range, right: Range) -> Range:
    relation = predicate[-2:]
    if relation in ("eq", "ne"):
        may_hold, may_fail = not left.meet(right).is_empty, left != right or left.only_value is None
        return _FLAGS[may_hold, may_fail] if relation == "eq" else _FLAGS[may_fail, may_hold]
    lesser, greater = (left, right) if relation[0] == "l" else (right, left)
    (low, high), (least, most) = lesser.interval(predicate), greater.interval(predicate)
    strict = relation[1] == "t"
    return _FLAGS[low + strict <= most, high + strict > least]


def invert(opcode: Opcode, claims: Trait, source: Range, result: Range, addend: Range | None = None) -> Range:
    """The members of `source` that an ADD or a cast takes into `result`, and not to poison."""
    if addend:
        return source.meet(subtract(result, addend))
    if opcode is not Opcode.TRUNC:
        return source.meet(transfer(Opcode.TRUNC, None, _NONE, source.bits, result))
    narrow = Range.full(result.bits)
    if Trait.NO_UNSIGNED_WRAP in claims or source.umax <= narrow.umax:
        source = source.meet(transfer(Opcode.ZEXT, None, _NONE, source.bits, result))
    if Trait.NO_SIGNED_WRAP in claims or narrow.smin <= source.smin <= source.smax <= narrow.smax:
        source = source.meet(transfer(Opcode.SEXT, None, _NONE, source.bits, result))
    return source


def exact_spans(opcode: Opcode, left: Range, right: Range) -> tuple[Bounds, Bounds]:
    """An ADD, SUB or MUL in unbounded integers, with the operands read as unsigned and as signed."""

    def span(first: Bounds, second: Bounds) -> Bounds:
        if opcode is Opcode.ADD:
            return first[0] + second[0], first[1] + second[1]
        if opcode is Opcode.SUB:
            return first[0] - second[1], first[1] - second[0]
        corners = [a * b for a in first for b in second]
        return min(corners), max(corners)

    return span(left.unsigned, right.unsigned), span(left.signed, right.signed)


def _wrapped(bits: int, spans: tuple[Bounds, Bounds], claims: Trait, value: int, unknown: int) -> Range:
    unsigned, signed = spans
    if Trait.NO_UNSIGNED_WRAP in claims:
        unsigned = max(unsigned[0], 0), min(unsigned[1], all_ones(bits))
    if Trait.NO_SIGNED_WRAP in claims:
        signed = max(signed[0], ~all_ones(bits - 1)), min(signed[1], all_ones(bits - 1))
    return Range.within(bits, unsigned, signed, zeros=~value & ~unknown, ones=value & ~unknown)


def add(left: Range, right: Range, claims: Trait = _NONE) -> Range:
    if left.is_empty or right.is_empty:
        return Range.empty(left.bits)
    least = left.ones + right.ones
    carries = least ^ (least + left.unknown + right.unknown)
    unknown = carries | left.unknown | right.unknown
    return _wrapped(left.bits, exact_spans(Opcode.ADD, left, right), claims, least, unknown)


def subtract(left: Range, right: Range, claims: Trait = _NONE) -> Range:
    if left.is_empty or right.is_empty:
        return Range.empty(left.bits)
    plain = left.ones - right.ones
    borrows = (plain + left.unknown) ^ (plain - right.unknown)
    unknown = borrows | left.unknown | right.unknown
    return _wrapped(left.bits, exact_spans(Opcode.SUB, left, right), claims, plain, unknown)


def ordered_difference(order: Predicate, left: Range, right: Range) -> Range:
    """`left - right`, given that `left` is the greater by this order, so that nothing is borrowed."""
    (low, high), (least, most) = left.interval(order), right.interval(order)
    return subtract(left, right).restricted((max(low - most, order.endswith("t")), high - least))


def _multiply(left: Range, right: Range, claims: Trait) -> Range:
    known = min(left.known_low_bits + right.zero_low_bits, right.known_low_bits + left.zero_low_bits)
    spans = exact_spans(Opcode.MUL, left, right)
    return _wrapped(left.bits, spans, claims, left.ones * right.ones, -1 << known)


def _unsigned_divide(left: Range, right: Range, _: Trait) -> Range:
    if right.umax == 0:
        return Range.empty(left.bits)
    return Range.within(left.bits, (left.umin // right.umax, left.umax // max(right.umin, 1)))


def _signed_divide(left: Range, right: Range, _: Trait) -> Range:
    parts = []
    for divisor in (right.smin, min(right.smax, -1)), (max(right.smin, 1), right.smax):
        if divisor[0] <= divisor[1]:
            corners = [divide_toward_zero(a, b) for a in left.signed for b in divisor]
            parts.append(Range.within(left.bits, (min(corners), max(corners))))
    return union(left.bits, *parts)


def _unsigned_remainder(left: Range, right: Range, _: Trait) -> Range:
    if left.umax < right.umin:
        return left
    kept = all_ones(right.zero_low_bits)  # subtracting multiples of the divisor leaves these alone
    span = (0, min(left.umax, right.umax - 1))
    return Range.within(left.bits, span, zeros=left.zeros & kept, ones=left.ones & kept)


def _signed_remainder(left: Range, right: Range, _: Trait) -> Range:
    limit = max(abs(right.smin), abs(right.smax)) - 1
    return Range.within(left.bits, (max(min(left.smin, 0), -limit), min(max(left.smax, 0), limit)))


def _shift(
    by_constant: Callable[[Range, int, Trait], Range], by_anything: Callable[[Range], Range]
) -> Callable[[Range, Range, Trait], Range]:
    def shift(value: Range, amount: Range, claims: Trait) -> Range:
        # Too far is not poison in every format: hardware either masks the amount or shifts everything out.
        if amount.umax >= value.bits:
            return by_anything(value)
        amounts = filter(amount.holds, range(amount.umin, amount.umax + 1))
        return union(value.bits, *(by_constant(value, n, claims) for n in amounts))

    return shift


def _left_by(value: Range, amount: int, claims: Trait) -> Range:
    spans = (value.umin << amount, value.umax << amount), (value.smin << amount, value.smax << amount)
    return _wrapped(value.bits, spans, claims, value.ones << amount, value.unknown << amount)


def _logical_right_by(value: Range, amount: int, _: Trait) -> Range:
    span = value.umin >> amount, value.umax >> amount
    return Range.within(value.bits, span, zeros=value.zeros >> amount, ones=value.ones >> amount)


def _arithmetic_right_by(value: Range, amount: int, _: Trait) -> Range:
    span = value.smin >> amount, value.smax >> amount
    return Range.within(value.bits, span, zeros=value.zeros >> amount, ones=value.ones >> amount)


def _sign_extended_span(left: Range, right: Range) -> Bounds:
    """Where all high bits of both operands copy the sign, so do those of any bitwise result."""
    magnitude = max(max(end, ~end) for end in (*left.signed, *right.signed)).bit_length()
    return -(1 << magnitude), all_ones(magnitude)


def _may_clear(mask: Range, value: Range) -> int:
    return (value.ones | value.unknown) & ~mask.ones


def _and(left: Range, right: Range, _: Trait) -> Range:
    least = max(0, left.umin - _may_clear(right, left), right.umin - _may_clear(left, right))
    spans = (least, min(left.umax, right.umax)), _sign_extended_span(left, right)
    return Range.within(left.bits, *spans, zeros=left.zeros | right.zeros, ones=left.ones & right.ones)


def _or(left: Range, right: Range, claims: Trait) -> Range:
    spans = (max(left.umin, right.umin), left.umax + right.umax), _sign_extended_span(left, right)
    result = Range.within(left.bits, *spans, zeros=left.zeros & right.zeros, ones=left.ones | right.ones)
    return result.meet(add(left, right)) if Trait.DISJOINT in claims else result


def _xor(left: Range, right: Range, _: Trait) -> Range:
    if right.only_value == all_ones(right.bits):
        return subtract(right, left)
    value, unknown = left.ones ^ right.ones, left.unknown | right.unknown
    spans = (0, left.umax + right.umax), _sign_extended_span(left, right)
    return Range.within(left.bits, *spans, zeros=~value & ~unknown, ones=value & ~unknown)


def _extreme(predicate: Predicate) -> Callable[[Range, Range, Trait], Range]:
    return lambda left, right, _: constrain(left, predicate, right).join(constrain(right, predicate, left))


def _zero_extend(value: Range, bits: int, claims: Trait) -> Range:
    if Trait.NON_NEGATIVE in claims:
        value = value.restricted((0, all_ones(value.bits - 1)))
    return Range.within(bits, value.unsigned, zeros=value.zeros, ones=value.ones)


def _sign_extend(value: Range, bits: int, _: Trait) -> Range:
    return Range.within(bits, value.signed, zeros=value.zeros, ones=value.ones)


def _truncate(value: Range, bits: int, claims: Trait) -> Range:
    return _wrapped(bits, (value.unsigned, value.signed), claims, value.ones, value.unknown)


_CASTS = {Opcode.ZEXT: _zero_extend, Opcode.SEXT: _sign_extend, Opcode.TRUNC: _truncate}
_BINARY: dict[Opcode, Callable[[Range, Range, Trait], Range]] = {
    Opcode.ADD: add,
    Opcode.SUB: subtract,
    Opcode.MUL: _multiply,
    Opcode.UDIV: _unsigned_divide,
    Opcode.SDIV: _signed_divide,
    Opcode.UREM: _unsigned_remainder,
    Opcode.SREM: _signed_remainder,
    Opcode.SHL: _shift(_left_by, lambda v: Range.within(v.bits, zeros=all_ones(v.zero_low_bits))),
    Opcode.LSHR: _shift(_logical_right_by, lambda v: Range.within(v.bits, (0, v.umax))),
    Opcode.ASHR: _shift(
        _arithmetic_right_by, lambda v: Range.within(v.bits, (min(v.smin, 0), max(v.smax, -1)))
    ),
    Opcode.AND: _and,
    Opcode.OR: _or,
    Opcode.XOR: _xor,
    Opcode.UMIN: _extreme(Predicate.ULE),
    Opcode.UMAX: _extreme(Predicate.UGE),
    Opcode.SMIN: _extreme(Predicate.SLE),
    Opcode.SMAX: _extreme(Predicate.SGE),
}
