"""Classifies the values that are live at one point by what they are for, and names them.

    accumulators, counters, loop-carried values    carried by a loop: sums, constant steps, anything else
    hoisted values, hoisted addresses              computed before the loop, and used inside it
    kept for later                                 live through the loop, and used only after it
    addresses, loaded values, flags, temporaries   made and used nearby
    arrays, local variables                        what the back end keeps out of local memory

A name comes from debug information, else from the assignment at the value's line and column.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain, islice

import networkx as nx

from regfuse.analysis.manager import Analyses
from regfuse.analysis.ranges.domain import Range
from regfuse.explanation.findings.pressure import PressureEstimate
from regfuse.explanation.model import LiveValues, SourceLine
from regfuse.explanation.source import source_text
from regfuse.explanation.source.source_map import SourceMap
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import ARITHMETIC, CASTS, POINTER_ARITHMETIC, TO_FLOAT, LaneAccess, Opcode, Trait
from regfuse.ssa.source_names import kind_of_local, source_name
from regfuse.ssa.types import FLAG, TypeKind
from regfuse.ssa.values import Argument, Block, Operation, Value, produced_by
from regfuse.support.wording import listed

_MOVES = {Opcode.PHI, Opcode.SELECT, Opcode.FREEZE, *CASTS}
_SAME_NUMBER = {Opcode.FREEZE, Opcode.BITCAST, *CASTS, *TO_FLOAT}
_SUMS = {Opcode.ADD, Opcode.SUB, Opcode.OR}
_WIDEST_RANGE_TO_TELL = 1 << 24
_STEPS_TO_A_NAME = 3


def small_range(ranges: Iterable[Range]) -> tuple[int, int] | None:
    """The hull of the ranges, unless that says little more than the type does."""
    ranges = [each for each in ranges if not each.is_empty]
    if not ranges or any(each == Range.full(each.bits) for each in ranges):
        return None
    low, high = min(each.tightest[0] for each in ranges), max(each.tightest[1] for each in ranges)
    return (low, high) if high - low < _WIDEST_RANGE_TO_TELL else None


class LiveValueClassifier:
    """Groups live values by their kind, and then by their variable or their line."""

    def __init__(
        self,
        analyses: Analyses,
        estimate: PressureEstimate,
        source_map: SourceMap,
        names: Mapping[Value, str],
    ) -> None:
        self._analyses, self._estimate, self._source_map, self._names = analyses, estimate, source_map, names
        self._uses = analyses.liveness.uses

    def at(self, point: int, block: Block) -> tuple[LiveValues, ...]:
        """The groups that are live at a point. The kinds with most registers come first."""
        loop = self._analyses.flow.innermost_loop.get(block)
        groups: defaultdict[tuple[str, str | None, SourceLine | None], list[Value]] = defaultdict(list)
        for value in filter(self._estimate.registers.get, self._estimate.live_at(point)):
            name = self.name(value)
            place = None if name else self._defined_at(value) or self._used_at(value, point)
            groups[self._kind(value, loop), name, place].append(value)
        live = [self._described(kind, name, values, point) for (kind, name, _), values in groups.items()]
        totals = Counter[str]()
        for each in live:
            totals[each.kind] += each.registers
        return tuple(sorted(live, key=lambda each: (-totals[each.kind], each.kind, -each.registers)))

    def _described(self, kind: str, name: str | None, values: list[Value], point: int) -> LiveValues:
        are_integers = all(value.type.is_integer and value.type != FLAG for value in values)
        defined_at, used_at = self._defined_at(values[0]), self._used_at(values[0], point)
        if not (name or defined_at or used_at):
            names = (source_name(self._analyses.function, value) for value in values)
            name = listed(filter(None, names), most=4) or None
        return LiveValues(
            kind=kind,
            name=name,
            count=len(values),
            registers=sum(self._estimate.registers[value] for value in values),
            range=small_range(map(self._analyses.ranges.of, values)) if are_integers else None,
            defined_at=defined_at,
            used_at=used_at,
        )

    def _kind(self, value: Value, loop: Loop | None) -> str:
        users = [use.user for use in self._uses.get(value, ())]
        if storage := produced_by(value, Opcode.LOCAL):
            return f"{kind_of_local([storage])}s"
        if any(isinstance(user.detail, LaneAccess) for user in users):
            return "arrays"
        if value.type == FLAG:
            return "flags"
        is_address = value.type.kind is TypeKind.POINTER or value in self._indices
        if cycle := self._cycles.get(value):
            return "addresses" if value.type.kind is TypeKind.POINTER else self._carried_kind(cycle)
        if loop and self._analyses.liveness.birth(value)[0] not in loop:
            if not any(use.block in loop for use in self._estimate.liveness.uses[value]):
                return "kept for later"
            return "hoisted addresses" if is_address else "hoisted values"
        if is_address:
            return "addresses"
        if all(Trait.FUSABLE_SUM in getattr(each, "traits", Trait.NONE) for each in (value, *users)):
            return "accumulators"  # of a loop that is unrolled away
        return "loaded values" if _is_loaded(value) else "temporaries"

    def _carried_kind(self, cycle: list[Operation]) -> str:
        steps = [operation for operation in cycle if operation.opcode not in _MOVES]
        if not all(step.opcode in _SUMS or step.opcode not in ARITHMETIC for step in steps) or not steps:
            return "loop-carried values"
        flow, members = self._analyses.flow, set[Value](cycle)
        loops = {flow.innermost_loop.get(flow.block_of(step)) for step in steps}
        addends = (operand for step in steps for operand in step.operands if operand not in members)
        blocks = (flow.block_of(addend) for addend in addends if isinstance(addend, Operation))
        varies = any(flow.innermost_loop.get(block) in loops for block in blocks)
        return "counters" if all(step.opcode in _SUMS for step in steps) and not varies else "accumulators"

    @cached_property
    def _cycles(self) -> dict[Value, list[Operation]]:
        """For each value that a loop carries, the operations that carry it, in the order of the code."""
        graph: nx.DiGraph[Operation] = nx.DiGraph(
            (value, use.user)
            for value, uses in self._uses.items()
            if isinstance(value, Operation)
            for use in uses
        )
        # Values that feed each other, as the sums of one matrix instruction do, still have their own phis.
        order = {operation: number for number, operation in enumerate(self._analyses.liveness.point)}
        cycles = (
            sorted(c, key=order.__getitem__) for c in nx.strongly_connected_components(graph) if len(c) > 1
        )
        return {member: cycle for cycle in cycles for member in cycle if self._is_carrier(member)}

    def _is_carrier(self, member: Operation) -> bool:
        """Not every value on a cycle: an address that a carried value leads to is still an address."""
        if member.opcode is Opcode.PHI or any(use.user.opcode is Opcode.PHI for use in self._uses[member]):
            return True
        return (member.type.kind is TypeKind.OTHER and not _is_loaded(member)) or member.opcode in _SUMS

    @cached_property
    def _indices(self) -> set[Value]:
        """Integers that go into an address."""
        found: set[Value] = set()
        pending = [op for op in self._analyses.liveness.point if op.opcode in POINTER_ARITHMETIC]
        while pending:
            for operand in pending.pop().operands:
                if operand.type.is_integer and operand not in found and not _is_loaded(operand):
                    found.add(operand)
                    pending += filter(None, [produced_by(operand, *ARITHMETIC, *_MOVES)])
        return found

    def _relatives(self, value: Value) -> list[Value]:
        """The value, and others that hold the same variable: what it is cast from, or merged with."""
        relatives, fresh = [value], [value]
        for _ in range(_STEPS_TO_A_NAME):
            sources = (produced_by(each, Opcode.PHI, *_SAME_NUMBER) for each in fresh)
            merges = (use.user for each in fresh for use in self._uses.get(each, ()))
            nearby = [v for source in filter(None, sources) for v in source.operands]
            nearby += (user for user in merges if user.opcode is Opcode.PHI)
            fresh = [
                v for v in dict.fromkeys(nearby) if isinstance(v, Operation | Argument) and v not in relatives
            ]
            relatives += fresh
        return relatives

    def _origins(self, value: Value) -> list[Operation]:
        """The nearest operations that have a line. For a carried value, those that change it."""
        relatives = [each for each in self._relatives(value) if isinstance(each, Operation)]
        if value in self._cycles:
            relatives = [op for op in relatives if op in self._cycles] + self._cycles[value]
        # A phi has the line of whatever read the variable first.
        located = (
            op for op in relatives if op.opcode is not Opcode.PHI and self._source_map.frames(op.location)
        )
        return list(islice(located, _STEPS_TO_A_NAME))

    def _defined_at(self, value: Value) -> SourceLine | None:
        return next((self._source_map.place(origin.location) for origin in self._origins(value)), None)

    def _used_at(self, value: Value, point: int) -> SourceLine | None:
        """Its next use. Hoisting takes a value's own line away, and this is the line that it was made for."""
        uses = sorted(
            self._estimate.liveness.uses.get(value, ()), key=lambda use: (use.point < point, use.point)
        )
        users = [use.user for use in uses]
        for _ in range(_STEPS_TO_A_NAME):
            if place := next(filter(None, (self._source_map.place(user.location) for user in users)), None):
                return place
            users = [use.user for user in users[:1] for use in self._uses.get(user, ())]
        return None

    def name(self, value: Value) -> str | None:
        names = map(self._names.get, self._relatives(value))
        in_text = (
            self._name_in_text(origin, value in self._cycles or origin in self._cycles)
            for origin in self._origins(value)
        )
        return next(filter(None, chain(names, in_text)), None)

    def _name_in_text(self, origin: Operation, is_carried: bool) -> str | None:
        statement = self._statement(origin)
        # Only a statement's result has the name of its target, and the statement itself doesn't use that.
        users = [use.user for use in self._uses.get(origin, ())]
        users += [use.user for phi in users if phi.opcode is Opcode.PHI for use in self._uses.get(phi, ())]
        if statement[-1] and (is_carried or statement not in map(self._statement, users)):
            return statement[-1]
        frame = self._source_map.frame(origin.location)
        prefix = {Opcode.LOAD: "", Opcode.OFFSET: "&"}.get(origin.opcode)
        access = (
            frame and prefix is not None and source_text.access_at(self._source_map.text(frame), frame.column)
        )
        return f"{prefix}{access[0]}[]" if access else None

    def _statement(self, operation: Operation) -> tuple[SourceLine | None, str | None]:
        """Its line, and the variable that it helps to assign there."""
        frame = self._source_map.frame(operation.location)
        target = source_text.assigned_at(self._source_map.text(frame), frame.column) if frame else None
        return self._source_map.place(operation.location), target


def _is_loaded(value: Value) -> bool:
    while (part := produced_by(value, Opcode.OPAQUE, Opcode.LANE, *CASTS)) and Trait.READS not in part.traits:
        if not (sources := [each for each in part.operands if isinstance(each, Operation)]) or sources[1:]:
            return False
        value = sources[0]
    if not isinstance(value, Operation) or Trait.READS not in value.traits:
        return False
    # Inline assembly is assumed to read memory. What loads takes an address, and little else.
    return value.opcode is Opcode.LOAD or len(value.operands) <= 2
