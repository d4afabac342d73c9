"""Marks each `ld.param` of a kernel with the parameter and the bytes that it reads, if constant."""

import re

from regfuse.formats.ptx.effects import access_of
from regfuse.formats.ptx.payloads import PtxSpelling
from regfuse.formats.ptx.syntax import NAME, integer_literal
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import ArgumentField, Opcode
from regfuse.ssa.values import Constant, Operation, Symbol, produced_by

_NAMED = re.compile(rf"\[\s*({NAME})\s*(?:\+([^\]]*))?\]")


def mark_fields(function: Function) -> None:
    positions = {argument.name: position for position, argument in enumerate(function.arguments)}
    for operation in function.operations() if function.is_kernel else ():
        spelling = operation.payload
        if (
            not isinstance(spelling, PtxSpelling)
            or not spelling.opcode.startswith("ld.param")
            or spelling.tied
        ):
            continue
        access, (name, offset) = access_of(spelling.opcode), _address(operation, spelling)
        # A `_` in a vector leaves an element out, and the results then don't count them.
        if access and access.elements == len(spelling.results) and name in positions and offset is not None:
            operation.detail = ArgumentField(positions[name], offset, access.bits, access.is_signed)


def _address(load: Operation, spelling: PtxSpelling) -> tuple[object, int | None]:
    if not spelling.addresses:
        named = _NAMED.search(spelling.template)
        return (named[1], integer_literal((named[2] or "0").strip())) if named else (None, None)
    base, offset = load.operands[0], 0
    while (step := produced_by(base, Opcode.ADD)) and isinstance(step.operands[1], Constant):
        base, offset = step.operands[0], offset + step.operands[1].signed
    return base.payload if isinstance(base, Symbol) else None, offset
