"""Finds whether a rewrite could make a constant of what an approximation is applied to.

LLVM and ptxas fold `ex2.approx(3.0)` on the host, to other bits than the GPU computes. Pinned PTX hides
such an operand from ptxas, so only LLVM IR has this hazard.
"""

from regfuse.analysis.memory.addresses import address_of
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import TO_FLOAT, Opcode, Trait
from regfuse.ssa.types import TypeKind
from regfuse.ssa.values import Operation, produced_by


def may_fold_approximation(function: Function) -> bool:
    approximations = [op for op in function.operations() if Trait.APPROXIMATE in op.traits]
    if not approximations:
        return False
    users, pending = function.users(), list(function.operations())
    varying = set(pending)
    while pending:
        if (operation := pending.pop()) in varying and _may_become_constant(operation, varying):
            varying.remove(operation)
            pending += users[operation]
    return not varying.issuperset(approximations)


def _may_become_constant(operation: Operation, varying: set[Operation]) -> bool:
    """Ranges can decide any integer, so each conversion of one counts."""
    operands = operation.operands
    if operation.opcode in (Opcode.PHI, Opcode.SELECT):
        return not varying.issuperset(operands[operation.opcode is Opcode.SELECT :])
    pointers = [each for each in operands if each.type.kind is TypeKind.POINTER]
    if pointers and Trait.READS in operation.traits and Trait.APPROXIMATE not in operation.traits:
        return any(produced_by(address_of(each).base, Opcode.LOCAL) for each in pointers)
    return operation.opcode in TO_FLOAT or varying.isdisjoint(operands)
