"""Instruction simplification: folds constants and identities such as `x + 0`, and emits nothing."""

from regfuse.ssa.evaluate import SHIFTS, evaluate
from regfuse.ssa.opcodes import ARITHMETIC, Opcode
from regfuse.ssa.types import all_ones
from regfuse.ssa.values import Constant, Operation, Value

_COMMUTATIVE = frozenset({Opcode.ADD, Opcode.MUL, Opcode.AND, Opcode.OR, Opcode.XOR})
_ZERO_IS_IDENTITY = SHIFTS | {Opcode.ADD, Opcode.SUB, Opcode.OR, Opcode.XOR}


def simplified(operation: Operation) -> Value | None:
    """The constant or operand that the operation always equals, or None."""
    opcode, operands = operation.opcode, operation.operands
    if opcode in ARITHMETIC:
        return _simplified_arithmetic(operation)
    if opcode is Opcode.SELECT:
        if isinstance(operands[0], Constant):
            return operands[1] if operands[0].value else operands[2]
        return operands[1] if operands[1] == operands[2] else None
    return operands[0] if opcode is Opcode.FREEZE and isinstance(operands[0], Constant) else None


def _simplified_arithmetic(operation: Operation) -> Value | None:
    opcode, operands = operation.opcode, operation.operands
    known = [operand.value for operand in operands if isinstance(operand, Constant)]
    if len(known) == len(operands):
        result = evaluate(opcode, operation.detail, known, operands[0].type.bits, operation.type.bits)
        return None if result is None else Constant(operation.type, result)
    if len(operands) != 2:
        return None
    left, right = operands[::-1] if opcode in _COMMUTATIVE and isinstance(operands[0], Constant) else operands
    if not isinstance(right, Constant):
        return None
    if right.value == 0 and opcode in (Opcode.AND, Opcode.MUL):
        return right
    is_identity = (
        (right.value == 0 and opcode in _ZERO_IS_IDENTITY)
        or (right.value == 1 and opcode in (Opcode.MUL, Opcode.UDIV))
        or (right.value == all_ones(right.type.bits) and opcode is Opcode.AND)
    )
    return left if is_identity else None
