"""Liveness analysis: where each value is live, over points that number the operations of a function.

Point n is just before operation n. A phi's operand is used at the end of the block that it comes from. Uses
that never reach machine code (debug records, assumptions, tags) keep nothing alive.
"""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from regfuse.analysis.registers.live_through import LiveThrough
from regfuse.analysis.registers.point_set import PointSet
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import PURE, Opcode
from regfuse.ssa.values import Argument, Block, Operation, Value
from regfuse.support.graphs import reachable

NO_CODE = frozenset(
    {Opcode.DEBUG, Opcode.ASSUME, Opcode.TAG, Opcode.CHECK, Opcode.LIFETIME, Opcode.KEEP_ROLLED}
)


@dataclass(slots=True, eq=False)
class Use:
    """One operand that keeps a value live."""

    user: Operation
    position: int
    block: Block  # where the value is needed
    point: int


class Liveness:
    def __init__(self, flow: ControlFlow) -> None:
        self._flow = flow
        self.real = _real_operations(flow)
        self.point: dict[Operation, int] = {}
        self.start: dict[Block, int] = {}
        self.size = 0
        for block in flow.order:
            self.start[block] = self.size
            for operation in block.operations:
                self.point[operation] = self.size
                self.size += operation in self.real and operation.opcode is not Opcode.PHI
        self._end = {block: self.point[block.terminator] for block in flow.order}
        self._starts = list(self.start.values())
        self.uses: defaultdict[Value, list[Use]] = defaultdict(list)
        for block in flow.order:
            for user in filter(self.real.__contains__, block.operations):
                is_phi, point = user.opcode is Opcode.PHI, self.point[user]
                for position, operand in enumerate(user.operands):
                    if not isinstance(operand, (Operation, Argument)):
                        continue
                    if not is_phi:
                        self.uses[operand].append(Use(user, position, block, point))
                    elif (source := user.targets[position]) in self._end:
                        self.uses[operand].append(Use(user, position, source, self._end[source]))

    def end(self, block: Block) -> int:
        return self._end[block]

    def birth(self, value: Value) -> tuple[Block, int]:
        """The block that defines the value, and the first point at which it is live."""
        if not isinstance(value, Operation):
            return self._flow.entry, 0
        return self._flow.block_of(value), self.point[value] + (value.opcode is not Opcode.PHI)

    def points(self, value: Value) -> PointSet:
        """Where the value is live. The set is the caller's own."""
        home, born = self.birth(value)
        points, last = PointSet(), dict[Block, int]()
        for use in self.uses[value]:
            if use.point > last.get(use.block, -1):
                last[use.block] = use.point
        if elsewhere := [block for block in last if block is not home]:
            last[home] = self._end[home]
            self._live_through.add(points, home, elsewhere)
        for block, point in last.items():
            points.add(born if block is home else self.start[block], point)
        return points

    def spans(self, value: Value) -> list[tuple[int, int]]:
        """Where the value is live, as the first and last point in each block."""
        starts, spans = self._starts, list[tuple[int, int]]()
        for stretch in self.points(value).stretches():
            inner = starts[bisect_right(starts, stretch.start) : bisect_right(starts, stretch.stop - 1)]
            spans += ((first, stop - 1) for first, stop in pairwise([stretch.start, *inner, stretch.stop]))
        return spans

    @cached_property
    def _live_through(self) -> LiveThrough:
        return LiveThrough(self._flow, self.start, self._end)


def _real_operations(flow: ControlFlow) -> set[Operation]:
    """Those that reach machine code: each with an effect, and what it needs."""
    roots = (op for op in flow.position if op.opcode not in PURE and op.opcode not in NO_CODE)
    return reachable(roots, lambda user: (each for each in user.operands if isinstance(each, Operation)))
