"""PTX's floating-point arithmetic and comparisons, on every type and in every rounding mode.

An approximate instruction gives the host's value, which lies well within the error that PTX allows.
"""

from collections.abc import Callable
from functools import partial, reduce

from regfuse.runtime.emulator.host.ir_builder import (
    HostBuilder,
    HostValue,
    UntranslatableError,
    constant,
    i32,
)
from regfuse.runtime.emulator.ptx.instructions.integers import combined
from regfuse.runtime.emulator.ptx.instructions.rounding import (
    Modes,
    decode,
    encode,
    flush,
    magnitude,
    rounded,
    rounded_to_odd,
    widen,
)
from regfuse.runtime.emulator.ptx.statement import Statement

_RELATIONS = {
    **{name: f"o{name}" for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{f"{name}u": f"u{name}" for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "num": "ord",
    "nan": "uno",
}
# As llvm.is.fpclass has them. To PTX a zero is normal.
_CLASSES = {"finite": 504, "infinite": 516, "number": 1020, "notanumber": 3, "normal": 360, "subnormal": 144}


def _arithmetic(count: int, operation: Callable[..., HostValue], op: Statement) -> None:
    code, type_, modes = op.code, op.type("f"), Modes.take(op)
    op.option("approx|full")
    results = []
    for sources in op.lanes(type_, count):
        values = [decode(code, bits, type_.element, modes.flushes) for bits in sources]
        if type_.element == "bfloat" and count == 3:  # the one case where a double isn't wide enough
            result = rounded_to_odd(code, partial(operation, code), *values)
        else:
            result = rounded(code, modes.rounding, partial(operation, code), *values)
        results.append(encode(code, result, type_.element, modes))
    op.write(code.join(results))


def _binary(opcode: str) -> Callable[[Statement], None]:
    return partial(_arithmetic, 2, lambda code, left, right: code.binary(opcode, left, right))


def _intrinsic(name: str, count: int = 1) -> Callable[[Statement], None]:
    return partial(_arithmetic, count, lambda code, *values: code.intrinsic(name, *values))


def _approximation(name: str) -> Callable[[Statement], None]:
    return partial(_arithmetic, 1, lambda code, value: code.intrinsic(name, widen(code, value)))


def _reciprocal(code: HostBuilder, value: HostValue) -> HostValue:
    return code.binary("fdiv", constant(value.type, 1.0), value)


def _reciprocal_root(code: HostBuilder, value: HostValue) -> HostValue:
    return _reciprocal(code, code.intrinsic("sqrt", widen(code, value)))


def _extreme(op: Statement) -> None:
    name = f"{op.opcode}imum" if op.option("NaN|nan") else f"{op.opcode}imumnum"
    count = 3 if op.operand_count == 4 else 2
    _arithmetic(count, lambda code, *values: reduce(partial(code.intrinsic, name), values), op)


def _test_class(op: Statement) -> None:
    classes, type_ = i32(_CLASSES[op.choice("|".join(_CLASSES))]), op.type("f")
    op.write(
        op.code.call("i1", "llvm.is.fpclass", op.code.from_integer(op.read(1, type_), type_.element), classes)
    )


def _change_sign(op: Statement) -> None:
    code, type_, flushes = op.code, op.type("f"), op.option("ftz")
    results = []
    for (bits,) in op.lanes(type_, 1):
        bits = flush(code, bits, type_.element) if flushes else bits
        results.append(
            magnitude(code, bits) if op.opcode == "abs" else code.binary("xor", bits, 1 << bits.bits - 1)
        )
    op.write(code.join(results))


def _copy_sign(op: Statement) -> None:
    code = op.code
    sign, size = op.sources(op.type("f"), 2)
    op.write(code.binary("or", code.binary("and", sign, 1 << sign.bits - 1), magnitude(code, size)))


def _compare_lanes(op: Statement) -> list[HostValue]:
    code, type_, flushes = op.code, op.type("f"), bool(op.option("ftz"))
    relation = _RELATIONS[op.choice("|".join(_RELATIONS))]
    return [
        code.compare(relation, *(decode(code, bits, type_.element, flushes) for bits in sources))
        for sources in op.lanes(type_, 2)
    ]


def _set_predicate(op: Statement) -> None:
    truths = _compare_lanes(op)
    first, second = combined(op, truths if len(truths) == 2 else [truths[0], op.code.invert(truths[0])])
    op.write(first, second)


def _set_value(op: Statement) -> None:
    code, result = op.code, op.type("u|s|f")
    truths = combined(op, _compare_lanes(op))
    width = result.bits // len(truths)
    if result.kind == "f" and result.lanes != len(truths):
        raise UntranslatableError(op.opcode)
    true = code.as_integer(constant(result.element, 1.0)) if result.kind == "f" else constant(f"i{width}", -1)
    op.write(code.join([code.select(truth, true, constant(true.type, 0)) for truth in truths]))


INSTRUCTIONS: dict[str, Callable[[Statement], None]] = {
    **{name: _binary(f"f{name}") for name in ("add", "sub", "mul", "div")},
    **dict.fromkeys(("fma", "mad"), _intrinsic("fma", 3)),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("abs", "neg"), _change_sign),
    **{name: _approximation(name) for name in ("sin", "cos", "tanh")},
    "ex2": _approximation("exp2"),
    "lg2": _approximation("log2"),
    "sqrt": _intrinsic("sqrt"),
    "rcp": partial(_arithmetic, 1, _reciprocal),
    "rsqrt": partial(_arithmetic, 1, _reciprocal_root),
    "copysign": _copy_sign,
    "testp": _test_class,
    "setp": _set_predicate,
    "set": _set_value,
}
