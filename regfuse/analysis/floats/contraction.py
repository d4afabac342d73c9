"""Loops in which the number of copies decides whether a float multiply and add become one operation.

A back end chooses that number by the loop's size and counter. So any rewrite there could change a
rounding, unless the loop is marked rolled.
"""

from collections import defaultdict
from collections.abc import Iterator

from regfuse.analysis.carriers import CHOICES, carrying, passes_on
from regfuse.analysis.hops import as_bits, through_own_memory
from regfuse.analysis.memory.addresses import address_of
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import PURE, LaneAccess, Opcode, Trait
from regfuse.ssa.values import Block, Constant, Operation, Unroll, Value


class FloatContraction:
    def __init__(self, flow: ControlFlow) -> None:
        self.loops: set[Loop] = set()
        # ptxas makes registers of an array only if it sees that no index into another can stray there. So
        # where a product crosses one array, every index into the stack frame decides whether it fuses.
        self.depends_on_frame = False
        if not any(Trait.FUSABLE_PRODUCT in operation.traits for operation in flow.position):
            return
        self._flow, self._memory = flow, through_own_memory(flow)
        self._hops = as_bits(flow) | self._memory
        self._carriers = carrying(flow, Trait.FUSABLE_PRODUCT, self._hops)
        self._seen: defaultdict[Block, set[Operation]] = defaultdict(set)  # from the sums of each block
        for operation in flow.position:
            if Trait.FUSABLE_SUM in operation.traits and not self._is_fused_already(operation):
                self._trace(operation)
        self.depends_on_frame = any(not seen.isdisjoint(self._memory) for seen in self._seen.values())
        for operation in flow.position if self.depends_on_frame else ():
            if operation in self._memory or isinstance(operation.detail, LaneAccess):
                self.loops.update(_loops_settling(flow, operation))
        self.loops = {loop for loop in self.loops if loop.header.marks.policy is not Unroll.ROLLED}

    def _carried(self, values: list[Value]) -> list[Operation]:
        return [value for value in values if isinstance(value, Operation) and value in self._carriers]

    def _is_moved(self, value: Operation) -> bool:
        return passes_on(value) or value in self._hops

    def _is_fused_already(self, total: Operation) -> bool:
        """By LLVM, whatever becomes of the loop."""
        return any(
            self._flow.block_of(value) is self._flow.block_of(total)
            and Trait.FUSES_LATE not in value.traits | total.traits
            for value in self._carried(total.operands)
            if not self._is_moved(value)
        )

    def _trace(self, total: Operation) -> None:
        """Back from a sum to each product that may reach it."""
        flow, pending = self._flow, self._carried(total.operands)
        block = flow.block_of(total)
        while pending:
            if (value := pending.pop()) in self._seen[block]:
                continue
            self._seen[block].add(value)
            if not self._is_moved(value):
                self.loops |= set(flow.loops_around(flow.block_of(value))) ^ set(flow.loops_around(block))
                continue
            if value.opcode in CHOICES:
                self.loops.update(_loops_choosing(flow, value))
            elif value not in self._memory:
                self.loops.update(_loops_steering(flow, value))
            pending += self._carried(self._hops.get(value, value.operands))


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
