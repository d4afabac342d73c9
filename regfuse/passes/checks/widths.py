"""Tests each trusted width of a function whose tags have just been packed.

    check 8 x ; ... ; store    =>    failed |= x > 255 ; ... ; trap failed ; store

A width is tested on the value as it was before packing masked it. The trap waits until a wrong value could
do harm: a store, call, barrier or return, or a load or branch that depends on a packed value. So a loop that
only loads and computes gets no branch.
"""

from collections import defaultdict
from functools import reduce
from typing import NamedTuple

from regfuse.analysis.manager import Analyses
from regfuse.analysis.ranges.value_ranges import Ranges
from regfuse.analysis.speculation import unsafe_to_speculate
from regfuse.passes.pack.tags import tag_of
from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode, Predicate, Trait
from regfuse.ssa.transforms.constant_folding import fold_values
from regfuse.ssa.transforms.dead_code import remove_dead_values
from regfuse.ssa.transforms.mem2reg import Variable, promote
from regfuse.ssa.types import FLAG, Type, all_ones
from regfuse.ssa.values import Block, Constant, Operation, Undefined, Value, produced_by

_FALSE = Constant(FLAG, 0)


def trusted_widths(function: Function) -> list[Operation]:
    """The CHECK operations whose widths are relied on, and not tested yet."""
    return [op for op in function.operations() if op.opcode is Opcode.CHECK and Trait.TRUSTED in op.traits]


def check_widths(function: Function) -> None:
    """Insert the tests and the traps for all trusted widths."""
    analyses, failed, markers = Analyses(function), Variable("failed"), trusted_widths(function)
    harmful, tests = unsafe_to_speculate(analyses.flow), _Tests(analyses, failed, markers)
    for marker in markers:
        marker.traits &= ~Trait.TRUSTED
    tests.drop_implied(Analyses(function).ranges, harmful)
    _place_traps(analyses.flow, failed, tests.insert(), harmful)
    promote(function, {failed: _FALSE})
    fold_values(function, [op for op in function.operations() if op.type == FLAG])
    traps = (operation for operation in function.operations() if operation.opcode is Opcode.TRAP)
    function.erase([trap for trap in traps if trap.operands == [_FALSE]])
    remove_dead_values(function)


class _Width(NamedTuple):
    """Holds if `value + bias` fits in `bits`."""

    value: Value
    bias: int
    bits: int


