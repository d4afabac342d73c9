"""PTX's branches, calls and stack."""

from collections.abc import Callable

from regfuse.runtime.emulator.host.abi import FaultCode
from regfuse.runtime.emulator.host.ir_builder import UntranslatableError
from regfuse.runtime.emulator.ptx.literals import literal
from regfuse.runtime.emulator.ptx.statement import TYPES, U32, U64, Statement
from regfuse.runtime.emulator.ptx.syntax import ParsedLabel, call_parts


def block_of(label: ParsedLabel) -> str:
    return f"at{label.position}"


def _label(op: Statement, name: str) -> ParsedLabel:
    if not (label := op.instruction.scope.label(name, op.instruction.position)):
        raise UntranslatableError(name)
    return label


def _branch(op: Statement) -> None:
    op.option("uni")
    op.code.jump(block_of(_label(op, op.operand(0))))


def _branch_by_index(op: Statement) -> None:
    op.choice("idx")
    op.option("uni")
    targets = _label(op, op.operand(1)).targets
    op.code.switch(op.read(0, U32), [block_of(_label(op, name)) for name in targets])
    op.code.fault(FaultCode.NO_SUCH_TARGET)


def _return(op: Statement) -> None:
    op.option("uni")
    op.frame.leave()


def _call(op: Statement) -> None:
    op.option("uni")
    find = op.instruction.find
    results, callee, arguments = call_parts([op.operand(index) for index in range(op.operand_count)])
    taken = [declared for name in results if (declared := find(name))]
    if len(taken) != len(results):
        raise UntranslatableError(op.opcode)
    given = [find(text) or literal(text, 32 if text[:2] in ("0f", "0F") else 64, False) for text in arguments]
    op.frame.call(op.evaluate(callee, U64) if find(callee) else callee, taken, given)


def _allocate(op: Statement) -> None:
    size = op.read(1, op.type("u"))
    if op.operand_count > 2:
        op.operand(2)  # every local address is aligned for anything
    op.write(op.frame.allocate(op.code.resize(size, 64)))


def _save_or_restore_stack(op: Statement) -> None:
    if op.type("u") is not TYPES["u64"]:
        raise UntranslatableError(op.opcode)
    if op.opcode == "stacksave":
        op.write(op.code.call("i64", "regfuse.locals"))
    else:
        op.code.call("void", "regfuse.restore_locals", op.read(0, U64))


INSTRUCTIONS: dict[str, Callable[[Statement], None]] = {
    "bra": _branch,
    "brx": _branch_by_index,
    "ret": _return,
    "call": _call,
    "alloca": _allocate,
    **dict.fromkeys(("stacksave", "stackrestore"), _save_or_restore_stack),
}
