"""Rematerialization: recomputes cheap values near their uses, instead of holding them in registers.

    a = tid * 4 + 8 ; ... ; use a    =>    ... ; use pin(tid) * 4 + 8

Only arithmetic that can't trap is repeated, and only where the original value was needed, from the
same operands: so it gives the same result, and its poison flags still hold. The roots of each expression
are pinned, or the back end would see that the copies are equal and hoist them again.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from regfuse.analysis.floats.rounding_hazards import blocks_deciding_rounding
from regfuse.analysis.frequency import loop_weight
from regfuse.analysis.manager import Analyses
from regfuse.analysis.poison import possibly_undefined
from regfuse.analysis.registers.point_set import PointSet
from regfuse.analysis.registers.pressure import Pressure, RegisterClass, register_class
from regfuse.passes.result import PassResult
from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.evaluate import DIVISIONS
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import ARITHMETIC, Opcode, ThreadQuery
from regfuse.ssa.transforms.common_subexpressions import eliminate_common_subexpressions
from regfuse.ssa.transforms.dead_code import remove_dead_values, remove_unreachable_blocks
from regfuse.ssa.types import TypeKind, integer
from regfuse.ssa.values import Argument, Block, Operation, Value, produced_by
from regfuse.support.wording import counted

_REPEATABLE = (ARITHMETIC - DIVISIONS) | {Opcode.SELECT, Opcode.OFFSET, Opcode.ADDRESS_CAST}
_PINNABLE = frozenset(map(integer, (16, 32, 64)))
_MOST_OPERATIONS = 14


@dataclass(frozen=True, kw_only=True)
class Rematerialize:
    target: int = 0  # the estimated pressure to get under; 0 frees every register that it can
    window: int = 200  # a copy serves the uses within this many operations
    in_loops: bool = True  # whether copies may run more often than the original did
    shared_size: int = 7  # a value that many need is held, as their root, if it takes more operations

    def run(self, function: Function, machine: Machine) -> PassResult:
        remove_unreachable_blocks(function)
        eliminate_common_subexpressions(function)
        # What instructions encode for free goes to its uses first, so that its base is what counts as held.
        analyses = Analyses(function)
        fixed = blocks_deciding_rounding(analyses)
        if free := {value for value in _free_operations(analyses.flow) if _avoids(analyses, value, fixed)}:
            _Rematerializer(analyses, free, free, window=0).run()
            analyses = Analyses(function)
        sizes = _expression_sizes(analyses, self.shared_size)
        movable = {value: size for value, size in sizes.items() if _avoids(analyses, value, fixed)}
        chosen = self._choose(analyses, movable, machine)
        if not chosen:
            return PassResult(declined=["nothing to recompute: no cheap value is held where pressure peaks"])
        _Rematerializer(analyses, chosen, sizes, self.window, machine.optimizer_undoes_packing).run()
        return PassResult(
            True, [f"recomputed {counted(len(chosen), 'value')} where needed, instead of holding them"]
        )

    def _choose(self, analyses: Analyses, sizes: dict[Operation, int], machine: Machine) -> set[Operation]:
        """Take the cheapest values first, for as long as they are live where pressure is above the target."""
        liveness, flow = analyses.liveness, analyses.flow
        costs: dict[Operation, float] = {}
        for value, size in sizes.items():
            home, born = liveness.birth(value)
            far = {
                (use.block, use.point // self.window)
                for use in liveness.uses[value]
                if use.block is not home or use.point - born > self.window
            }
            if far and (self.in_loops or all(flow.depth(block) <= flow.depth(home) for block, _ in far)):
                runs = sum(loop_weight(flow, block) for block, _ in far)
                costs[value] = size * runs / machine.registers_for(value.type)

        if not costs:
            return set()
        pressure, chosen = Pressure(liveness, analyses.uniformity, machine).total, set[Operation]()
        for value in sorted(costs, key=costs.__getitem__):
            spans = list(liveness.points(value).stretches())
            kind = register_class(value, analyses.uniformity)
            if any((pressure[span] > self.target).any() for span in spans):
                chosen.add(value)
                for span in spans if kind is RegisterClass.PER_LANE else []:
                    pressure[span] -= machine.registers_for(value.type)
        return chosen


def _avoids(analyses: Analyses, value: Operation, blocks: set[Block]) -> bool:
    """Whether the value is neither made nor used in these blocks."""
    users = (use.user for use in analyses.liveness.uses[value])
    return not blocks or blocks.isdisjoint(map(analyses.flow.block_of, (value, *users)))


def _free_operations(flow: ControlFlow) -> set[Operation]:
    """The offsets and casts that an address encodes for free. Long chains are cut: each use copies one."""
    lengths: dict[Operation, int] = {}
    for operation in filter(_is_free, flow.position):
        (source,) = operation.operands
        length = 1 + (lengths.get(source, 0) if isinstance(source, Operation) else 0)
        if length <= _MOST_OPERATIONS:
            lengths[operation] = length
    return set(lengths)


def _is_free(operation: Operation) -> bool:
    if operation.opcode is Opcode.TRUNC:
        return bool(produced_by(operation.operands[0], Opcode.ADDRESS_CAST))
    return operation.opcode in (Opcode.OFFSET, Opcode.ADDRESS_CAST) and len(operation.operands) == 1


def _expression_sizes(analyses: Analyses, shared_size: int) -> dict[Operation, int]:
    """How many operations it takes to recompute each value that can be, from roots that are worth holding."""
    undefined, liveness = possibly_undefined(analyses.function), analyses.liveness
    free = _free_operations(analyses.flow)
    sizes: dict[Operation, int] = {}
    roots: dict[Operation, set[Operation]] = {}
    for operation in analyses.flow.position:
        if (
            operation.opcode not in _REPEATABLE
            or operation.type.kind is TypeKind.OTHER
            or operation in undefined
        ):
            continue
        inputs = [operand for operand in operation.operands if isinstance(operand, Operation)]
        size = (operation not in free) + sum(sizes.get(operand, 0) for operand in inputs)
        if size <= (shared_size if len(liveness.uses[operation]) > 2 else _MOST_OPERATIONS):
            sizes[operation] = size
            roots[operation] = set[Operation]().union(
                *(roots[each] if each in roots else _own_root(analyses, each) for each in inputs)
            )
    held = [
        op for op in sizes if any(use.block is not analyses.flow.block_of(op) for use in liveness.uses[op])
    ]
    # A per-lane root pays for its register only if it stands in for several values.
    dependents = Counter(root for operation in held for root in roots[operation])
    return {op: size for op, size in sizes.items() if all(dependents[root] > 2 for root in roots[op])}


def _own_root(analyses: Analyses, value: Operation) -> set[Operation]:
    """The value, if it takes a per-lane register to keep. Thread ids and uniform values don't."""
    is_free = isinstance(value.detail, ThreadQuery) or value.opcode is Opcode.LOCAL
    return set() if is_free or analyses.uniformity.is_uniform(value) else {value}


