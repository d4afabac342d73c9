"""The semantics of PTX's integer instructions, as patterns of `ssa` operations over their operands.

    mad.wide.s32 d, a, b, c    =>    add(mul(sext a, sext b), c)

PTX's arithmetic wraps, so no pattern makes a claim. Whatever has no exact pattern here stays opaque.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from regfuse.formats.ptx.syntax import integer_literal
from regfuse.ssa.formulas import Expression, apply, compare, number, resized
from regfuse.ssa.opcodes import Opcode, Predicate
from regfuse.ssa.types import all_ones, integer
from regfuse.ssa.values import Constant, Leaf, Pattern


class RegisterOperand(NamedTuple):
    """An operand that is a register."""

    number: int
    bits: int
    is_negated: bool = False


Operand = RegisterOperand | str  # a string is an immediate

_TYPE = re.compile(r"([busf])(8|16|32|64)|pred")
_FLOAT = re.compile(r"0[fF]([\da-fA-F]{8})|0[dD]([\da-fA-F]{16})")
_BINARY = frozenset({"add", "sub", "and", "or", "xor"})
_SIGNED_BINARY = frozenset({"div", "rem", "min", "max"})
_UNSIGNED_TESTS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}


class _OpaqueError(Exception):
    pass


class _Type(NamedTuple):
    kind: str  # "b", "u", "s", "f" or "p"
    bits: int


def constant(text: str, type_name: str) -> Constant | None:
    """An immediate's bits, in an instruction of this type."""
    found = _type(type_name)
    return _constant(text, found) if found else None


def pattern_of(opcode: str, result_bits: int, operands: Sequence[Operand]) -> Expression | None:
    """What the instruction computes, or None if it has to stay opaque."""
    name, *modifiers = opcode.split(".")
    if not (modifiers and (type := _type(modifiers.pop()))):
        return None
    try:
        expression, bits = _Lifter(type, operands).lifted(name, modifiers, result_bits)
    except _OpaqueError:
        return None
    return expression if bits == result_bits else None


def operand_of(operand: Operand, bits: int) -> Expression | None:
    """A register of this width, or an integer immediate."""
    if isinstance(operand, RegisterOperand):
        return Leaf(operand.number, bits) if operand.bits == bits and not operand.is_negated else None
    return _constant(operand, _Type("b", bits))


def shift_of(opcode: str) -> Opcode | None:
    """What a shift is if its amount is less than its width. PTX defines larger amounts, and `ssa` doesn't."""
    found = re.fullmatch(r"sh(l\.b|r\.[bus])(?:16|32|64)", opcode)
    return {"l.b": Opcode.SHL, "r.s": Opcode.ASHR}.get(found[1], Opcode.LSHR) if found else None


def _type(name: str) -> _Type | None:
    found = _TYPE.fullmatch(name)
    return _Type(found[1] or "p", int(found[2] or 1)) if found else None


def _constant(text: str, type: _Type) -> Constant | None:
    if found := _FLOAT.fullmatch(text):
        digits = found[1] or found[2]
        is_exact = type.kind in "fb" and 4 * len(digits) == type.bits
        return Constant(integer(type.bits), int(digits, 16)) if is_exact else None
    value = 32 if text == "WARP_SZ" else integer_literal(text)
    if value is None or type.kind == "f":
        return None
    return Constant(integer(type.bits), bool(value) if type.kind == "p" else value)


