"""Translates one PTX instruction or label. Whatever isn't understood in full is refused, never skipped."""

from collections.abc import Callable

from regfuse.runtime.emulator.host.ir_builder import UntranslatableError
from regfuse.runtime.emulator.ptx.frame import RegisterFrame
from regfuse.runtime.emulator.ptx.instructions import (
    bitwise,
    control_flow,
    conversions,
    floats,
    integers,
    memory,
    synchronization,
)
from regfuse.runtime.emulator.ptx.statement import PRED, Statement
from regfuse.runtime.emulator.ptx.syntax import ParsedInstruction, ParsedLabel

_INSTRUCTIONS: dict[str, Callable[[Statement], None]] = {
    **memory.INSTRUCTIONS,
    **bitwise.INSTRUCTIONS,
    **control_flow.INSTRUCTIONS,
    **conversions.INSTRUCTIONS,
    **integers.INSTRUCTIONS,
    **synchronization.INSTRUCTIONS,
}


def translate_statement(frame: RegisterFrame, statement: ParsedInstruction | ParsedLabel) -> None:
    if isinstance(statement, ParsedLabel):
        frame.code.begin(control_flow.block_of(statement))
        return
    op = Statement(frame, statement)
    handler = floats.INSTRUCTIONS.get(op.opcode) if op.is_on_floats else None
    if not (handler := handler or _INSTRUCTIONS.get(op.opcode)):
        raise UntranslatableError(op.opcode)
    if statement.guard:
        with frame.code.only_if(op.evaluate(statement.guard, PRED)):
            handler(op)
    else:
        handler(op)
    op.check_all_understood()
