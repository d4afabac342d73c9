"""Makes equal pure operations one, where the first dominates the other."""

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.evaluate import DIVISIONS
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import ARITHMETIC, Opcode, ThreadQuery, Trait
from regfuse.ssa.values import Block, Operation, Value

_SHARED = ARITHMETIC | {Opcode.SELECT}


def eliminate_common_subexpressions(function: Function) -> None:
    available: dict[object, Operation] = {}
    marks: dict[Block, int] = {}  # how many were available on entering each block
    replacements: dict[Value, Value] = {}
    for block, entering in ControlFlow(function).dominator_walk:
        if not entering:
            while len(available) > marks[block]:
                available.popitem()
            continue
        marks[block] = len(available)
        for operation in filter(_can_be_shared, block.operations):
            operands = tuple(replacements.get(operand, operand) for operand in operation.operands)
            key = operation.opcode, operation.type.bits, operation.detail, operation.bounds, operands
            if (first := available.setdefault(key, operation)) is not operation:
                first.traits &= operation.traits | ~Trait.CLAIMS  # it now stands for both
                replacements[operation] = first
    if replacements:
        function.replace_uses(replacements)
        function.erase([value for value in replacements if isinstance(value, Operation)])


def _can_be_shared(operation: Operation) -> bool:
    is_plain = operation.opcode in _SHARED or isinstance(operation.detail, ThreadQuery)
    # A division's only such claim is about its divisor, so equal ones make the same.
    has_own_claims = Trait.FIXED_CLAIMS in operation.traits and operation.opcode not in DIVISIONS
    return is_plain and operation.type.is_integer and not has_own_claims