class _Lifter:
    def __init__(self, type: _Type, operands: Sequence[Operand]) -> None:
        self._type, self._operands = type, operands
        self._bits, self._signed = type.bits, type.kind == "s"

    def lifted(self, name: str, modifiers: list[str], result_bits: int) -> tuple[Expression, int]:
        """With its width."""
        bits = self._bits
        if name == "mov" and not modifiers:
            return self._all(1)[0], bits
        if name == "selp" and not modifiers and len(self._operands) == 3:
            return Pattern(Opcode.SELECT, bits, None, (self._flag(2), self._read(0), self._read(1))), bits
        if name == "cvt" and modifiers in (["rn", "f32"], ["rn", "f64"]) and self._type.kind in "us":
            to_float = Opcode.SITOFP if self._signed else Opcode.UITOFP
            return Pattern(to_float, int(modifiers[1][1:]), None, (*self._all(1),)), int(modifiers[1][1:])
        if self._type.kind == "f":
            raise _OpaqueError
        if name == "cvt":
            return self._converted(modifiers, result_bits), result_bits
        if name == "setp":
            return self._compared(*modifiers), 1
        if name in ("mul", "mad") and modifiers in (["lo"], ["wide"], ["hi"]):
            return self._multiplied(modifiers[0], adds=name == "mad")
        if modifiers:
            raise _OpaqueError
        return self._plain(name), bits

    def _plain(self, name: str) -> Expression:
        bits = self._bits
        if name in _BINARY:
            return apply(Opcode(name), *self._all(2))
        if name in _SIGNED_BINARY:
            return apply(Opcode(f"{'s' if self._signed else 'u'}{name}"), *self._all(2))
        if name in ("shl", "shr"):
            amount = self._immediate(1, count=2)
            if amount >= bits:
                raise _OpaqueError
            opcode = Opcode.SHL if name == "shl" else Opcode.ASHR if self._signed else Opcode.LSHR
            return apply(opcode, self._read(0), number(bits, amount))
        if name == "bfe":
            return self._field(self._immediate(1, count=3), self._immediate(2, count=3))
        unary: dict[str, Callable[[Expression], Expression]] = {
            "not": lambda value: apply(Opcode.XOR, value, number(bits, -1)),
            "neg": lambda value: apply(Opcode.SUB, number(bits, 0), value),
            "abs": lambda value: Pattern(
                Opcode.SELECT, bits, None, (compare(Predicate.SLT, value, 0), unary["neg"](value), value)
            ),
        }
        if name not in unary:
            raise _OpaqueError
        return unary[name](*self._all(1))

    def _field(self, start: int, length: int) -> Expression:
        bits, value = self._bits, self._read(0)
        if not length or start + length > bits:
            raise _OpaqueError
        if self._signed:
            at_top = apply(Opcode.SHL, value, number(bits, bits - start - length))
            return apply(Opcode.ASHR, at_top, number(bits, bits - length))
        shifted = apply(Opcode.LSHR, value, number(bits, start)) if start else value
        return apply(Opcode.AND, shifted, number(bits, all_ones(length)))

    def _multiplied(self, part: str, adds: bool) -> tuple[Expression, int]:
        bits = self._bits
        if len(self._operands) != 2 + adds or (part != "lo" and bits > 32):
            raise _OpaqueError
        width = bits if part == "lo" else 2 * bits
        factors = (resized(self._read(position), width, self._signed) for position in (0, 1))
        product: Expression = apply(Opcode.MUL, *factors)
        if part == "hi":
            high = apply(Opcode.LSHR, product, number(width, bits))
            product, width = resized(high, bits), bits
        if adds:
            product = apply(Opcode.ADD, product, self._read(2, self._type._replace(bits=width)))
        return product, width

    def _converted(self, modifiers: list[str], result_bits: int) -> Expression:
        """Either register may be wider than its type. The result is extended as its own type says."""
        new = _type(modifiers[0]) if len(modifiers) == len(self._operands) == 1 else None
        if not new or new.kind not in "us" or self._type.kind not in "us" or new.bits > result_bits:
            raise _OpaqueError
        source, bits = self._operands[0], self._bits
        held = source.bits if isinstance(source, RegisterOperand) else bits
        if held < bits:
            raise _OpaqueError
        value = resized(self._read(0, self._type._replace(bits=held)), min(bits, new.bits))
        value = resized(value, new.bits, self._signed)
        return resized(value, result_bits, new.kind == "s")

    def _compared(self, *modifiers: str) -> Expression:
        if not modifiers or len(self._operands) != 1 + len(modifiers) or self._bits == 1:
            raise _OpaqueError
        test, *combination = modifiers
        sign = "" if test in ("eq", "ne") else "s" if self._signed and test not in _UNSIGNED_TESTS else "u"
        predicate = sign + _UNSIGNED_TESTS.get(test, test)
        if predicate not in list(Predicate) or combination not in ([], ["and"], ["or"], ["xor"]):
            raise _OpaqueError
        flag = Pattern(Opcode.COMPARE, 1, Predicate(predicate), (self._read(0), self._read(1)))
        return apply(Opcode(combination[0]), flag, self._flag(2)) if combination else flag

    def _all(self, count: int) -> list[Expression]:
        if len(self._operands) != count:
            raise _OpaqueError
        return [self._read(position) for position in range(count)]

    def _flag(self, position: int) -> Expression:
        return self._read(position, _Type("p", 1))

    def _immediate(self, position: int, count: int) -> int:
        found = self._read(position, _Type("u", 32)) if len(self._operands) == count else None
        if not isinstance(found, Constant):
            raise _OpaqueError
        return found.value

    def _read(self, position: int, type: _Type | None = None) -> Expression:
        operand, type = self._operands[position], type or self._type
        if isinstance(operand, RegisterOperand) and operand.bits == type.bits:
            leaf = Leaf(operand.number, operand.bits)
            return apply(Opcode.XOR, leaf, number(1, 1)) if operand.is_negated else leaf
        if isinstance(operand, RegisterOperand) or (found := _constant(operand, type)) is None:
            raise _OpaqueError
        return found
