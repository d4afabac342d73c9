"""PTX's integer arithmetic, comparisons and selection.

Sums and products are formed in a type wide enough to be exact, and cut down afterwards.
"""

from collections.abc import Callable

from regfuse.runtime.emulator.host.ir_builder import HostBuilder, HostValue, constant
from regfuse.runtime.emulator.ptx.frame import CARRY
from regfuse.runtime.emulator.ptx.instructions.rounding import decode
from regfuse.runtime.emulator.ptx.statement import PRED, TYPES, U32, OperandType, Statement

_UNSIGNED_COMPARISONS = {"lo": "ult", "ls": "ule", "hi": "ugt", "hs": "uge"}


def clamp(code: HostBuilder, exact: HostValue, type_: OperandType) -> HostValue:
    """The nearest value of the type to a wider, signed one."""
    least = -(1 << type_.bits - 1) if type_.signed else 0
    limited = code.intrinsic("smin", code.intrinsic("smax", exact, least), least + (1 << type_.bits) - 1)
    return code.resize(limited, type_.bits)


def _accumulate(op: Statement, opcode: str, left: HostValue, right: HostValue, type_: OperandType) -> None:
    """Add or subtract, with the carry flag or saturation if the statement asks for them."""
    code, bits, saturates = op.code, left.bits, bool(op.option("sat"))
    carries = op.option("cc")
    if not (saturates or carries or op.opcode.endswith("c")):
        op.write(code.binary(opcode, left, right))
        return
    total = code.binary(
        opcode, code.resize(left, 2 * bits, saturates), code.resize(right, 2 * bits, saturates)
    )
    if op.opcode.endswith("c"):
        total = code.binary(opcode, total, code.resize(op.frame.register(CARRY).read(code), 2 * bits))
    if carries:
        op.frame.register(CARRY).write(code, code.field(total, bits, 1))
    op.write(clamp(code, total, type_) if saturates else code.resize(total, bits))


def _add_or_subtract(op: Statement) -> None:
    type_ = op.type("u|s", packed=op.opcode == "add")
    if type_.lanes > 1:
        op.write(op.code.join([op.code.binary("add", *pair) for pair in op.lanes(type_, 2)]))
    else:
        _accumulate(op, op.opcode[:3], op.read(1, type_), op.read(2, type_), type_)


def _multiply(op: Statement) -> None:
    code, part, type_ = op.code, op.choice("lo|hi|wide"), op.type("u|s")
    factors, high = op.sources(type_, 2), type_.bits
    if op.opcode.endswith("24"):
        factors, high = [code.resize(factor, 24) for factor in factors], 16
    bits = type_.bits if part == "lo" else 2 * type_.bits
    exact = code.binary("mul", *(code.resize(factor, bits, type_.signed) for factor in factors))
    product = exact if part == "wide" else code.field(exact, high if part == "hi" else 0, type_.bits)
    if op.opcode.startswith("mad"):
        _accumulate(op, "add", product, op.read(3, OperandType(type_.kind, product.bits)), type_)
    else:
        op.write(product)


def _divide(op: Statement) -> None:
    type_ = op.type("u|s")
    op.write(op.code.divide(type_.kind + op.opcode, *op.sources(type_, 2)))


def _extreme(op: Statement) -> None:
    code, type_, rectifies = op.code, op.type("u|s", packed=True), op.option("relu")
    results = [code.intrinsic(type_.kind + op.opcode, *pair) for pair in op.lanes(type_, 2)]
    op.write(code.join([code.intrinsic("smax", each, 0) for each in results] if rectifies else results))


def _negate(op: Statement) -> None:
    code, value = op.code, op.read(1, op.type("s"))
    negated = code.binary("sub", constant(value.type, 0), value)
    op.write(negated if op.opcode == "neg" else code.intrinsic("smax", value, negated))


def _sum_of_differences(op: Statement) -> None:
    code, type_ = op.code, op.type("u|s")
    left, right, addend = op.sources(type_, 3)
    larger, smaller = (code.intrinsic(type_.kind + which, left, right) for which in ("max", "min"))
    op.write(code.binary("add", addend, code.binary("sub", larger, smaller)))