class _Rematerializer:
    """Gives each use of a chosen value a copy, made of whichever operands are at hand or can be made too."""

    def __init__(
        self,
        analyses: Analyses,
        chosen: set[Operation],
        repeatable: Collection[Operation],
        window: int,
        pins: bool = False,
    ) -> None:
        self._analyses = analyses
        self._chosen = chosen
        self._window = window
        self._pins = pins
        self._operands = {operation: operation.operands for operation in repeatable}  # as they were
        self._points: dict[Value, PointSet] = {}
        self._recent: dict[Value, tuple[Value, int]] = {}

    def run(self) -> None:
        bodies = {block: self._rewritten(block) for block in self._analyses.flow.order}
        for block, body in bodies.items():
            block.operations = body
        remove_dead_values(self._analyses.function)

    def _rewritten(self, block: Block) -> list[Operation]:
        liveness, body, self._recent = self._analyses.liveness, block.phis, {}
        builder = Builder(body)
        for operation in block.operations[len(body) :]:
            point, builder.location = liveness.point[operation], operation.location
            if operation in liveness.real and any(map(self._is_chosen, operation.operands)):
                operation.operands = [
                    self._value_at(builder, operand, point) for operand in operation.operands
                ]
            if operation.targets:
                for phi in (phi for successor in block.successors for phi in successor.phis):
                    position = phi.incoming_index(block)
                    phi.operands[position] = self._value_at(builder, phi.operands[position], point)
            body.append(operation)
            self._recent[operation] = operation, point
        return body

    def _is_chosen(self, value: Value) -> bool:
        return isinstance(value, Operation) and value in self._chosen

    def _value_at(self, builder: Builder, wanted: Value, point: int) -> Value:
        def is_ready(value: Value) -> bool:
            return value in self._recent and point - self._recent[value][1] <= self._window

        if not self._is_chosen(wanted):
            return wanted
        pending = [wanted]
        while pending:
            value = pending[-1]
            if is_ready(value):
                pending.pop()
            elif isinstance(value, Operation) and value in self._operands and not self._is_live(value, point):
                if waiting := [operand for operand in self._operands[value] if not is_ready(operand)]:
                    pending += waiting
                    continue
                copy = value.clone()
                copy.operands = [self._recent[operand][0] for operand in self._operands[value]]
                builder.operations.append(copy)
                self._recent[value] = copy, point
            else:
                self._recent[value] = self._pinned(builder, value), point
        return self._recent[wanted][0]

    def _pinned(self, builder: Builder, root: Value) -> Value:
        can_pin = isinstance(root, Operation | Argument) and root.type in _PINNABLE
        return builder.pin(root) if self._pins and can_pin else root

    def _is_live(self, value: Operation, point: int) -> bool:
        if value in self._chosen:
            return False
        if value not in self._points:
            self._points[value] = self._analyses.liveness.points(value)
        return point in self._points[value]
