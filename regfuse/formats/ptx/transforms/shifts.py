"""Models the shifts by a register whose amount is proved to be less than their width.

    opaque "shl.b32" x, (and n, 31)    =>    shl x, (and n, 31)

A larger amount clamps in PTX and is poison in `ssa`, so any other such shift stays opaque.
"""

from regfuse.analysis.manager import Analyses
from regfuse.formats.ptx.payloads import PtxSpelling
from regfuse.formats.ptx.reader.integers import shift_of
from regfuse.ssa.builder import Builder
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import ClampedShift, Opcode, Trait
from regfuse.ssa.values import Leaf, Operation, Pattern


def model_shifts(function: Function) -> None:
    shifts = set(filter(_is_variable_shift, function.operations()))
    if not shifts:
        return
    for shift in shifts:
        assert isinstance(shift.payload, PtxSpelling)
        shift.detail = ClampedShift(shift_of(shift.payload.opcode) or shift.opcode)
    # Where the amount is defined, not where it is used: a pass may repeat the shift somewhere else.
    ranges = Analyses(function).ranges
    shifts = {op for op in shifts if ranges.of(op.operands[1]).umax < op.type.bits}
    for block in function.blocks if shifts else ():
        original, block.operations = block.operations, []
        for operation in original:
            if operation in shifts:
                _model(Builder(block.operations, operation.location), operation)
            block.operations.append(operation)


def _is_variable_shift(operation: Operation) -> bool:
    spelling = operation.payload
    if operation.opcode is not Opcode.OPAQUE or not isinstance(spelling, PtxSpelling):
        return False
    return spelling.template == f"{spelling.opcode} {{0}}, {{1}}, {{2}};" and bool(shift_of(spelling.opcode))


def _model(builder: Builder, shift: Operation) -> None:
    spelling, bits = shift.payload, shift.type.bits
    assert isinstance(spelling, PtxSpelling) and isinstance(shift.detail, ClampedShift)
    opcode = shift.detail.opcode
    read = Leaf(1, 32)
    amount = read if bits == 32 else Pattern(Opcode.ZEXT if bits > 32 else Opcode.TRUNC, bits, None, (read,))
    shift.opcode, shift.detail, shift.traits = opcode, None, Trait.NONE
    shift.operands[1] = builder.resize(shift.operands[1], shift.type)
    shift.payload = spelling._replace(
        pattern=Pattern(opcode, bits, None, (Leaf(0, bits), amount)), results=()
    )
