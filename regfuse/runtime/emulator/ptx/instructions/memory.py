"""PTX instructions that move data: between registers, to and from memory, and atomically."""

from collections.abc import Callable

from regfuse.runtime.emulator.host.ir_builder import HostBuilder, HostValue, UntranslatableError, constant
from regfuse.runtime.emulator.ptx.instructions.rounding import flush
from regfuse.runtime.emulator.ptx.literals import integer
from regfuse.runtime.emulator.ptx.statement import U32, U64, OperandType, Statement
from regfuse.runtime.emulator.ptx.syntax import address_parts

_SPACES = "global|local|const|shared(::cta)?|param(::entry|::func)?"
_ORDERING = "volatile|relaxed|acquire|release|acq_rel"
_HINTS = r"weak|mmio|nc|ca|cg|cs|lu|cv|wb|wt|cta|cluster|gpu|sys|L[12]::(evict_\w+|no_allocate|\d+B)"
_ATOMIC_OPERATIONS = {"inc": "uinc_wrap", "dec": "udec_wrap"}


def _space(op: Statement) -> str:
    return (op.option(_SPACES) or "generic").partition("::")[0]


def _pointer(op: Statement, index: int, space: str, size: int) -> HostValue:
    """The host's pointer to the `size` bytes at an operand such as `[%rd1+8]` or `[table+8]`."""
    name, offset = address_parts(op.operand(index)) or ("", "")
    code, declared = op.code, op.instruction.find(name)
    if declared and declared.space == "reg":
        address = op.frame.register(declared).read(code)
    elif declared and space in (declared.space, "generic"):
        if place := op.frame.place_in(declared, integer(offset or "0"), size):
            return place
        space, address = declared.space, op.frame.address_of(name, declared)
    elif offset and not name:
        address = constant("i64", 0)
    else:
        raise UntranslatableError(op.opcode)
    if offset not in ("", "0"):
        address = code.binary("add", address, code.resize(op.evaluate(offset, U64), address.bits))
    return op.frame.locate(space, address, size)


def _take_hints(op: Statement) -> None:
    op.ignore(_HINTS)
    if op.option("L2::cache_hint"):
        op.operand(op.operand_count - 1)


def _begin_access(op: Statement, address: int, data: int) -> tuple[OperandType, list[tuple[str, HostValue]]]:
    """The type, and each element of the data with the host's pointer to its place."""
    space, type_, elements = _space(op), op.type("b|u|s|f"), op.elements(data)
    _take_hints(op)
    if op.option(_ORDERING) or op.opcode in ("atom", "red"):
        op.code.call("void", "regfuse.pause")
    if len(elements) != int((op.option("v[248]") or "v1")[1]):
        raise UntranslatableError(op.opcode)
    size = type_.bits // 8
    first = _pointer(op, address, space, size * len(elements))
    return type_, [(element, op.code.offset(first, index * size)) for index, element in enumerate(elements)]


def _load(op: Statement) -> None:
    type_, targets = _begin_access(op, 1, 0)
    for target, place in targets:
        op.assign(target, op.code.load(f"i{type_.bits}", place), type_.signed)


def _store(op: Statement) -> None:
    type_, sources = _begin_access(op, 0, 1)
    for source, place in sources:
        if source != "_":
            op.code.store(op.evaluate(source, type_), place)


