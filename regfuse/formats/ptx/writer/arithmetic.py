"""Selects instructions for the integer operations that passes make, of any width up to 64 bits.

A value lives in the narrowest register that holds it. The bits above its own width may be anything, so an
instruction that would see them is given the value extended.
"""

from functools import cache

from regfuse.formats.ptx.payloads import Loc
from regfuse.formats.ptx.writer.division import divide_by_constant
from regfuse.formats.ptx.writer.out_of_ssa import Line, VirtualRegister, copy, type_name
from regfuse.ssa.evaluate import DIVISIONS, SHIFTS
from regfuse.ssa.opcodes import Opcode, Predicate
from regfuse.ssa.types import all_ones, as_signed

Operand = VirtualRegister | int  # a number is held unsigned

_BITWISE = frozenset({Opcode.AND, Opcode.OR, Opcode.XOR})
_WRAPPING = {Opcode.ADD: "add.s", Opcode.SUB: "sub.s", Opcode.MUL: "mul.lo.s"}
_SIGNED = frozenset({Opcode.SDIV, Opcode.SREM, Opcode.SMIN, Opcode.SMAX, Opcode.ASHR})
_WIDTHS = (1, 16, 32, 64)


@cache
def register_bits(bits: int) -> int:
    return next(width for width in _WIDTHS if bits <= width)


@cache
def slots(count: int) -> str:
    """The part of a template that lists its first few registers."""
    return ", ".join(f"{{{number}}}" for number in range(count))


class Arithmetic:
    """Appends integer instructions to `lines`. A method takes its operands' width, and returns its result."""

    def __init__(self) -> None:
        self.lines: list[Line] = []
        self.place: Loc | None = None

    def emit(self, opcode: str, bits: int, *operands: Operand) -> VirtualRegister:
        """An instruction with a result of this many bits, and operands that fit it as they are."""
        result = VirtualRegister(bits)
        texts = [each if isinstance(each, VirtualRegister) else str(as_signed(each, 64)) for each in operands]
        self.lines.append(Line(f"{opcode} {slots(1 + len(operands))};", [result], texts, self.place, True))
        return result

    def in_register(self, value: Operand, bits: int) -> VirtualRegister:
        """The value in a register of exactly this width."""
        if isinstance(value, VirtualRegister):
            return value if value.bits == bits else self.emit(f"cvt.u{bits}.u{value.bits}", bits, value)
        self.lines.append(copy(result := VirtualRegister(bits), str(as_signed(value, bits)), self.place))
        return result

    def resized(self, value: Operand, bits: int, width: int, signed: bool) -> Operand:
        """The value in a register of this width, and extended to fill it."""
        if isinstance(value, int):
            return (as_signed(value, bits) if signed else value) & all_ones(width)
        if width == 1:
            low = self.emit(f"and.b{value.bits}", value.bits, value, 1) if value.bits > 1 else value
            return self.emit(f"setp.ne.b{low.bits}", 1, low, 0) if low.bits > 1 else low
        if value.bits == 1:
            return self.emit(f"selp.b{width}", width, all_ones(width) if signed else 1, 0, value)
        if width <= bits:
            return self.in_register(value, width)
        kind = "s" if signed else "u"
        if bits in (8, 16, 32):
            return self.emit(f"cvt.{kind}{width}.{kind}{bits}", width, value)
        wide = self.in_register(value, width)
        if not signed:
            return self.emit(f"and.b{width}", width, wide, all_ones(bits))
        return self.emit(
            f"shr.s{width}", width, self.emit(f"shl.b{width}", width, wide, width - bits), width - bits
        )

    def binary(self, opcode: Opcode, bits: int, left: Operand, right: Operand) -> Operand:
        if bits == 1 and opcode in _BITWISE:
            return self.emit(f"{opcode}.pred", 1, self.in_register(left, 1), self.in_register(right, 1))
        width = max(16, register_bits(bits))
        signed = opcode in _SIGNED
        wraps = opcode in _BITWISE or opcode in _WRAPPING or opcode is Opcode.SHL
        seen = width if wraps and bits > 1 else bits
        left = self.resized(left, seen, width, signed)
        if opcode in SHIFTS:
            name = "shl.b" if opcode is Opcode.SHL else "shr.s" if signed else "shr.u"
            right = self.resized(right, bits, 32, signed=False)
        else:
            typed = f"{opcode}.b" if opcode in _BITWISE else f"{opcode[1:]}.{opcode[0]}"
            name, right = _WRAPPING.get(opcode, typed), self.resized(right, seen, width, signed)
        if opcode in DIVISIONS and isinstance(right, int) and right:
            result = divide_by_constant(self.emit, opcode, self.in_register(left, width), right)
        else:
            result = self.emit(f"{name}{width}", width, left, right)
        return self.resized(result, width, 1, signed=False) if bits == 1 else result

    def compare(self, predicate: Predicate, bits: int, left: Operand, right: Operand) -> VirtualRegister:
        width, signed = max(16, register_bits(bits)), predicate.is_signed
        sides = (self.resized(side, bits, width, signed) for side in (left, right))
        return self.emit(f"setp.{predicate[-2:]}.{'s' if signed else 'u'}{width}", 1, *sides)

    def select(self, flag: Operand, width: int, if_true: Operand, if_false: Operand) -> VirtualRegister:
        """Chooses between two registers of this width."""
        flag = self.in_register(flag, 1)
        if width > 1:
            arms = (
                arm if isinstance(arm, int) else self.in_register(arm, width) for arm in (if_true, if_false)
            )
            return self.emit(f"selp.{type_name(width)}", width, *arms, flag)
        taken = self.binary(Opcode.AND, 1, flag, if_true)
        passed = self.binary(Opcode.AND, 1, self.emit("not.pred", 1, flag), if_false)
        return self.emit("or.pred", 1, taken, passed)
