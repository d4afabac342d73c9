"""The code that can run between a block and one that it dominates, which is where a value has to wait.

Walking back from each use would cost all values times all blocks. So what lies between a block and its
immediate dominator is found once, and such steps are joined into leaps up the dominator tree.
"""

from collections.abc import Iterable, Mapping

from regfuse.analysis.registers.point_set import PointSet
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.values import Block


class LiveThrough:
    def __init__(self, flow: ControlFlow, start: Mapping[Block, int], end: Mapping[Block, int]) -> None:
        self._start, self._end, self._parent = start, end, flow.immediate_dominator
        # Leaps have the lengths of skew binary digits, so any ancestor is a logarithm's worth of them away.
        depth, landing = self._depth, self._landing = {flow.entry: 0}, {flow.entry: flow.entry}
        for block, parent in self._parent.items():
            near, far = landing[parent], landing[landing[parent]]
            depth[block] = depth[parent] + 1
            landing[block] = far if depth[parent] - depth[near] == depth[near] - depth[far] else parent
        self._leaps: dict[Block, PointSet] = {}
        self._between: dict[Block, PointSet] = {}
        for block in sorted(self._parent, key=lambda block: -depth[block]):
            self._between[block] = self._find_between(block, flow.predecessors)

    def add(self, points: PointSet, dominator: Block, blocks: Iterable[Block]) -> None:
        """Adds each point from which one of these blocks can be entered without passing the dominator."""
        seen: set[Block] = set()
        for block in blocks:
            if child := self._climb(points, block, dominator, seen):
                points |= self._between[child]

    def _find_between(self, block: Block, predecessors: Mapping[Block, list[Block]]) -> PointSet:
        """Needs the deeper blocks done. A sibling may still be open, if the two are on one cycle."""
        parent, points, seen, pending = self._parent[block], PointSet(), {block}, [block]
        while pending:
            for source in predecessors[pending.pop()]:
                if source is parent:
                    continue
                points.add(self._start[source], self._end[source])
                if (sibling := self._climb(points, source, parent, seen)) in self._between:
                    points |= self._between[sibling]
                elif sibling:
                    pending.append(sibling)
        return points

    def _climb(self, points: PointSet, block: Block, dominator: Block, seen: set[Block]) -> Block | None:
        """Adds what lies back from the block to the dominator's child. Returns that, unless it was seen."""
        depth, goal = self._depth, self._depth[dominator] + 1
        while block not in seen:
            seen.add(block)
            if depth[block] <= goal:
                assert self._parent[block] is dominator, f"{dominator} doesn't dominate a use of its value"
                return block
            if depth[self._landing[block]] >= goal:
                points |= self._leap(block)
                block = self._landing[block]
            else:
                block = self._step(points, block)
        return None

    def _step(self, points: PointSet, block: Block) -> Block:
        parent = self._parent[block]
        points |= self._between[block]
        points.add(self._start[parent], self._end[parent])
        return parent

    def _leap(self, block: Block) -> PointSet:
        """A long one is a step and two of half the length, so this recurses only to a logarithm's depth."""
        if block not in self._leaps:
            points = self._leaps[block] = PointSet()
            if (parent := self._step(points, block)) is not self._landing[block]:
                points |= self._leap(parent)
                points |= self._leap(self._landing[parent])
        return self._leaps[block]
