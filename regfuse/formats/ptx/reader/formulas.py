"""The formulas of the integer instructions that stay opaque, since their patterns would be long.

    sad.u32 d, a, b, c    is    trunc(abs(zext a - zext b)) + c

A shuffle has none: a lane that takes no part gives it any value.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce

from regfuse.formats.ptx.reader.integers import Operand, operand_of, shift_of
from regfuse.ssa.formulas import (
    Expression,
    absolute,
    apply,
    funnel_shift,
    number,
    resized,
    saturated,
    unbounded,
    width,
)
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Constant, Pattern

_Maker = Callable[..., Expression | None]  # of the opcode's match, and then of each operand
_EXTREMES = {"min": Opcode.SMIN, "max": Opcode.SMAX}


def formula_of(opcode: str, result_bits: int, operands: Sequence[Operand]) -> Pattern | None:
    return _formula(opcode, result_bits, tuple(operands))


@lru_cache(1 << 12)
def _formula(opcode: str, result_bits: int, operands: tuple[Operand, ...]) -> Pattern | None:
    for spelling, widths, make in _INSTRUCTIONS:
        if (found := re.fullmatch(spelling, opcode)) and len(operands) == len(widths):
            read = [
                operand_of(each, bits or int(found["bits"]))
                for each, bits in zip(operands, widths, strict=True)
            ]
            formula = None if None in read else make(found, *read)
            return formula if isinstance(formula, Pattern) and formula.bits == result_bits else None
    return None


def _shifted(opcode: Opcode, value: Expression, amount: Expression) -> Expression:
    """By any amount: one of the width or more shifts everything out."""
    bits = width(value)
    clamped = resized(apply(Opcode.UMIN, amount, bits), bits + 1)
    return resized(apply(opcode, resized(value, bits + 1, opcode is Opcode.ASHR), clamped), bits)


def _low_ones(bits: int, count: Expression) -> Expression:
    return apply(Opcode.XOR, _shifted(Opcode.SHL, number(bits, -1), count), -1)


def _byte(word: Expression, place: int, signed: bool = False) -> Expression:
    return resized(resized(apply(Opcode.LSHR, word, 8 * place), 8), 32, signed)


def _shift(found: re.Match[str], value: Expression, amount: Expression) -> Expression | None:
    opcode = shift_of(found[0])
    return _shifted(opcode, value, amount) if opcode else None


def _funnel(found: re.Match[str], low: Expression, high: Expression, amount: Expression) -> Expression:
    by = apply(Opcode.AND, amount, 31) if found[2] == "wrap" else apply(Opcode.UMIN, amount, 32)
    return funnel_shift(high, low, by, is_left=found[1] == "l")


def _permuted(_: re.Match[str], low: Expression, high: Expression, selector: Expression) -> Expression | None:
    if not isinstance(selector, Constant):
        return None

    def placed(place: int, choice: int) -> Expression:
        byte = _byte(high if choice & 4 else low, choice & 3, signed=choice >= 8)
        return apply(Opcode.SHL, _byte(byte, choice >> 3), 8 * place)  # byte 1 is the sign, spread

    return reduce(partial(apply, Opcode.OR), (placed(n, selector.value >> 4 * n & 15) for n in range(4)))


def _are_bytes(value: Expression, *amounts: Expression) -> bool:
    """Whether only their low bytes count. At 64 bits ptxas takes all of each, against the specification."""
    return width(value) == 32 or all(isinstance(each, Constant) and each.value < 256 for each in amounts)


def _extracted(
    found: re.Match[str], value: Expression, start: Expression, count: Expression
) -> Expression | None:
    if not _are_bytes(value, start, count):
        return None
    bits, start, count = width(value), _byte(start, 0), _byte(count, 0)
    if found[1] == "u":
        return apply(Opcode.AND, _shifted(Opcode.LSHR, value, start), _low_ones(bits, count))
    spare = apply(Opcode.SUB, number(32, bits), apply(Opcode.UMIN, count, bits))
    return _shifted(Opcode.ASHR, _shifted(Opcode.SHL, _shifted(Opcode.ASHR, value, start), spare), spare)


def _inserted(
    _: re.Match[str], field: Expression, word: Expression, start: Expression, count: Expression
) -> Expression | None:
    if not _are_bytes(word, start, count):
        return None
    start = _byte(start, 0)
    mask = _shifted(Opcode.SHL, _low_ones(width(word), _byte(count, 0)), start)
    kept = apply(Opcode.AND, word, apply(Opcode.XOR, mask, -1))
    return apply(Opcode.OR, kept, apply(Opcode.AND, _shifted(Opcode.SHL, field, start), mask))


def _mask(found: re.Match[str], start: Expression, count: Expression) -> Expression:
    if found[1] == "wrap":
        start, count = apply(Opcode.AND, start, 31), apply(Opcode.AND, count, 31)
    return _shifted(Opcode.SHL, _low_ones(32, count), start)


def _dot_product(found: re.Match[str], left: Expression, right: Expression, total: Expression) -> Expression:
    for place in range(4):
        factors = _byte(left, place, found[1] == "s"), _byte(right, place, found[2] == "s")
        total = apply(Opcode.ADD, total, apply(Opcode.MUL, *factors))
    return total


def _product_of_24_bits(
    found: re.Match[str], left: Expression, right: Expression, addend: Expression | None = None
) -> Expression:
    product = apply(Opcode.MUL, *(resized(resized(side, 24), 48, found[2] == "s") for side in (left, right)))
    part = resized(apply(Opcode.LSHR, product, 16) if found[1] == "hi" else product, 32)
    return part if addend is None else apply(Opcode.ADD, part, addend)


def _distance(found: re.Match[str], left: Expression, right: Expression, addend: Expression) -> Expression:
    distance = absolute(unbounded(Opcode.SUB, left, right, signed=found[1] == "s"))
    return apply(Opcode.ADD, resized(distance, width(addend)), addend)


def _sum(found: re.Match[str], left: Expression, right: Expression) -> Expression:
    if found[2] == "cc":
        return apply(Opcode(found[1]), left, right)
    return saturated(unbounded(Opcode(found[1]), left, right, signed=True), width(left), signed=True)


def _converted(found: re.Match[str], value: Expression) -> Expression:
    """A byte is held in a wider register, which is taken to be of 32 bits."""
    signed, bits = found[1] == "s", int(found[2])
    narrow = saturated(resized(value, 65, found[3] == "s"), bits, signed)
    return resized(narrow, 32, signed) if bits == 8 else narrow


def _video(found: re.Match[str], left: Expression, right: Expression) -> Expression:
    name, left, right = found[1], resized(left, 35, found[3] == "s"), resized(right, 35, found[4] == "s")
    if name == "absdiff":
        exact = absolute(apply(Opcode.SUB, left, right))
    else:
        exact = apply(_EXTREMES.get(name) or Opcode(name), left, right)
    return saturated(exact, 32, found[2] == "s") if found[5] else resized(exact, 32)


_BITS = r"(?P<bits>16|32|64)"
# Each with the width of every source. 0 is the one that the opcode names.
_INSTRUCTIONS: tuple[tuple[str, tuple[int, ...], _Maker], ...] = (
    (rf"sh[lr]\.[bus]{_BITS}", (0, 32), _shift),
    (r"shf\.([lr])\.(wrap|clamp)\.b32", (32, 32, 32), _funnel),
    (r"prmt\.b32", (32, 32, 32), _permuted),
    (rf"bfe\.([us]){_BITS}", (0, 32, 32), _extracted),
    (rf"bfi\.b{_BITS}", (0, 0, 32, 32), _inserted),
    (r"bmsk\.(wrap|clamp)\.b32", (32, 32), _mask),
    (r"dp4a\.([us])32\.([us])32", (32, 32, 32), _dot_product),
    (r"mul24\.(lo|hi)\.([us])32", (32, 32), _product_of_24_bits),
    (r"mad24\.(lo|hi)\.([us])32", (32, 32, 32), _product_of_24_bits),
    (rf"sad\.([us]){_BITS}", (0, 0, 0), _distance),
    (rf"(add|sub)\.(sat(?=\.s32)|cc)\.[us]{_BITS}", (0, 0), _sum),
    (rf"cvt\.sat\.([us])(8|16|32|64)\.([us]){_BITS}", (0,), _converted),
    (r"v(add|sub|absdiff|min|max)\.([us])32\.([us])32\.([us])32(\.sat)?", (32, 32), _video),
)
