"""Demanded-bits analysis: how many low bits of each integer can affect anything.

Only runs of low bits are tracked. Carries move upward, so a value whose higher bits are wrong stays right in
those low bits through any re-encoding; that would not hold for an arbitrary mask.
"""

from collections import defaultdict

from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import CASTS, PURE, Opcode
from regfuse.ssa.types import all_ones
from regfuse.ssa.values import Constant, Operation, Value

_BITWISE_OR_CARRYING = CASTS | {Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.XOR, Opcode.AND, Opcode.OR}
_COPIES = {Opcode.PHI, Opcode.SELECT, Opcode.FREEZE, Opcode.PIN}


def demanded_bits(function: Function) -> defaultdict[Value, int]:
    """The number of low bits that matter in each integer.

    It ignores claims such as no-wrap: whoever changes a bit that isn't demanded must drop them.
    """
    demanded: defaultdict[Value, int] = defaultdict(int)
    pending = [op for op in function.operations() if op.opcode not in (Opcode.DEBUG, Opcode.TAG)]
    while pending:
        operation = pending.pop()
        for position, operand in enumerate(operation.operands):
            if operand.type.is_integer and not isinstance(operand, Constant):
                needed = min(operand.type.bits, _needed(operation, position, demanded[operation]))
                if needed > demanded[operand]:
                    demanded[operand] = needed
                    if isinstance(operand, Operation) and operand.opcode in PURE:
                        pending.append(operand)
    return demanded


def _needed(operation: Operation, position: int, wanted: int) -> int:
    opcode, everything = operation.opcode, operation.operands[position].type.bits
    if not operation.type.is_integer or (opcode is Opcode.SELECT and position == 0):
        return everything
    other = operation.operands[1 - position] if len(operation.operands) == 2 else None
    if isinstance(other, Constant):
        if opcode in (Opcode.AND, Opcode.OR):
            return ((other.value if opcode is Opcode.AND else ~other.value) & all_ones(wanted)).bit_length()
        if position == 0 and opcode in (Opcode.LSHR, Opcode.ASHR):
            return wanted + other.value
        if position == 0 and opcode is Opcode.SHL and other.value < everything:
            return max(0, wanted - other.value)
    if opcode in _BITWISE_OR_CARRYING or opcode in _COPIES or (opcode is Opcode.SHL and position == 0):
        return wanted
    return everything
