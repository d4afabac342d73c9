"""Finds the loops whose full unrolling would turn a value into a constant."""

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import PURE, Opcode
from regfuse.ssa.values import Constant, Operation, Value


def loops_deciding(flow: ControlFlow, values: list[Value]) -> list[Loop]:
    """The loops whose counters these are computed from; none if anything else goes into them."""
    return _loops_behind(flow, values, PURE) or []


def loops_indexing(flow: ControlFlow, pointer: Value) -> list[Loop] | None:
    """The loops whose counters give a local pointer's offset. None if anything else goes into it."""
    return _loops_behind(flow, [pointer], PURE | {Opcode.LOCAL})


def _loops_behind(flow: ControlFlow, values: list[Value], allowed: frozenset[Opcode]) -> list[Loop] | None:
    loops, seen, pending = [], set[Value](), values.copy()
    while pending:
        value = pending.pop()
        if value in seen or isinstance(value, Constant):
            continue
        if not isinstance(value, Operation) or value.opcode not in allowed or value not in flow.position:
            return None
        seen.add(value)
        pending += value.operands
        if value.opcode is Opcode.PHI and (loop := flow.loop_headed_by(flow.block_of(value))):
            loops.append(loop)
    return loops