class _Tests:
    """Emits the tests. A packed phi is tested on its edges, since the word no longer has its high bits."""

    def __init__(self, analyses: Analyses, failed: Variable, markers: list[Operation]) -> None:
        self._flow, self._ranges, self._real = analyses.flow, analyses.ranges, analyses.liveness.real
        self._failed = failed
        self._phis: dict[frozenset[_Width], Operation] = {}
        self._unfilled: list[tuple[Operation, list[_Width]]] = []
        reached = filter(self._flow.position.__contains__, markers)
        self._widths = {marker: width for marker in reached if (width := self._width(marker))}

    def drop_implied(self, ranges: Ranges, harmful: set[Operation]) -> None:
        """Keep only the last test of a run of increments. These ranges must rely on no width."""
        for block in dict.fromkeys(map(self._flow.block_of, self._widths)):
            tested: dict[Value, int] = {}  # the bits that a later test holds each value to
            for operation in reversed(block.operations):
                if operation in harmful:
                    tested.clear()
                elif (width := self._widths.get(operation)) and not width.bias:
                    if tested.get(width.value, width.bits + 1) <= width.bits:
                        del self._widths[operation]
                    else:
                        tested[width.value] = width.bits
                elif operation in tested and _only_grows(ranges, operation):
                    tested.update(dict.fromkeys(operation.operands, tested[operation]))

    def insert(self) -> set[Block]:
        """Insert the tests. Returns the blocks that have one."""
        widths = self._widths
        blocks = dict.fromkeys(map(self._flow.block_of, widths))
        for block in blocks:
            operations, block.operations = block.operations, []
            together: list[_Width] = []
            for operation in operations:
                if together and operation in self._real:
                    builder = Builder(block.operations, operation.location)
                    flags = builder.load(self._failed, FLAG), self._any_too_wide(builder, together)
                    builder.store(self._failed, builder.any(flags))
                    together = []
                together += filter(None, [widths.get(operation)])
                block.operations.append(operation)
        while self._unfilled:
            self._fill(*self._unfilled.pop())
        return set(blocks)

    def _width(self, marker: Operation) -> _Width | None:
        (value,), tag = marker.operands, tag_of(marker)
        if self._holds(marker, 0, 0, tag.bits):
            return None
        total = produced_by(value, Opcode.ADD)
        if total and total not in self._real and isinstance(bias := total.operands[1], Constant):
            return _Width(total.operands[0], bias.value, tag.bits)
        return _Width(value, 0, tag.bits)

    def _holds(self, user: Operation, position: int, bias: int, bits: int) -> bool:
        """Whether ranges prove a width. They rely only on earlier ones, so the first false one is tested."""
        if isinstance(user.operands[position], Undefined):
            return True
        values = self._ranges.at(user, position)
        low, high = values.signed if bias else values.unsigned
        return not values.is_empty and low + bias >= 0 and high + bias <= all_ones(bits)

    def _any_too_wide(self, builder: Builder, widths: list[_Width]) -> Value:
        packed, plain = (
            defaultdict[Block, list[_Width]](list),
            defaultdict[tuple[Type, int], list[Value]](list),
        )
        for width in dict.fromkeys(widths):
            if (phi := produced_by(width.value, Opcode.PHI)) and phi not in self._real:
                packed[self._flow.block_of(phi)].append(width)
            else:
                plain[width.value.type, width.bits].append(builder.add(width.value, width.bias))
        # Values of one width share a test: together they have a high bit if any of them has.
        tests = [
            builder.compare(Predicate.UGT, reduce(builder.or_, values), all_ones(bits))
            for (_, bits), values in plain.items()
        ]
        return builder.any([*tests, *map(self._flag_phi, packed.values())])

    def _flag_phi(self, widths: list[_Width]) -> Operation:
        if (key := frozenset(widths)) not in self._phis:
            self._phis[key] = Operation(Opcode.PHI, FLAG, name="broken")
            self._unfilled.append((self._phis[key], widths))
        return self._phis[key]

    def _fill(self, flag: Operation, widths: list[_Width]) -> None:
        phis = [phi for width in widths if (phi := produced_by(width.value, Opcode.PHI))]
        block = self._flow.block_of(phis[0])
        for source in self._flow.predecessors[block]:
            arriving = [
                width._replace(value=phi.incoming_value(source))
                for phi, width in zip(phis, widths, strict=True)
                if not self._holds(phi, phi.incoming_index(source), width.bias, width.bits)
            ]
            builder = Builder([], source.terminator.location)
            flag.operands.append(self._any_too_wide(builder, arriving))
            flag.targets.append(source)
            source.operations[-1:-1] = builder.operations
        block.operations.insert(0, flag)


def _place_traps(flow: ControlFlow, failed: Variable, tested: set[Block], harmful: set[Operation]) -> None:
    """Put a trap before each harmful operation that a test may have run ahead of since the last trap."""
    # A loop that would have to trap on each trip is better entered with nothing left to test.
    trapping_loops = {loop for op in harmful for loop in flow.loops_around(flow.block_of(op))}
    harmful = harmful | {
        source.terminator
        for loop in trapping_loops
        for source in flow.predecessors[loop.header]
        if source not in loop
    }

    def is_test(operation: Operation) -> bool:
        return operation.opcode is Opcode.STORE and operation.operands[0] is failed

    def is_pending_after(block: Block) -> bool:
        last = next((op for op in reversed(block.operations) if op in harmful or is_test(op)), None)
        return is_test(last) if last else block in pending

    pending, unvisited = set[Block](), list(tested)  # on entry
    while unvisited:
        if is_pending_after(block := unvisited.pop()):
            unvisited += (after for after in block.successors if after not in pending)
            pending.update(block.successors)
    for block in pending | tested:
        operations, block.operations = block.operations, []
        is_pending = block in pending
        for operation in operations:
            if is_pending and operation in harmful:
                builder = Builder(block.operations, operation.location)
                builder.trap(builder.load(failed, FLAG))
                builder.store(failed, _FALSE)
            is_pending = is_test(operation) or (is_pending and operation not in harmful)
            block.operations.append(operation)


def _only_grows(ranges: Ranges, total: Operation) -> bool:
    """Whether it is a sum that is at least each of its terms."""
    if total.opcode is not Opcode.ADD:
        return False
    return ranges.at(total, 0).umax + ranges.at(total, 1).umax <= all_ones(total.type.bits)
