"""Coalesces copies, and addresses that differ by a constant, for the estimate of register pressure.

    p = base + i ; q = base + i + 16    =>    one register, since an access adds the constant for free

An optimizer spells out each such address, and hoists them all. Counting those would make a peak of hundreds.
"""

from collections.abc import Hashable

from regfuse.analysis.memory.addresses import address_of
from regfuse.analysis.registers.liveness import Liveness
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import PURE, Opcode, Trait
from regfuse.ssa.values import Constant, Operation, Symbol, Value, produced_by

_COPIES = (Opcode.OFFSET, Opcode.FREEZE, Opcode.BITCAST, Opcode.PIN)


def coalesce_addresses(liveness: Liveness, flow: ControlFlow) -> None:
    """Hand each such value's uses to the one whose register serves for it."""
    uses, serves = liveness.uses, dict[Operation, Value]()
    latest: dict[Hashable, Operation] = {}
    for operation in filter(uses.get, liveness.point):
        if operation.opcode in _COPIES and len(operation.operands) == 1:
            serves[operation] = operation.operands[0]
        elif operation.opcode is Opcode.OFFSET:
            twin = latest.get(form := _without_constants(operation))
            if twin and flow.precedes(twin, operation):
                serves[operation] = twin
            else:
                latest[form] = operation
    idle = set[Operation]()
    for operation in reversed(liveness.point):
        needed = [use for use in uses.pop(operation, ()) if use.user not in idle]
        if needed:
            uses[serves.get(operation, operation)] += needed
        if operation in serves or (not needed and operation.opcode in PURE - {Opcode.PHI}):
            idle.add(operation)


def _without_constants(pointer: Operation) -> Hashable:
    address = address_of(pointer)
    base = None if isinstance(address.base, Symbol) else address.base
    return base, frozenset((_variable_part(term.value), term.stride) for term in address.terms)


def _variable_part(index: Value) -> Value:
    while step := produced_by(index, Opcode.ZEXT, Opcode.SEXT, Opcode.ADD, Opcode.OR):
        is_sum = step.opcode is not Opcode.OR or Trait.DISJOINT in step.traits
        if not is_sum or not all(isinstance(other, Constant) for other in step.operands[1:]):
            break
        index = step.operands[0]
    return index
