"""PTX's logic, shifts and bit fields.

PTX defines a shift by any amount and LLVM doesn't, so amounts are clamped.
"""

from collections.abc import Callable

from regfuse.runtime.emulator.host.ir_builder import HostBuilder, HostValue, constant, i32
from regfuse.runtime.emulator.ptx.statement import U32, Statement

_DEFINED_AT_ZERO = constant("i1", 0)
# For each mode of `prmt`, the four plain selectors that it chooses among, the first of them lowest.
_PERMUTATIONS = {
    "f4e": 0x6543_5432_4321_3210,
    "b4e": 0x0123_7012_6701_5670,
    "rc8": 0x3333_2222_1111_0000,
    "ecl": 0x3333_3222_3211_3210,
    "ecr": 0x3210_2210_1110_0000,
    "rc16": 0x3232_1010_3232_1010,
}


def _shifted(code: HostBuilder, opcode: str, value: HostValue, amount: HostValue) -> HostValue:
    if amount.text.isdigit() and int(amount.text) < value.bits:
        return code.binary(opcode, value, int(amount.text))
    is_too_far = code.compare("uge", amount, value.bits)
    moved = code.binary(
        opcode, value, code.resize(code.select(is_too_far, value.bits - 1, amount), value.bits)
    )
    return moved if opcode == "ashr" else code.select(is_too_far, 0, moved)


def _low_mask(code: HostBuilder, type_: str, length: HostValue) -> HostValue:
    return code.invert(_shifted(code, "shl", constant(type_, -1), length))


def _merge(code: HostBuilder, mask: HostValue, inside: HostValue, outside: HostValue) -> HostValue:
    return code.binary("xor", outside, code.binary("and", mask, code.binary("xor", inside, outside)))


def _logic(op: Statement) -> None:
    op.write(op.code.binary(op.opcode, *op.sources(op.type("b|pred"), 2)))


def _not(op: Statement) -> None:
    value = op.read(1, op.type("b|pred"))
    op.write(op.code.invert(value) if op.opcode == "not" else op.code.compare("eq", value, 0))


def _lookup_logic(op: Statement) -> None:
    """The table's bits are halved by each input in turn, from the last to the first."""
    code = op.code
    *inputs, table = op.sources(op.type("b"), 4)
    rows = [code.resize(code.field(table, index, 1), 32, signed=True) for index in range(8)]
    for value in reversed(inputs):
        rows = [_merge(code, value, one, zero) for zero, one in zip(rows[::2], rows[1::2], strict=True)]
    op.write(rows[0])


def _shift(op: Statement) -> None:
    type_ = op.type("b|u|s")
    opcode = "shl" if op.opcode == "shl" else "ashr" if type_.signed else "lshr"
    op.write(_shifted(op.code, opcode, op.read(1, type_), op.read(2, U32)))


def _funnel_shift(op: Statement) -> None:
    code, is_left, clamps = op.code, op.choice("l|r") == "l", op.choice("clamp|wrap") == "clamp"
    low, high, amount = op.sources(op.type("b"), 3)
    amount = code.intrinsic("umin", amount, 32) if clamps else code.binary("and", amount, 31)
    start = code.binary("sub", i32(32), amount) if is_left else amount
    op.write(code.field(code.join([low, high]), code.resize(start, 64), 32))


def _permute(op: Statement) -> None:
    code = op.code
    low, high, selectors = op.sources(op.type("b"), 3)
    if mode := op.option("|".join(_PERMUTATIONS)):
        start = code.binary("shl", code.resize(code.field(selectors, 0, 2), 64), 4)
        selectors = code.field(constant("i64", _PERMUTATIONS[mode]), start, 16)
    pool, chosen = code.join([low, high]), []
    for index in range(4):
        start = code.binary("shl", code.resize(code.field(selectors, 4 * index, 3), 64), 3)
        byte = code.field(pool, start, 8)
        chosen.append(
            code.select(code.field(selectors, 4 * index + 3, 1), code.binary("ashr", byte, 7), byte)
        )
    op.write(code.join(chosen))


def _extract_field(op: Statement) -> None:
    code, type_ = op.code, op.type("u|s")
    value = op.read(1, type_)
    start, length = (code.binary("and", op.read(index, U32), 255) for index in (2, 3))
    moved = _shifted(code, "ashr" if type_.signed else "lshr", value, start)
    fill = constant(value.type, 0)
    if type_.signed:
        sign = code.resize(_shifted(code, "ashr", moved, code.binary("sub", length, 1)), 1)
        fill = code.resize(code.binary("and", sign, code.compare("ne", length, 0)), type_.bits, signed=True)
    op.write(_merge(code, _low_mask(code, value.type, length), moved, fill))


def _insert_field(op: Statement) -> None:
    code = op.code
    field, base = op.sources(op.type("b"), 2)
    start, length = (code.binary("and", op.read(index, U32), 255) for index in (3, 4))
    mask = _shifted(code, "shl", _low_mask(code, base.type, length), start)
    op.write(_merge(code, mask, _shifted(code, "shl", field, start), base))


def _width(op: Statement, clamps: bool, index: int) -> HostValue:
    amount = op.read(index, U32)
    return amount if clamps else op.code.binary("and", amount, 31)


def _bit_mask(op: Statement) -> None:
    op.type("b")
    clamps = op.choice("clamp|wrap") == "clamp"
    start, length = _width(op, clamps, 1), _width(op, clamps, 2)
    op.write(_shifted(op.code, "shl", _low_mask(op.code, "i32", length), start))


def _extend(op: Statement) -> None:
    code, type_, length = op.code, op.type("u|s"), _width(op, op.choice("clamp|wrap") == "clamp", 2)
    spare = code.binary("sub", i32(32), code.intrinsic("umin", length, 32))
    raised = _shifted(code, "shl", op.read(1, type_), spare)
    op.write(_shifted(code, "ashr" if type_.signed else "lshr", raised, spare))


def _find_bit(op: Statement) -> None:
    code, type_ = op.code, op.type("u|s")
    value = op.read(1, type_)
    if type_.signed:
        value = code.binary("xor", value, code.binary("ashr", value, type_.bits - 1))
    zeros = code.resize(code.intrinsic("ctlz", value, _DEFINED_AT_ZERO), 32)
    found = zeros if op.option("shiftamt") else code.binary("sub", i32(type_.bits - 1), zeros)
    op.write(code.select(code.compare("eq", value, 0), -1, found))


def _unary(intrinsic: str, *flags: HostValue) -> Callable[[Statement], None]:
    return lambda op: op.write(op.code.intrinsic(intrinsic, op.read(1, op.type("b")), *flags))


INSTRUCTIONS: dict[str, Callable[[Statement], None]] = {
    **dict.fromkeys(("and", "or", "xor"), _logic),
    **dict.fromkeys(("not", "cnot"), _not),
    **dict.fromkeys(("shl", "shr"), _shift),
    "lop3": _lookup_logic,
    "shf": _funnel_shift,
    "prmt": _permute,
    "bfe": _extract_field,
    "bfi": _insert_field,
    "bmsk": _bit_mask,
    "szext": _extend,
    "bfind": _find_bit,
    "popc": _unary("ctpop"),
    "clz": _unary("ctlz", _DEFINED_AT_ZERO),
    "brev": _unary("bitreverse"),
}
