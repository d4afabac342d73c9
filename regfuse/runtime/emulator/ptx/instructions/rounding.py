"""How a PTX float enters and leaves an operation: flushing, rounding in a direction, clamping.

Half and bfloat values are widened to double on the way in, and rounded just once on the way out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from regfuse.runtime.emulator.host.ir_builder import HostBuilder, HostValue, bits_of, i32
from regfuse.runtime.emulator.ptx.statement import Statement

_HOST_MODES = {"rz": 0, "rn": 1, "rp": 2, "rm": 3}  # as llvm.set.rounding numbers them
_INFINITIES = {"half": 0x7C00, "bfloat": 0x7F80, "float": 0x7F80_0000, "double": 0x7FF << 52}


@dataclass(frozen=True)
class Modes:
    """An instruction's float modifiers: the rounding, `.ftz`, `.sat` and `.relu`."""

    rounding: str
    flushes: bool
    saturates: bool
    rectifies: bool

    @classmethod
    def take(cls, op: Statement) -> Self:
        return cls(op.option("r[nzmp]") or "rn", *(bool(op.option(name)) for name in ("ftz", "sat", "relu")))


def magnitude(code: HostBuilder, bits: HostValue) -> HostValue:
    return code.binary("and", bits, (1 << bits.bits - 1) - 1)


def flush(code: HostBuilder, bits: HostValue, element: str) -> HostValue:
    """A subnormal becomes the zero of its sign."""
    is_tiny = code.compare("eq", code.binary("and", bits, _INFINITIES[element]), 0)
    return code.select(is_tiny, code.binary("and", bits, 1 << bits.bits - 1), bits)


def decode(code: HostBuilder, bits: HostValue, element: str, flushes: bool) -> HostValue:
    value = code.from_integer(flush(code, bits, element) if flushes else bits, element)
    return widen(code, value) if bits.bits == 16 else value


def widen(code: HostBuilder, value: HostValue) -> HostValue:
    return code.cast("fpext", code.cast("fpext", value, "float") if value.bits == 16 else value, "double")


def encode(code: HostBuilder, value: HostValue, element: str, modes: Modes) -> HostValue:
    if modes.saturates:
        value = code.intrinsic("minimumnum", code.intrinsic("maximumnum", value, 0.0), 1.0)
    if modes.rectifies:
        value = code.intrinsic("maximum", value, 0.0)
    if value.type != element:
        value = _narrow(code, widen(code, value), element, modes.rounding)
    bits = code.as_integer(code.one_nan(value))
    return flush(code, bits, element) if modes.flushes else bits


def rounded(
    code: HostBuilder, rounding: str, operation: Callable[..., HostValue], *operands: HostValue
) -> HostValue:
    """`operation(*operands)`, rounded that way. Volatile accesses keep it between the two mode changes."""
    if rounding == "rn":
        return operation(*operands)
    code.call("void", "llvm.set.rounding", i32(_HOST_MODES[rounding]))
    result = operation(*(code.load(operand.type, code.slot(operand)) for operand in operands))
    slot = code.slot(result)
    code.call("void", "llvm.set.rounding", i32(_HOST_MODES["rn"]))
    return code.load(result.type, slot)


def rounded_to_odd(code: HostBuilder, operation: Callable[..., HostValue], *operands: HostValue) -> HostValue:
    """A double that rounds to any narrower type as the exact result would."""
    below, above = (rounded(code, direction, operation, *operands) for direction in ("rm", "rp"))
    return code.select(code.resize(code.as_integer(below), 1), below, above)


def _narrow(code: HostBuilder, exact: HostValue, element: str, rounding: str) -> HostValue:
    """Round a double to the nearest value, then step to its neighbour if that went the wrong way."""
    is_small = bits_of(element) == 16
    nearest = code.cast(
        "fptrunc", code.call("float", "regfuse.round_to_odd", exact) if is_small else exact, element
    )
    if rounding == "rn":
        return nearest
    back, bits = widen(code, nearest), code.as_integer(nearest)
    is_larger = code.compare("ogt", code.intrinsic("fabs", back), code.intrinsic("fabs", exact))
    is_wrong = (
        is_larger if rounding == "rz" else code.compare("ogt" if rounding == "rm" else "olt", back, exact)
    )
    neighbour = code.select(is_larger, code.binary("sub", bits, 1), code.binary("add", bits, 1))
    return code.from_integer(code.select(is_wrong, neighbour, bits), element)
