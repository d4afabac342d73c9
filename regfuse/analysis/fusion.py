"""Loops in which the number of copies decides whether a float multiply and add become one operation.

A back end chooses that number by the loop's size and counter. So any rewrite there could change a
rounding, unless the loop is marked rolled.
"""

from regfuse.analysis.carriers import CHOICES, carrying, passes_on
from regfuse.analysis.regrouping import Regrouping
from regfuse.ssa.flow import ControlFlow, Loop
from regfuse.ssa.opcodes import PURE, Opcode, Trait
from regfuse.ssa.values import Constant, Operation, Unroll, Value


def fusion_sensitive_loops(flow: ControlFlow) -> list[Loop]:
    sensitive = {*fusing_loops(flow), *Regrouping(flow).loops} if flow.loops else set()
    return [loop for loop in flow.loops if loop in sensitive]


def fusing_loops(flow: ControlFlow) -> list[Loop]:
    carriers = carrying(flow, Trait.FUSABLE_PRODUCT) if flow.loops else set()
    if not carriers:
        return []
    sensitive: set[Loop] = set()
    for total, (block, _) in flow.position.items():
        if Trait.FUSABLE_SUM not in total.traits:
            continue
        pending = [value for value in total.operands if isinstance(value, Operation) and value in carriers]
        beside = (value for value in pending if not passes_on(value) and flow.block_of(value) is block)
        if any(Trait.FUSES_LATE not in value.traits | total.traits for value in beside):
            continue  # fused already, whatever becomes of the loop
        seen = set(pending)
        while pending:
            value = pending.pop()
            if passes_on(value):
                sensitive.update(_loops_choosing(flow, value) if value.opcode in CHOICES else ())
                fresh = {op for op in value.operands if isinstance(op, Operation) and op in carriers} - seen
                seen |= fresh
                pending += fresh
            else:
                sensitive |= set(flow.loops_around(flow.block_of(value))) ^ set(flow.loops_around(block))
    return [
        loop for loop in flow.loops if loop in sensitive and loop.header.marks.policy is not Unroll.ROLLED
    ]


def loops_deciding(flow: ControlFlow, values: list[Value]) -> list[Loop]:
    """The loops whose counters these are computed from; none if anything else goes into them."""
    loops, seen, pending = [], set[Value](), values.copy()
    while pending:
        value = pending.pop()
        if value in seen or isinstance(value, Constant):
            continue
        if not isinstance(value, Operation) or value.opcode not in PURE or value not in flow.position:
            return []
        seen.add(value)
        pending += value.operands
        if value.opcode is Opcode.PHI and (loop := flow.loop_headed_by(flow.block_of(value))):
            loops.append(loop)
    return loops


def _loops_choosing(flow: ControlFlow, choice: Operation) -> list[Loop]:
    """The loops whose unrolling would settle this phi or select."""
    block = flow.block_of(choice)
    if choice.opcode is Opcode.SELECT:
        return loops_deciding(flow, choice.operands[:1])
    if loop := flow.loop_headed_by(block):
        return [loop]
    return loops_deciding(flow, flow.immediate_dominator[block].terminator.operands)
