"""Natural loops and how they nest (LLVM's LoopInfo). Ask a `ControlFlow` for them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from regfuse.ssa.values import Block, Location
from regfuse.support import limits


@dataclass(eq=False, repr=False)
class Loop:
    """A natural loop. `block in loop` tells whether it contains a block."""

    header: Block
    latches: list[Block]
    blocks: Collection[Block] = ()  # the header first, inner loops included
    parent: "Loop | None" = None
    depth: int = 1

    def __contains__(self, block: Block) -> bool:
        return block in self.blocks

    @cached_property
    def exits(self) -> list[tuple[Block, Block]]:
        """The edges that leave it."""
        return [(block, after) for block in self.blocks for after in block.successors if after not in self]

    @property
    def location(self) -> Location | None:
        """Where the front end says that the loop starts, or else where it branches back."""
        branches = (block.terminator.location for block in (*self.latches, self.header))
        return self.header.marks.location or next((place for place in branches if place and place.line), None)

    def __str__(self) -> str:
        return f"the loop at {self.location or f'%{self.header.name}'}"


@dataclass(frozen=True, slots=True, eq=False)
class _Body(Collection[Block]):
    """A loop's part of a list that all loops share, so that a deep nest holds each block only once."""

    blocks: list[Block]
    place: dict[object, int]
    rank: dict[Block, int]
    start: int
    stop: int

    def __contains__(self, block: object) -> bool:
        return self.start <= self.place.get(block, -1) < self.stop

    def __iter__(self) -> Iterator[Block]:
        return iter(sorted(self.blocks[self.start : self.stop], key=self.rank.__getitem__))

    def __len__(self) -> int:
        return self.stop - self.start


def find_loops(
    rank: dict[Block, int],
    predecessors: Mapping[Block, list[Block]],
    dominates: Callable[[Block, Block], bool],
) -> dict[Block, Loop]:
    """The innermost loop of each block that is in one. Back edges to one header make one loop.

    `rank` numbers the blocks in reverse postorder, and lists them in that order.
    """
    innermost: dict[Block, Loop] = {}
    absorbed: dict[Block, Block] = {}  # leads to the outermost header so far, which stands for its loop
    for header in reversed(rank):
        if latches := [block for block in predecessors[header] if dominates(header, block)]:
            loop, pending = innermost.setdefault(header, Loop(header, latches)), latches.copy()
            while pending:
                if (block := _root(absorbed, pending.pop())) is not header:
                    absorbed[block] = header
                    pending += predecessors[block]
                    if (inner := innermost.setdefault(block, loop)) is not loop:
                        inner.parent = loop
    _lay_out(rank, innermost)
    return innermost


def _lay_out(rank: dict[Block, int], innermost: dict[Block, Loop]) -> None:
    """Give each loop its blocks, its depth and its exits."""
    sizes = Counter(innermost.values())
    for loop in sizes:  # inner ones were found first
        if loop.parent:
            sizes[loop.parent] += sizes[loop]
    blocks, place = list(innermost), dict[object, int]()
    free: Counter[Loop | None] = Counter()
    for block in filter(innermost.__contains__, rank):
        if block is (loop := innermost[block]).header:
            start = free[loop] = free[loop.parent]
            free[loop.parent] += sizes[loop]
            loop.blocks = _Body(blocks, place, rank, start, start + sizes[loop])
            loop.depth, loop.exits = loop.parent.depth + 1 if loop.parent else 1, []
            if loop.depth > limits.LOOP_NESTING:
                raise limits.too_deep("loops are", limits.LOOP_NESTING)
        blocks[free[loop]], place[block] = block, free[loop]
        free[loop] += 1
    for block in filter(innermost.__contains__, rank):
        for after in block.successors:
            left: Loop | None = innermost[block]
            while left and after not in left:
                left.exits.append((block, after))
                left = left.parent


def _root(parents: dict[Block, Block], block: Block) -> Block:
    """The `find` of union-find, with path halving."""
    while block in parents:
        parents[block] = parents.get(parents[block], parents[block])
        block = parents[block]
    return block
