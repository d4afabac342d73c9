"""The control-flow graph of a function, with its dominator tree and natural loops.

Every order here is deterministic, and nothing recurses.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property

import networkx as nx

from regfuse.ssa.dominators import immediate_dominators
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop, find_loops
from regfuse.ssa.values import Block, Operation
from regfuse.support.graphs import postorder


class ControlFlow:
    """A snapshot of the reachable blocks: build another after changing any edge."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.entry = function.blocks[0]
        self._successors = {block: block.successors for block in function.blocks}
        # Reverse postorder: a block comes before its successors, back edges aside.
        self.order = postorder(self.entry, self._successors_of)[::-1]
        self.rank = {block: index for index, block in enumerate(self.order)}
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block, after in self._edges():
            self.predecessors[after].append(block)

    def _successors_of(self, block: Block) -> list[Block]:
        return self._successors.setdefault(block, [])  # an edit under way may not have listed it yet

    def _edges(self) -> Iterator[tuple[Block, Block]]:
        successors = self._successors
        return ((block, after) for block in successors if block in self.rank for after in successors[block])

    @cached_property
    def graph(self) -> "nx.DiGraph[Block]":
        graph: nx.DiGraph[Block] = nx.DiGraph()
        graph.add_nodes_from(filter(self.rank.__contains__, self._successors))
        graph.add_edges_from(self._edges())
        return graph

    @cached_property
    def immediate_dominator(self) -> dict[Block, Block]:
        order, rank = self.order, self.rank
        found = immediate_dominators([[rank[source] for source in self.predecessors[b]] for b in order])
        return {block: order[found[rank[block]]] for block in order[1:]}

    @cached_property
    def dominated(self) -> dict[Block, list[Block]]:
        """Each block's children in the dominator tree."""
        children: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block, parent in self.immediate_dominator.items():
            children[parent].append(block)
        return children

    @cached_property
    def dominator_walk(self) -> list[tuple[Block, bool]]:
        """The dominator tree depth first: (block, True) on entering it, (block, False) on leaving."""
        walk, pending = [], [(self.entry, True)]
        while pending:
            block, entering = pending.pop()
            walk.append((block, entering))
            if entering:
                pending.append((block, False))
                pending.extend((child, True) for child in reversed(self.dominated[block]))
        return walk

    @cached_property
    def _walk_time(self) -> dict[tuple[Block, bool], int]:
        return {step: time for time, step in enumerate(self.dominator_walk)}

    def dominates(self, first: Block, second: Block) -> bool:
        time = self._walk_time
        return time[first, True] <= time[second, True] < time[first, False]

    def common_dominator(self, first: Block, second: Block) -> Block:
        """The nearest block that dominates both."""
        while not self.dominates(first, second):
            first = self.immediate_dominator[first]
        return first

    def iterated_frontier(self, blocks: Iterable[Block], below: Block) -> set[Block]:
        """The iterated dominance frontier of these blocks, as far as `below` strictly dominates it."""
        found: set[Block] = set()
        pending = list(blocks)
        while pending:
            for join in self._frontier[pending.pop()]:
                if join not in found and join is not below and self.dominates(below, join):
                    found.add(join)
                    pending.append(join)
        return found

    @cached_property
    def _frontier(self) -> dict[Block, list[Block]]:
        """Dominance frontiers. What a block shares with its loop's header is listed only for the header."""
        found: dict[Block, list[Block]] = {block: [] for block in self.order}
        for join, parent in self.immediate_dominator.items():
            for block in self.predecessors[join]:
                while block is not parent and found[block][-1:] != [join]:
                    loop = self.innermost_loop.get(block)
                    if loop and loop.header is not block and not self.dominates(loop.header, join):
                        block = loop.header
                    else:
                        found[block].append(join)
                        block = self.immediate_dominator[block]
        return found

    @cached_property
    def innermost_loop(self) -> dict[Block, Loop]:
        return find_loops(self.rank, self.predecessors, self.dominates)

    @cached_property
    def loops(self) -> list[Loop]:
        """All natural loops, outer before inner."""
        return list(filter(None, map(self.loop_headed_by, self.order)))

    @cached_property
    def fallback(self) -> Block | None:
        """The first block of a specialized kernel's general body, if that has a loop to tell it by."""
        header = next((loop.header for loop in self.loops if loop.header.marks.is_fallback), None)
        return next(
            (top for top in self.dominated[self.entry] if header and self.dominates(top, header)), None
        )

    def loop_headed_by(self, block: Block) -> Loop | None:
        loop = self.innermost_loop.get(block)
        return loop if loop and loop.header is block else None

    def loops_around(self, block: Block) -> list[Loop]:
        """The loops that contain a block, innermost first."""
        loops, loop = [], self.innermost_loop.get(block)
        while loop:
            loops.append(loop)
            loop = loop.parent
        return loops

    def loops_avoiding(self, blocks: Iterable[Block]) -> list[Loop]:
        """The loops that contain none of these blocks."""
        holding: set[Loop] = set()
        for loop in map(self.innermost_loop.get, blocks):
            while loop and loop not in holding:
                holding.add(loop)
                loop = loop.parent
        return [loop for loop in self.loops if loop not in holding]

    def depth(self, block: Block) -> int:
        loop = self.innermost_loop.get(block)
        return loop.depth if loop else 0

    @cached_property
    def irreducible(self) -> set[Block]:
        """Blocks on a cycle with several entries. They can repeat without any loop making a trip."""
        retreating = (edge for edge in self._edges() if self.rank[edge[1]] <= self.rank[edge[0]])
        if all(self.dominates(after, block) for block, after in retreating):
            return set()
        forward = self.graph.copy()
        forward.remove_edges_from((latch, loop.header) for loop in self.loops for latch in loop.latches)
        cycles = nx.strongly_connected_components(forward)
        blocks = {block for cycle in cycles if len(cycle) > 1 for block in cycle}
        # A loop on such a cycle repeats as a whole, also its blocks that only lead to a back edge.
        return blocks.union(*(loop.blocks for loop in self.loops if loop.header in blocks))

    @cached_property
    def position(self) -> dict[Operation, tuple[Block, int]]:
        """The block and index of each reachable operation, as of the first time that this is read."""
        return {
            operation: (block, index)
            for block in self.order
            for index, operation in enumerate(block.operations)
        }

    def block_of(self, operation: Operation) -> Block:
        return self.position[operation][0]

    def precedes(self, first: Operation, second: Operation) -> bool:
        """Whether every path to `second` runs `first` before it."""
        (block, index), (other_block, other_index) = self.position[first], self.position[second]
        return index < other_index if block is other_block else self.dominates(block, other_block)
