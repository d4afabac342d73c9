"""Models the shifts and divisions whose results SPIR-V leaves undefined, and that shaders use all the same.

    shl x, n    =>    freeze (shl x, n)

SPIR-V calls a shift by the width or more poison, but hardware gives some value, and shaders rely on it. So a
shift is frozen, unless the arithmetic that leads to its amount keeps that in range everywhere.
Likewise GLSL lets a shader divide by zero and ignore the result, which then lies outside its range.
"""

from regfuse.analysis.ranges.declared import declared_range
from regfuse.analysis.ranges.domain import Range
from regfuse.analysis.ranges.transfer import transfer
from regfuse.ssa.evaluate import DIVISIONS, SHIFTS
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import ARITHMETIC, Opcode, Trait
from regfuse.ssa.types import all_ones
from regfuse.ssa.values import Constant, Operation, Value


def freeze_overshifts(function: Function) -> None:
    known: dict[Value, Range] = {}
    frozen: dict[Value, Operation] = {
        shift: Operation(Opcode.FREEZE, shift.type, name=shift.name, location=shift.location)
        for shift in function.operations()
        if shift.opcode in SHIFTS and _range(shift.operands[1], function, known).umax >= shift.type.bits
    }
    function.replace_uses(frozen)
    for shift, freeze in frozen.items():
        freeze.operands.append(shift)
        if shift in function.source_names:
            function.source_names[freeze] = function.source_names.pop(shift)
    for block in function.blocks:
        block.operations = [step for op in block.operations for step in (op, frozen.get(op)) if step]


def mark_failing_divisions(function: Function) -> None:
    """Marks each division that may fail as giving poison.

    As poison, such a result keeps its range, and still can't spill into a neighbouring field.
    """
    known: dict[Value, Range] = {}
    for division in (op for op in function.operations() if op.opcode in DIVISIONS):
        operands = [_range(operand, function, known) for operand in division.operands]
        if _may_fail(division.opcode, operands):
            division.traits |= Trait.FIXED_CLAIMS


def _may_fail(opcode: Opcode, operands: list[Range]) -> bool:
    first, last = operands[0], operands[-1]
    if opcode in SHIFTS:
        return last.umax >= first.bits
    if opcode is Opcode.SREM and min(first.smin, last.smin) < 0:
        return True  # Vulkan leaves this open, and NVIDIA's driver takes the operands as unsigned
    overflows = opcode is Opcode.SDIV and last.umax == all_ones(last.bits)
    return opcode in DIVISIONS and (last.umin == 0 or overflows)


def _range(wanted: Value, function: Function, known: dict[Value, Range]) -> Range:
    """Going by no branch, no phi and no claim, so that it holds wherever a pass moves the shift."""
    pending = [wanted]
    while pending:
        value = pending[-1]
        bits = value.type.bits
        if isinstance(value, Constant):
            known[value] = Range.covering(bits, [value.value])
        elif not isinstance(value, Operation):
            known[value] = Range.full(bits)
        elif value.opcode not in ARITHMETIC:
            known[value] = declared_range(value, function.launch)
        elif waiting := [operand for operand in value.operands if operand not in known]:
            pending += waiting
            continue
        else:
            operands = [known[operand] for operand in value.operands]
            found = transfer(value.opcode, value.detail, Trait.NONE, bits, *operands)
            known[value] = Range.full(bits) if _may_fail(value.opcode, operands) or found.is_empty else found
        pending.pop()
    return known[wanted]