def _dot_product(op: Statement) -> None:
    code, count = op.code, int(op.opcode[2])
    skipped = 2 if count == 2 and op.choice("lo|hi") == "hi" else 0
    left_type, right_type, width = op.type("u|s"), op.type("u|s"), 32 // count
    left, right, total = op.sources(U32, 3)
    for index in range(count):
        factor = code.resize(code.field(left, index * width, width), 32, left_type.signed)
        byte = code.resize(code.field(right, (skipped + index) * 8, 8), 32, right_type.signed)
        total = code.binary("add", total, code.binary("mul", factor, byte))
    op.write(total)


def _video(op: Statement) -> None:
    """Arithmetic on each byte or half of a word, in the forms that select and merge nothing."""
    code, name, count = op.code, op.opcode[1:-1], int(op.opcode[-1])
    relation = op.choice("eq|ne|lt|le|gt|ge") if name == "set" else None
    result_type = OperandType("u" if relation else op.type("u|s").kind, 32 // count)
    types, width = [op.type("u|s"), op.type("u|s")], result_type.bits
    saturates, accumulates = op.option("sat"), op.option("add")
    *words, total = op.sources(U32, 3)
    parts = []
    for index in range(count):
        left, right = (
            code.resize(code.field(word, index * width, width), 32, type_.signed)
            for word, type_ in zip(words, types, strict=True)
        )
        if relation:
            exact = code.resize(code.compare(_predicate(relation, signed=True), left, right), 32)
        elif name == "absdiff":
            exact = code.intrinsic("abs", code.binary("sub", left, right), constant("i1", 0))
        elif name in ("min", "max"):
            exact = code.intrinsic(f"s{name}", left, right)
        else:
            exact = code.binary(name, left, right)
        parts.append(clamp(code, exact, result_type) if saturates else code.resize(exact, width))
        total = code.binary("add", total, exact)
    op.write(total if accumulates else code.join(parts))


def _predicate(relation: str, signed: bool) -> str:
    if relation in ("eq", "ne"):
        return relation
    return _UNSIGNED_COMPARISONS.get(relation) or ("s" if signed else "u") + relation


def combined(op: Statement, truths: list[HostValue]) -> list[HostValue]:
    """The results of a `set` or `setp`, which may combine each with another predicate."""
    if combination := op.option("and|or|xor"):
        return [op.code.binary(combination, truth, op.read(3, PRED)) for truth in truths]
    return truths


def _compare(op: Statement) -> None:
    result = op.type("u|s") if op.opcode == "set" else None
    relation, type_ = op.choice("eq|ne|lt|le|gt|ge|lo|ls|hi|hs"), op.type("b|u|s")
    truth = op.code.compare(_predicate(relation, type_.signed), *op.sources(type_, 2))
    truth, opposite = combined(op, [truth, op.code.invert(truth)])
    op.write(op.code.resize(truth, result.bits, signed=True) if result else truth, opposite)


def _select(op: Statement) -> None:
    chosen, otherwise = op.sources(op.type("b|u|s|f"), 2)
    if op.opcode == "selp":
        condition = op.read(3, PRED)
    elif op.choice("s32|f32") == "s32":
        condition = op.code.compare("sge", op.read(3, U32), 0)
    else:
        selector = decode(op.code, op.read(3, TYPES["f32"]), "float", bool(op.option("ftz")))
        condition = op.code.compare("oge", selector, 0.0)
    op.write(op.code.select(condition, chosen, otherwise))


INSTRUCTIONS: dict[str, Callable[[Statement], None]] = {
    **dict.fromkeys(("add", "addc", "sub", "subc"), _add_or_subtract),
    **dict.fromkeys(("mul", "mul24", "mad", "madc", "mad24"), _multiply),
    **dict.fromkeys(("div", "rem"), _divide),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("neg", "abs"), _negate),
    **dict.fromkeys(("dp2a", "dp4a"), _dot_product),
    **dict.fromkeys(("set", "setp"), _compare),
    **dict.fromkeys(("selp", "slct"), _select),
    **{
        f"v{name}{count}": _video
        for name in ("add", "sub", "absdiff", "min", "max", "set")
        for count in (2, 4)
    },
    "sad": _sum_of_differences,
}
