"""Uniformity analysis: the values that all threads of a block share, and the loops they leave together.

When in doubt, a value is divergent. One that is uniform inside a loop is not uniform after it, if threads can
leave on different trips.
"""

import heapq
from collections import defaultdict
from functools import cached_property

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Trait
from regfuse.ssa.values import Block, Operation, Value

Edge = tuple[Block, Block]


class Uniformity:
    def __init__(self, flow: ControlFlow) -> None:
        self._flow = flow
        self._users = flow.function.users()
        self._divergent: set[Value] = set()
        self._divergent_loops: set[Loop] = set()
        self._joins: set[Block] = set()
        self._pending: list[Value] = [a for a in flow.function.arguments if Trait.DIVERGENT in a.traits]
        self._pending += (op for op in flow.position if Trait.DIVERGENT in op.traits)
        if flow.irreducible:  # the search for joins below needs every cycle to be a loop
            self._pending += (phi for block in flow.order for phi in block.phis)
            self._pending += (op for block in flow.irreducible for op in block.operations)
            for loop in flow.loops:
                self._mark_divergent_exit(loop)
        while self._pending:
            value = self._pending.pop()
            if isinstance(value, Operation) and Trait.UNIFORM in value.traits:
                continue
            if value not in self._divergent:
                self._divergent.add(value)
                self._pending += self._users[value]
                if isinstance(value, Operation) and value in flow.position and not flow.irreducible:
                    block = flow.block_of(value)
                    if value is block.terminator and len(block.successors) > 1:
                        self._split_at(block)

    def is_uniform(self, value: Value, where: Block | None = None) -> bool:
        """Whether all threads have the same value, at its definition or as seen from another block."""
        if where and isinstance(value, Operation):
            left = (loop for loop in self._flow.loops_around(self._flow.block_of(value)) if where not in loop)
            if not self._divergent_loops.isdisjoint(left):
                return False
        return value not in self._divergent

    def has_uniform_trips(self, loop: Loop) -> bool:
        return loop not in self._divergent_loops

    def _split_at(self, block: Block) -> None:
        """Propagates the divergence of a branch to the joins after it, and to the loops that it leaves."""
        paths, loop = [(block, after) for after in block.successors], self._flow.innermost_loop.get(block)
        while self._follow(paths, loop) and loop and loop not in self._divergent_loops:
            self._mark_divergent_exit(loop)
            paths, loop = loop.exits, loop.parent

    def _follow(self, paths: list[Edge], loop: Loop | None) -> bool:
        """Mark the phis where paths meet. Returns whether one leaves the loop before all have met."""
        flow = self._flow
        came_by: dict[Block, object] = {}
        frontier: list[int] = []
        went_round: set[object] = set()
        left = False
        arrivals: list[tuple[Block | None, object]] = [(path[1], path) for path in paths]
        while True:
            for target, path in arrivals:
                if target is None or (loop and target not in loop):
                    left = True
                elif loop and target is loop.header:
                    went_round.add(path)
                elif target not in came_by:
                    came_by[target] = path
                    heapq.heappush(frontier, flow.rank[target])
                elif came_by[target] != path:
                    came_by[target] = target
                    self._mark_choices(target)
            if not frontier or (len(frontier) == 1 and not left and not went_round):
                break
            block = flow.order[heapq.heappop(frontier)]
            arrivals = [(target, came_by[block]) for target in self._onward[block]]
        if loop and len(went_round) > 1:
            self._mark_choices(loop.header)
        return left

    @cached_property
    def _onward(self) -> dict[Block, set[Block | None]]:
        """Where a path that enters a block leaves all that the block dominates, in which it meets no other.

        None is for anywhere outside the loop around the block. A header stands for its whole loop.
        """
        flow, onward = self._flow, dict[Block, set[Block | None]]()
        for block in reversed(flow.order):
            inner = flow.loop_headed_by(block)
            loop = inner.parent if inner else flow.innermost_loop.get(block)
            pending: list[Block | None] = (
                [after for _, after in inner.exits] if inner else [*block.successors]
            )
            onward[block], passed = set(), set[Block]()
            while pending:
                if (target := pending.pop()) is None or (loop and target not in loop):
                    onward[block].add(None)
                elif not flow.dominates(block, target):
                    onward[block].add(target)
                elif target not in passed:
                    passed.add(target)
                    pending += onward[target]
        return onward

    def _mark_choices(self, join: Block) -> None:
        if join not in self._joins:
            self._joins.add(join)
            self._pending += (phi for phi in join.phis if len(set(phi.operands)) > 1)

    def _mark_divergent_exit(self, loop: Loop) -> None:
        self._divergent_loops.add(loop)
        self._pending += self._users_after[loop]

    @cached_property
    def _users_after(self) -> defaultdict[Loop, list[Operation]]:
        """The operations outside each loop that need a value from inside it."""
        flow, found = self._flow, defaultdict[Loop, list[Operation]](list)
        for block, innermost in flow.innermost_loop.items():
            users = (user for operation in block.operations for user in self._users[operation])
            for user in filter(flow.position.__contains__, users):
                loop: Loop | None = innermost
                while loop and flow.block_of(user) not in loop:
                    found[loop].append(user)
                    loop = loop.parent
        return found
