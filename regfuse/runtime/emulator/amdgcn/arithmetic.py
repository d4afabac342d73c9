"""AMD's intrinsics that each lane computes by itself. Approximations are as exact as the host is."""

from collections.abc import Callable
from functools import partial

from regfuse.runtime.emulator.host.ir_builder import HostBuilder, HostValue, bits_of, constant, i32


def _reciprocal(code: HostBuilder, value: HostValue) -> HostValue:
    return code.one_nan(code.binary("fdiv", constant(value.type, 1), value))


def _host_function(code: HostBuilder, name: str) -> HostValue:
    return code.one_nan(code.intrinsic(name, code.parameters[0]))


def _multiply_24(code: HostBuilder, signed: bool) -> HostValue:
    bits = bits_of(code.result_type)
    left, right = (code.resize(code.resize(factor, 24), bits, signed) for factor in code.parameters)
    return code.binary("mul", left, right)


def _bit_field(code: HostBuilder, signed: bool) -> HostValue:
    value, start, width = code.parameters
    down = "ashr" if signed else "lshr"
    width = code.binary("and", width, 31)
    spare = code.binary("and", code.binary("sub", i32(0), width), 31)
    shifted = code.binary(down, value, code.binary("and", start, 31))
    return code.select(
        code.compare("eq", width, 0), 0, code.binary(down, code.binary("shl", shifted, spare), spare)
    )


def _align_bytes(code: HostBuilder) -> HostValue:
    high, low, count = code.parameters
    return code.intrinsic("fshr", high, low, code.binary("shl", count, 3))


def _permute_bytes(code: HostBuilder) -> HostValue:
    """Selectors up to 7 copy a byte, 8 to 11 spread an odd byte's sign, 12 gives zero and the rest ones."""
    high, low, selectors = code.parameters
    both, parts = code.join([low, high]), []
    for position in range(4):
        selector = code.resize(code.field(selectors, 8 * position, 8), 64)
        copied = code.field(both, code.binary("shl", code.binary("and", selector, 7), 3), 8)
        sign = code.field(
            both, code.binary("or", code.binary("shl", code.binary("and", selector, 3), 4), 15), 1
        )
        fill = code.select(code.compare("ult", selector, 12), sign, code.compare("ugt", selector, 12))
        parts.append(code.select(code.compare("ult", selector, 8), copied, code.resize(fill, 8, signed=True)))
    return code.join(parts)


def _dot_4(code: HostBuilder, signed: bool) -> HostValue:
    left, right, addend, clamps = code.parameters
    total = i32(0)
    for start in range(0, 32, 8):
        a, b = (code.resize(code.field(word, start, 8), 32, signed) for word in (left, right))
        total = code.binary("add", total, code.binary("mul", a, b))
    clamped = code.intrinsic("sadd.sat" if signed else "uadd.sat", total, addend)
    return code.select(clamps, clamped, code.binary("add", total, addend))


INTRINSICS: dict[str, Callable[[HostBuilder], HostValue | None]] = {
    "rcp": lambda code: _reciprocal(code, code.parameters[0]),
    "rsq": lambda code: _reciprocal(code, _host_function(code, "sqrt")),
    "sqrt": partial(_host_function, name="sqrt"),
    "exp2": partial(_host_function, name="exp2"),
    "log": partial(_host_function, name="log2"),
    "mul.u24": partial(_multiply_24, signed=False),
    "mul.i24": partial(_multiply_24, signed=True),
    "ubfe.i32": partial(_bit_field, signed=False),
    "sbfe.i32": partial(_bit_field, signed=True),
    "alignbyte": _align_bytes,
    "perm": _permute_bytes,
    "udot4": partial(_dot_4, signed=False),
    "sdot4": partial(_dot_4, signed=True),
}
