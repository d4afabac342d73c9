"""Builds expressions, with their spans and with every claim that those spans make true."""

import operator as python

from bench.campaign.kernels.tree import Apply, Expression, Literal, Span, everything

COMPARISONS = ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
_WRAPPING = {"add": python.add, "sub": python.sub, "mul": python.mul, "shl": python.lshift}


def literal(bits: int, value: int) -> Literal:
    least, _ = everything(bits)
    signed = (value - least) % (1 << bits) + least
    return Literal(bits, (signed, signed))


def within(span: Span, outer: Span) -> bool:
    return outer[0] <= span[0] and span[1] <= outer[1]


def binary(operator: str, left: Expression, right: Expression | int, claiming: bool = False) -> Apply:
    """The caller keeps divisors positive and shift amounts below the width."""
    bits = left.bits
    right = literal(bits, right) if isinstance(right, int) else right
    if operator in COMPARISONS:
        is_natural = min(left.span[0], right.span[0]) >= 0
        return Apply(1, everything(1), operator, (left, right), ("samesign",) * (claiming and is_natural))
    span = _span(operator, left.span, right.span)
    claims: tuple[str, ...] = ()
    if span is None or not within(span, everything(bits)):
        span = everything(bits)
    elif operator in _WRAPPING:
        claims = ("nuw", "nsw") if min(left.span[0], right.span[0], span[0]) >= 0 else ("nsw",)
    return Apply(bits, span, operator, (left, right), claims if claiming else ())


def _span(operator: str, left: Span, right: Span) -> Span | None:
    if operator in _WRAPPING or operator == "ashr":
        corners = [_WRAPPING.get(operator, python.rshift)(a, b) for a in left for b in right]
        return min(corners), max(corners)
    if operator in ("smin", "smax"):
        extreme = min if operator == "smin" else max
        return extreme(left[0], right[0]), extreme(left[1], right[1])
    if operator in ("and", "umin", "urem") and right[0] >= 0:
        return 0, right[1] - (operator == "urem")
    if operator == "srem":
        return 1 - right[1], right[1] - 1
    if min(left[0], right[0]) >= 0:
        return 0, (1 << max(left[1], right[1]).bit_length()) - 1
    return None


def select(flag: Expression, if_true: Expression, if_false: Expression, span: Span | None = None) -> Apply:
    hull = min(if_true.span[0], if_false.span[0]), max(if_true.span[1], if_false.span[1])
    return Apply(if_true.bits, span or hull, "select", (flag, if_true, if_false))


def resize(value: Expression, bits: int, signed: bool = False, claiming: bool = False) -> Expression:
    is_natural = value.span[0] >= 0
    if bits == value.bits:
        return value
    if bits < value.bits:
        fits = within(value.span, everything(bits))
        claims = ("nuw", "nsw")[not is_natural :] if fits and claiming else ()
        return Apply(bits, value.span if fits else everything(bits), "trunc", (value,), claims)
    if signed:
        return Apply(bits, value.span, "sext", (value,))
    span = value.span if is_natural else (0, (1 << value.bits) - 1)
    return Apply(bits, span, "zext", (value,), ("nneg",) if is_natural and claiming else ())
