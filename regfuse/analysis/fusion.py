"""Loops in which the number of copies decides whether a float multiply and add become one operation.

A back end chooses that number by the loop's size and counter. So any rewrite there could change a
rounding, unless the loop is marked rolled.
"""

from collections import defaultdict
from collections.abc import Iterator

from regfuse.analysis.addresses import address_of
from regfuse.analysis.carriers import CHOICES, carrying, passes_on
from regfuse.analysis.hops import as_bits, through_own_memory
from regfuse.analysis.regrouping import Regrouping
from regfuse.ssa.flow import ControlFlow, Loop
from regfuse.ssa.opcodes import PURE, Opcode, Trait
from regfuse.ssa.values import Block, Constant, Operation, Unroll, Value


def fusion_sensitive_loops(flow: ControlFlow) -> list[Loop]:
    sensitive = {*fusing_loops(flow), *Regrouping(flow).loops} if flow.loops else set()
    return [loop for loop in flow.loops if loop in sensitive]


def fusing_loops(flow: ControlFlow) -> list[Loop]:
    if not flow.loops or not any(Trait.FUSABLE_PRODUCT in operation.traits for operation in flow.position):
        return []
    accesses = through_own_memory(flow)
    hops = as_bits(flow) | accesses
    carriers = carrying(flow, Trait.FUSABLE_PRODUCT, hops)
    sensitive: set[Loop] = set()
    seen_from: defaultdict[Block, set[Operation]] = defaultdict(set)
    for total, (block, _) in flow.position.items():
        if Trait.FUSABLE_SUM not in total.traits:
            continue
        pending = [value for value in total.operands if isinstance(value, Operation) and value in carriers]
        made = (value for value in pending if not passes_on(value) and value not in hops)
        beside = (value for value in made if flow.block_of(value) is block)
        if any(Trait.FUSES_LATE not in value.traits | total.traits for value in beside):
            continue  # fused already, whatever becomes of the loop
        while pending:
            if (value := pending.pop()) in seen_from[block]:
                continue
            seen_from[block].add(value)
            if value in accesses:
                sensitive.update(_loops_settling(flow, value))
            elif value.opcode in CHOICES:
                sensitive.update(_loops_choosing(flow, value))
            elif passes_on(value) or value in hops:
                sensitive.update(_loops_steering(flow, value))
            else:
                sensitive |= set(flow.loops_around(flow.block_of(value))) ^ set(flow.loops_around(block))
                continue
            sources = hops.get(value, value.operands)
            pending += (source for source in sources if isinstance(source, Operation) and source in carriers)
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


def _loops_steering(flow: ControlFlow, move: Operation) -> Iterator[Loop]:
    """The loops whose unrolling would show which lane or bits this takes."""
    for operand in move.operands:
        yield from loops_deciding(flow, [operand]) if operand.type.is_integer else ()


def _loops_settling(flow: ControlFlow, access: Operation) -> list[Loop]:
    """The loops whose unrolling would show which cell this touches."""
    if access not in flow.position:
        return []
    indices = [term.value for pointer in access.operands for term in address_of(pointer).terms]
    return [*flow.loops_around(flow.block_of(access)), *loops_deciding(flow, indices)]


def _loops_choosing(flow: ControlFlow, choice: Operation) -> list[Loop]:
    """The loops whose unrolling would settle this phi or select."""
    block = flow.block_of(choice)
    if choice.opcode is Opcode.SELECT:
        return loops_deciding(flow, choice.operands[:1])
    if loop := flow.loop_headed_by(block):
        return [loop]
    return loops_deciding(flow, flow.immediate_dominator[block].terminator.operands)
