"""A snapshot of the function before the rewrite, which edits it in place, with its path conditions."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from regfuse.proof.claims import ArrayClaim, RangeClaims
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import PURE, Opcode, Trait
from regfuse.ssa.values import Argument, Block, Operation, Undefined, Value

# A condition is offered to a proof about any value this few operations below what it compares.
_CONDITION_DEPTH = 3
_MOST_VALUES_IN_A_CONDITION = 96


class Point(NamedTuple):
    """Just before an operation. With a target, on the edge that the block's terminator takes to it."""

    block: Block
    passed: int  # operations of the block
    target: Block | None = None


class PathCondition(NamedTuple):
    """From `start` on: a branch has gone to that block, or an assumption, trap or trusted tag was passed."""

    operation: Operation
    start: Point


@dataclass(frozen=True)
class CellArray:
    """Local storage that nothing reaches but these accesses."""

    storage: Operation
    pitch: int
    count: int
    bits: int
    loads: list[Operation]
    stores: list[Operation]
    presets: dict[Operation, dict[int, int]]  # writes of constants, as the value that each cell gets
    # Writes that between them set every cell, on every path from the start of its life to any load.
    # None, if a load may come after the end of its life, since that gives poison.
    resets: list[Operation]


class OriginalFunction:
    def __init__(self, function: Function, ranges: RangeClaims) -> None:
        self.function, self.ranges = function, ranges
        self.flow = flow = ControlFlow(function)
        self.position = flow.position
        self.blocks = {block: tuple(block.operations) for block in flow.order}
        self._copies = {operation: operation.clone() for operation in self.position}
        self.promoted: dict[Operation, ArrayClaim] = {}  # by storage
        self.arrays: dict[Operation, CellArray] = {}  # as `memory_accesses` finds them
        self.start = Point(flow.entry, 0)

    def __getitem__(self, operation: Operation) -> Operation:
        """The operation as it was. Its operands are the function's own values, not copies."""
        return self._copies[operation]

    def name_of(self, value: Value) -> str:
        return self.function.name_of(value)

    def describe(self, operation: Operation) -> str:
        what = self.name_of(operation) if operation.name else f"a {operation.opcode}"
        return f"{what} at {operation.location}" if operation.location else what

    def phis(self, block: Block) -> list[Operation]:
        return [operation for operation in self.blocks[block] if operation.opcode is Opcode.PHI]

    def before(self, operation: Operation) -> Point:
        return Point(*self.position[operation])

    def edge(self, source: Block, target: Block) -> Point:
        return Point(source, len(self.blocks[source]), target)

    def where_used(self, user: Operation, position: int) -> Point:
        if user.opcode is Opcode.PHI:
            return self.edge(self[user].targets[position], self.position[user][0])
        return self.before(user)

    def after_phis(self, block: Block) -> Point:
        return Point(block, len(self.phis(block)))

    def arrivals(self, phi: Operation) -> Iterator[tuple[int, Block]]:
        """The position of each operand that can arrive, and the block that it comes from."""
        return ((n, source) for n, source in enumerate(self[phi].targets) if source in self.blocks)

    def has_passed(self, earlier: Point, later: Point) -> bool:
        """Whether every path to the later point passes the earlier one."""
        if earlier.block is later.block:
            return earlier.passed <= later.passed
        return self.flow.dominates(earlier.block, later.block)

    def entries(self, block: Block) -> list[Block]:
        """Its predecessors, less those that only come back to it."""
        return [source for source in self.flow.predecessors[block] if not self.flow.dominates(block, source)]

    def latches(self, header: Block) -> list[Block]:
        return [source for source in self.flow.predecessors[header] if self.flow.dominates(header, source)]

    @cached_property
    def users(self) -> dict[Value, list[Operation]]:
        users = defaultdict(list)
        for operation, copy in self._copies.items():
            for operand in dict.fromkeys(copy.operands) if copy.opcode is not Opcode.DEBUG else ():
                users[operand].append(operation)
        return dict(users)

    @cached_property
    def maybe_undefined(self) -> set[Value]:
        """Values made from an undefined one, which may be another at each use."""
        found: set[Value] = {v for v in self.users if isinstance(v, Undefined) and not v.poison}
        pending = list(found)
        while pending:
            for user in self.users.get(pending.pop(), ()):
                is_computed = user.formula or (user.opcode in PURE and user.opcode is not Opcode.FREEZE)
                if is_computed and user not in found:
                    found.add(user)
                    pending.append(user)
        return found

    @cached_property
    def conditions_on(self) -> dict[Value, list[PathCondition]]:
        """The path conditions that may tell something of each value."""
        found = defaultdict(list)
        for condition in self._conditions():
            for value in self._concerned(self[condition.operation].operands[0]):
                found[value].append(condition)
        return dict(found)

    def _conditions(self) -> Iterator[PathCondition]:
        for block, operations in self.blocks.items():
            if len(entries := self.entries(block)) == 1:
                branch = self.blocks[entries[0]][-1]
                if branch.opcode in (Opcode.BRANCH, Opcode.SWITCH):
                    yield PathCondition(branch, Point(block, 0))
            for index, operation in enumerate(operations):
                if operation.opcode in (Opcode.ASSUME, Opcode.TRAP) or Trait.TRUSTED in operation.traits:
                    yield PathCondition(operation, Point(block, index + 1))

    def _concerned(self, tested: Value) -> list[Value]:
        depths = {tested: 0}
        for value in (found := [tested]):
            is_computed = isinstance(value, Operation) and value.opcode in PURE - {Opcode.PHI}
            depth = depths[value] + (value.type.bits > 1)
            if is_computed and depth <= _CONDITION_DEPTH and len(found) < _MOST_VALUES_IN_A_CONDITION:
                assert isinstance(value, Operation)
                for operand in self[value].operands:
                    if isinstance(operand, Operation | Argument) and operand not in depths:
                        depths[operand] = depth
                        found.append(operand)
        return found
