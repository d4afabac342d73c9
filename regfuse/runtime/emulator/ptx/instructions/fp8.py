"""PTX's `cvt` to and from pairs of 8-bit floats, for which LLVM has no type."""

from typing import NamedTuple

from regfuse.runtime.emulator.host.ir_builder import HostBuilder, HostValue, constant
from regfuse.runtime.emulator.ptx.instructions.rounding import decode, magnitude, widen
from regfuse.runtime.emulator.ptx.statement import TYPES, Statement

_NAN = 0x7F
_DOUBLE_BIAS, _HALF_BIAS = 1023, 15


class _Format(NamedTuple):
    fraction_bits: int
    bias: int
    largest: float


FORMATS = {"e4m3x2": _Format(3, 7, 448.0), "e5m2x2": _Format(2, 15, 57344.0)}


def convert(op: Statement) -> None:
    code, small, rectifies = op.code, FORMATS[op.choice("|".join(FORMATS))], op.option("relu")
    op.choice("rn")
    narrows = op.option("satfinite")  # which that direction requires
    wide = TYPES[op.choice("f32|f16x2" if narrows else "f16x2")]
    if not narrows:
        values = [_widened(code, code.field(op.read(1, TYPES["b16"]), start, 8), small) for start in (0, 8)]
    else:
        sources = [bits for (bits,) in op.lanes(wide, 1)] if wide.lanes == 2 else op.sources(wide, 2)[::-1]
        values = [widen(code, decode(code, bits, wide.element, flushes=False)) for bits in sources]
    values = [code.intrinsic("maximum", value, 0.0) for value in values] if rectifies else values
    if narrows:
        op.write(code.join([_narrowed(code, value, small) for value in values]))
    else:
        op.write(code.join([code.as_integer(code.one_nan(code.cast("fptrunc", v, "half"))) for v in values]))


def _widened(code: HostBuilder, byte: HostValue, small: _Format) -> HostValue:
    """Its fields are put in a half's places, and the difference of the biases is multiplied in."""
    fields = code.binary("shl", code.resize(magnitude(code, byte), 16), 10 - small.fraction_bits)
    sign = code.binary("shl", code.resize(code.field(byte, 7, 1), 16), 15)
    half = code.select(
        code.compare("eq", magnitude(code, byte), _NAN), 0x7FFF, code.binary("or", sign, fields)
    )
    value = code.cast("fpext", code.from_integer(half, "half"), "float")
    return code.binary("fmul", value, 2.0 ** (_HALF_BIAS - small.bias))


def _narrowed(code: HostBuilder, value: HostValue, small: _Format) -> HostValue:
    """A double is scaled until the last place that is kept is its units, and rounded there."""
    size = code.intrinsic("minimumnum", code.intrinsic("fabs", value), small.largest)
    least = _DOUBLE_BIAS + 1 - small.bias
    exponent = code.intrinsic("umax", code.binary("lshr", code.as_integer(size), 52), least)
    inverse = code.binary("sub", constant("i64", 2 * _DOUBLE_BIAS + small.fraction_bits), exponent)
    scaled = code.binary("fmul", size, code.from_integer(code.binary("shl", inverse, 52), "double"))
    units = code.cast("fptosi", code.intrinsic("roundeven", scaled), "i64")
    fields = code.binary(
        "add", code.binary("shl", code.binary("sub", exponent, least), small.fraction_bits), units
    )
    sign = code.binary("and", code.field(code.as_integer(value), 56, 8), 0x80)
    return code.select(
        code.compare("uno", value, value), _NAN, code.binary("or", sign, code.resize(fields, 8))
    )
