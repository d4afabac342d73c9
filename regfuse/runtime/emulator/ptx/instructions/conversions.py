"""PTX's `cvt`, between any two of its integer and float types.

Unlike LLVM's conversions, each is defined for every input: a float out of range saturates.
"""

from collections.abc import Callable
from dataclasses import replace

from regfuse.runtime.emulator.host.ir_builder import HostBuilder, HostValue, UntranslatableError
from regfuse.runtime.emulator.ptx.instructions import fp8
from regfuse.runtime.emulator.ptx.instructions.integers import clamp
from regfuse.runtime.emulator.ptx.instructions.rounding import Modes, decode, encode, rounded, rounded_to_odd
from regfuse.runtime.emulator.ptx.statement import OperandType, Statement

_TO_INTEGRAL = {"rni": "roundeven", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}


def _convert(op: Statement) -> None:
    if op.option("pack"):
        _pack(op)
    elif any(name in op.instruction.opcode for name in fp8.FORMATS):
        fp8.convert(op)
    else:
        _convert_number(op)


def _pack(op: Statement) -> None:
    """Two saturated integers go below what is left of a third operand."""
    code, target = op.code, op.type("u|s")
    op.choice("sat")
    parts = [clamp(code, value, target) for value in reversed(op.sources(op.type("s"), 2))]
    if target.bits == 8:
        rest = op.read(3, op.type("b"))
        parts += code.field(rest, 0, 8), code.field(rest, 8, 8)
    op.write(code.join(parts))


def _convert_number(op: Statement) -> None:
    code, target, source = op.code, op.type("u|s|f"), op.type("u|s|f")
    integral, modes = op.option("|".join(_TO_INTEGRAL)), Modes.take(op)
    if source.lanes > 1:
        raise UntranslatableError(op.opcode)
    results = []
    for bits in reversed(op.sources(source, target.lanes)):  # the first source fills the upper lane
        if source.kind != "f":
            results.append(_from_integer(code, bits, source, target, modes))
            continue
        # Here `ftz` applies to single precision alone.
        value = decode(code, bits, source.element, modes.flushes and source.element == "float")
        value = code.intrinsic(_TO_INTEGRAL[integral], value) if integral else value
        if target.kind == "f":
            flushes = modes.flushes and target.element == "float"
            results.append(encode(code, value, target.element, replace(modes, flushes=flushes)))
        else:
            results.append(_to_integer(code, value, source, target))
    op.write(code.join(results), signed=target.signed)


def _from_integer(
    code: HostBuilder, value: HostValue, source: OperandType, target: OperandType, modes: Modes
) -> HostValue:
    if target.kind != "f":
        exact = code.resize(value, 128 if modes.saturates else target.bits, source.signed)
        return clamp(code, exact, target) if modes.saturates else exact

    def to_double(integer: HostValue) -> HostValue:
        if source.signed:
            return code.cast("sitofp", integer, "double")
        return code.intrinsic("fabs", code.cast("uitofp", integer, "double"))  # x86 rounds 0 down to -0

    if source.bits < 64:
        double = to_double(value)
    elif target.bits == 64:
        double = rounded(code, modes.rounding, to_double, value)
    else:
        double = rounded_to_odd(code, to_double, value)
    return encode(code, double, target.element, modes)


def _to_integer(code: HostBuilder, value: HostValue, source: OperandType, target: OperandType) -> HostValue:
    result = code.call(f"i{target.bits}", f"llvm.fpto{target.kind}i.sat", value)
    if 64 in (source.bits, target.bits):  # only then does a NaN give something other than zero
        return code.select(code.compare("uno", value, value), 1 << target.bits - 1, result)
    return result


INSTRUCTIONS: dict[str, Callable[[Statement], None]] = {"cvt": _convert}
