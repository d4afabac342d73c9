"""Finds the points that a value is live through, between its definition and a use in another block.

Walking back from each use would cost all values times all blocks. So what lies between a block and its
immediate dominator is found once, and such steps are joined by jump pointers up the dominator tree.
"""

from collections.abc import Iterable, Mapping

from regfuse.analysis.registers.point_set import PointSet
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.values import Block


class LiveThrough:
    def __init__(self, flow: ControlFlow, start: Mapping[Block, int], end: Mapping[Block, int]) -> None:
        self._start, self._end, self._parent = start, end, flow.immediate_dominator
        # Jumps have the lengths of skew binary digits, so any ancestor is a logarithm's worth of them away.
        depth, target = self._depth, self._jump_target = {flow.entry: 0}, {flow.entry: flow.entry}
        for block, parent in self._parent.items():
            near, far = target[parent], target[target[parent]]
            depth[block] = depth[parent] + 1
            target[block] = far if depth[parent] - depth[near] == depth[near] - depth[far] else parent
        self._jumps: dict[Block, PointSet] = {}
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
        """The points on the paths from the block's immediate dominator to it.

        Needs the deeper blocks done. A sibling may still be open, if the two are on one cycle.
        """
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
            if depth[self._jump_target[block]] >= goal:
                points |= self._jump(block)
                block = self._jump_target[block]
            else:
                block = self._step(points, block)
        return None

    def _step(self, points: PointSet, block: Block) -> Block:
        parent = self._parent[block]
        points |= self._between[block]
        points.add(self._start[parent], self._end[parent])
        return parent

    def _jump(self, block: Block) -> PointSet:
        """The points between the block and the target of its jump pointer.

        A long jump is a step and two of half the length, so this recurses only to a logarithm's depth.
        """
        if block not in self._jumps:
            points = self._jumps[block] = PointSet()
            if (parent := self._step(points, block)) is not self._jump_target[block]:
                points |= self._jump(parent)
                points |= self._jump(self._jump_target[parent])
        return self._jumps[block]
