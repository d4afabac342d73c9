"""Follows a float through the choices and moves that hand it on unrounded."""

from collections import defaultdict

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.values import Operation, Value

CHOICES = (Opcode.PHI, Opcode.SELECT)
Hops = dict[Operation, list[Value]]  # other operations that hand a value on, and where they get it


def passes_on(operation: Operation) -> bool:
    return operation.opcode in CHOICES or Trait.RELAYS in operation.traits


def carrying(flow: ControlFlow, trait: Trait, hops: Hops | None = None) -> set[Operation]:
    """The operations with this trait, and the phis, selects, moves and hops that may pass a result on."""
    choosers: defaultdict[Value, list[Operation]] = defaultdict(list)
    moves = {choice: choice.operands for choice in filter(passes_on, flow.position)}
    for choice, operands in (moves | (hops or {})).items():
        for operand in operands:
            choosers[operand].append(choice)
    pending = [operation for operation in flow.position if trait in operation.traits]
    carriers = set(pending)
    while pending:
        fresh = set(choosers[pending.pop()]) - carriers
        carriers |= fresh
        pending += fresh
    return carriers
