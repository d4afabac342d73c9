"""Selects multiplies and shifts for a division by a constant.

    div.u32 q, n, 10    =>    mul.hi.u32 t, n, 0xcccccccd ; shr.u32 q, t, 3

ptxas leaves this to front ends: it takes a reciprocal at run time, even of a power of two. The multipliers
are Granlund and Montgomery's, and Robison's where theirs would need one bit more than a register has.
"""

from collections.abc import Callable

from regfuse.formats.ptx.writer.out_of_ssa import VirtualRegister
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import all_ones, as_signed

_Emit = Callable[..., VirtualRegister]  # (opcode, bits of the result, *operands)


def divide_by_constant(
    emit: _Emit, opcode: Opcode, dividend: VirtualRegister, divisor: int
) -> VirtualRegister:
    """The quotient or the remainder. The divisor is held unsigned, as wide as the dividend, and isn't 0."""
    bits = dividend.bits
    if opcode is Opcode.UREM and divisor.bit_count() == 1:
        return emit(f"and.b{bits}", bits, dividend, divisor - 1)
    if opcode in (Opcode.UDIV, Opcode.UREM):
        quotient = _unsigned_quotient(emit, dividend, divisor)
    else:
        quotient = _signed_quotient(emit, dividend, abs(as_signed(divisor, bits)))
        if as_signed(divisor, bits) < 0:
            quotient = emit(f"neg.s{bits}", bits, quotient)
    if opcode in (Opcode.UDIV, Opcode.SDIV):
        return quotient
    return emit(f"mad.lo.s{bits}", bits, quotient, -divisor & all_ones(bits), dividend)


def _unsigned_quotient(emit: _Emit, value: VirtualRegister, divisor: int) -> VirtualRegister:
    bits, shift = value.bits, divisor.bit_length() - 1
    if divisor.bit_count() > 1:
        multiplier, rest = divmod(1 << bits + shift, divisor)
        if divisor - rest <= 1 << shift:
            multiplier += 1
        else:
            # No such divisor divides the largest value, so that has the quotient of the one before it.
            value = emit(f"add.u{bits}", bits, emit(f"min.u{bits}", bits, value, all_ones(bits) - 1), 1)
        value = emit(f"mul.hi.u{bits}", bits, value, multiplier)
    return emit(f"shr.u{bits}", bits, value, shift)


def _signed_quotient(emit: _Emit, value: VirtualRegister, divisor: int) -> VirtualRegister:
    """A shift rounds down, so a negative value needs a correction to round toward zero."""
    bits, shift = value.bits, divisor.bit_length() - 1
    sign = emit(f"shr.s{bits}", bits, value, bits - 1)
    if divisor.bit_count() == 1:
        biased = emit(f"add.s{bits}", bits, value, emit(f"and.b{bits}", bits, sign, divisor - 1))
        return emit(f"shr.s{bits}", bits, biased, shift)
    # The multiplier's top bit is set and reads as a sign, which adding the value makes up for.
    product = emit(f"mad.hi.s{bits}", bits, value, (1 << bits + shift) // divisor + 1, value)
    return emit(f"sub.s{bits}", bits, emit(f"shr.s{bits}", bits, product, shift), sign)
