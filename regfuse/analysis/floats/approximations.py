"""Finds whether a rewrite could make a constant of what an approximation is applied to.

LLVM and ptxas fold `ex2.approx(3.0)` on the host, to other bits than the GPU computes. Pinned PTX hides
such an operand from ptxas, so only LLVM IR has this hazard.
"""

from collections.abc import Callable

from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.addresses import address_of
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import TO_FLOAT, Opcode, Trait
from regfuse.ssa.types import TypeKind
from regfuse.ssa.values import Operation, Value, produced_by


def may_fold_approximation(function: Function) -> bool:
    """After any rewrite. Ranges may come to decide any integer, so each conversion of one counts."""
    return _has_approximation(function) and _foldable(function, lambda op: op.opcode in TO_FLOAT, set()) > 0


def facts_fold_approximation(plain: Function, with_facts: Function) -> bool:
    """Whether a back end could fold more of them once it is told these facts, such as a block size."""
    return _has_approximation(plain) and _foldable_by_ranges(with_facts) > _foldable_by_ranges(plain)


def _has_approximation(function: Function) -> bool:
    return any(Trait.APPROXIMATE in operation.traits for operation in function.operations())


def _foldable_by_ranges(function: Function) -> int:
    analyses = Analyses(function)
    inputs = {*function.arguments, *(op for op in function.operations() if not op.operands)}
    integers = (operation for operation in analyses.flow.position if operation.type.is_integer)
    decided = {each for each in integers if analyses.ranges.of(each).only_value is not None}
    return _foldable(function, decided.__contains__, inputs - decided)


def _foldable(function: Function, is_decided: Callable[[Operation], bool], unknown: set[Value]) -> int:
    """How many approximations may get constants alone. The `unknown` values never become one."""
    users, pending = function.users(), list(function.operations())
    varying = {*pending, *unknown}
    while pending:
        operation = pending.pop()
        is_open = operation in varying and operation not in unknown
        if is_open and (is_decided(operation) or _may_become_constant(operation, varying)):
            varying.remove(operation)
            pending += users[operation]
    return sum(Trait.APPROXIMATE in op.traits and op not in varying for op in function.operations())


def _may_become_constant(operation: Operation, varying: set[Value]) -> bool:
    operands = operation.operands
    if operation.opcode in (Opcode.PHI, Opcode.SELECT):
        return not varying.issuperset(operands[operation.opcode is Opcode.SELECT :])
    pointers = [each for each in operands if each.type.kind is TypeKind.POINTER]
    if pointers and Trait.READS in operation.traits and Trait.APPROXIMATE not in operation.traits:
        return any(produced_by(address_of(each).base, Opcode.LOCAL) for each in pointers)
    return varying.isdisjoint(operands)