def _move(op: Statement) -> None:
    type_, targets, sources = op.type(), op.elements(0), op.elements(1)
    part = type_ if len(sources) == 1 else OperandType("b", type_.bits // len(sources))
    whole = op.code.join([op.evaluate(source, part) for source in sources])
    bits = type_.bits // len(targets)
    for index, target in enumerate(targets):
        op.assign(target, op.code.field(whole, index * bits, bits))


def _atomic(op: Statement) -> None:
    code, first = op.code, int(op.opcode == "atom")  # `red` has no result
    op.option("noftz")
    mode = op.choice("add|and|or|xor|min|max|exch|inc|dec|cas")
    type_, sources = _begin_access(op, first, first + 1)
    olds = []
    for source, place in sources:
        operand = op.evaluate(source, type_)
        olds.append(old := code.load(operand.type, place))
        if mode == "cas":
            code.store(code.select(code.compare("eq", old, operand), op.read(first + 2, type_), old), place)
        elif mode == "exch":
            code.store(operand, place)
        elif type_.kind != "f":
            name = f"u{mode}" if mode in ("min", "max") and not type_.signed else mode
            code.emit(
                old.type, f"atomicrmw {_ATOMIC_OPERATIONS.get(name, name)} {place}, {operand} monotonic"
            )
        elif mode == "add":
            code.store(_atomic_sum(code, old, operand, type_, place), place)
        else:
            raise UntranslatableError(op.opcode)
    if first:
        if len(targets := op.elements(0)) != len(olds):
            raise UntranslatableError(op.opcode)
        for target, old in zip(targets, olds, strict=True):
            op.assign(target, old)


def _atomic_sum(
    code: HostBuilder, old: HostValue, operand: HostValue, type_: OperandType, place: HostValue
) -> HostValue:
    shape = f"<2 x {type_.element}>" if type_.lanes == 2 else type_.element

    def add(*terms: HostValue) -> HostValue:
        left, right = (code.from_integer(term, shape) for term in terms)
        return code.as_integer(code.one_nan(code.binary("fadd", left, right)))

    if shape != "float":
        return add(old, operand)
    # In global memory, and only there, single precision is flushed to zero.
    flushed = flush(code, add(flush(code, old, shape), flush(code, operand, shape)), shape)
    return code.select(code.compare("ult", code.as_integer(place), 1 << 32), add(old, operand), flushed)


def _copy(op: Statement) -> None:
    """An asynchronous copy may finish at any time before it is waited for. These finish at once."""
    code = op.code
    op.choice("async")
    if op.option("commit_group|wait_group|wait_all"):
        for index in range(op.operand_count):
            op.operand(index)
        return
    operands = op.operand_count - bool(op.option("L2::cache_hint") and op.operand(op.operand_count - 1))
    _take_hints(op)
    into, out_of, size, is_volatile = _space(op), _space(op), op.read(2, U32), constant("i1", 0)
    # An operand of inline assembly is no literal, and there an address is not checked anyway.
    alignment = int(size.text) if size.text.isdigit() else 1
    copied = op.read(3, U32) if operands == 4 else size
    if operands == 4 and (register := op.register(op.operand(3))) and register.bits == 1:
        copied = code.select(register.read(code), 0, size)  # a predicate here says to ignore the source
    target = _pointer(op, 0, into, alignment)
    code.call("void", "llvm.memset", target, constant("i8", 0), size, is_volatile)
    with code.only_if(code.compare("ne", copied, 0)):
        source, copied = _pointer(op, 1, out_of, alignment), code.intrinsic("umin", copied, size)
        code.call("void", "llvm.memcpy", target, source, copied, is_volatile)


def _convert_address(op: Statement) -> None:
    opcode, offset = "sub" if op.option("to") else "add", op.frame.generic_offset(_space(op))
    address = op.read(1, op.type("u"))
    op.write(op.code.binary(opcode, address, offset) if offset else address)


def _is_in_space(op: Statement) -> None:
    code, address = op.code, op.read(1, U64)
    space = op.choice("global|local|const|shared(::cta)?").partition("::")[0]
    found = constant("i1", 0)
    for start, size in map(op.frame.window, ("shared", "const", "local") if space == "global" else [space]):
        found = code.binary("or", found, code.compare("ult", code.binary("sub", address, start), size))
    op.write(code.invert(found) if space == "global" else found)


def _no_effect(op: Statement) -> None:
    op.ignore(".*")
    for index in range(op.operand_count):
        op.operand(index)


def _create_policy(op: Statement) -> None:
    _no_effect(op)
    op.write(constant("i64", 0))  # it is opaque, and only ever used as a hint


INSTRUCTIONS: dict[str, Callable[[Statement], None]] = {
    "mov": _move,
    "ld": _load,
    "ldu": _load,
    "st": _store,
    "atom": _atomic,
    "red": _atomic,
    "cp": _copy,
    "cvta": _convert_address,
    "isspacep": _is_in_space,
    "createpolicy": _create_policy,
    **dict.fromkeys(("fence", "membar", "prefetch", "prefetchu", "griddepcontrol", "setmaxnreg"), _no_effect),
    **dict.fromkeys(("applypriority", "pmevent"), _no_effect),
}
