"""Accumulator bounds: what a value adds to an earlier one, through additions and choices.

Intervals alone can't bound an accumulator. Knowing its step and how often it steps does.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from regfuse.analysis.ranges.domain import Range
from regfuse.analysis.ranges.equations import RangeEquations, RangeNode
from regfuse.analysis.ranges.transfer import add, subtract
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.values import Operation, Value

KnownUse = tuple[Value, RangeNode]  # a value, with what is known of it where it is used
_CHOICES = frozenset({Opcode.PHI, Opcode.SELECT, Opcode.UMIN, Opcode.UMAX, Opcode.SMIN, Opcode.SMAX})
_TRACED = _CHOICES | {Opcode.ADD, Opcode.SUB}


class Increment(NamedTuple):
    """How a value relates to an origin: it is that plus a member of `relative`, or else in `absolute`."""

    relative: Range
    absolute: Range

    @staticmethod
    def empty(bits: int) -> "Increment":
        return Increment(Range.empty(bits), Range.empty(bits))

    def join(self, other: "Increment") -> "Increment":
        return Increment(self.relative.join(other.relative), self.absolute.join(other.absolute))

    def plus(self, step: Range) -> "Increment":
        return Increment(add(self.relative, step), add(self.absolute, step))


class Recurrence(NamedTuple):
    """A loop's phi, on any trip: where it entered or was last reset, plus a member of `total_increment`."""

    entries: list[KnownUse]
    resets: Range
    total_increment: Range


def total_increment(step: Range, times: int | None) -> Range:
    """Every sum of up to `times` members of `step`; any number of them, given None."""
    if step.is_empty or step.only_value == 0:
        return Range.constant(step.bits, 0)
    spans = [] if times is None else [(min(0, times * step.smin), max(0, times * step.smax))]
    return Range.within(step.bits, *spans, zeros=(1 << step.zero_low_bits) - 1)


class IncrementTracer:
    """Finds the increment of values over one origin.

    `recurrences` has every loop phi that `is_inside` admits.
    """

    def __init__(
        self,
        equations: RangeEquations,
        recurrences: Mapping[Operation, Recurrence],
        is_origin: Callable[[Value], bool],
        is_inside: Callable[[Operation], bool],
    ) -> None:
        self._equations = equations
        self._recurrences = recurrences
        self._is_origin = is_origin
        self._is_inside = is_inside
        self._traced: dict[RangeNode, Increment] = {}

    def trace(self, bits: int, uses: list[KnownUse]) -> Increment:
        pending = [(use, False) for use in uses]
        while pending:
            (value, node), inputs_done = pending.pop()
            if not isinstance(value, Operation) or node in self._traced or self._is_origin(value):
                continue
            if inputs_done:
                self._traced[node] = self._combine(value, self._inputs(value, node))
            elif self._is_inside(value) and (inputs := self._inputs(value, node)):
                pending.append(((value, node), True))
                pending += [(use, False) for use in inputs]
        return self._joined(bits, uses)

    def _inputs(self, operation: Operation, node: RangeNode) -> list[KnownUse]:
        if operation in self._recurrences:
            return self._recurrences[operation].entries
        if operation.opcode not in _TRACED and Trait.DISJOINT not in operation.traits:
            return []
        nodes = node.operands or self._equations.operands[operation]
        uses = [(value, known) for value, known in zip(operation.operands, nodes, strict=True) if known]
        if operation.opcode is Opcode.SELECT:
            return [arm for arm, bit in zip(uses[1:], (1, 0), strict=True) if uses[0][1].range.holds(bit)]
        return uses

    def _combine(self, operation: Operation, inputs: list[KnownUse]) -> Increment:
        bits = operation.type.bits
        if recurrence := self._recurrences.get(operation):
            start = self._joined(bits, inputs).join(Increment(Range.empty(bits), recurrence.resets))
            return start.plus(recurrence.total_increment)
        if operation.opcode in _CHOICES:
            return self._joined(bits, inputs)
        if operation.opcode is Opcode.SUB:
            base, (_, step) = inputs
            return self._at(base).plus(subtract(Range.constant(bits, 0), step.range))
        sums = [self._at(base).plus(step.range) for base, (_, step) in (inputs, inputs[::-1])]
        return min(sums, key=lambda sum: (sum.relative.is_empty, sum.relative.smax - sum.relative.smin))

    def _joined(self, bits: int, uses: list[KnownUse]) -> Increment:
        result = Increment.empty(bits)
        for use in uses:
            result = result.join(self._at(use))
        return result

    def _at(self, use: KnownUse) -> Increment:
        value, node = use
        known = node.range
        if self._is_origin(value):
            return Increment(Range.constant(known.bits, 0), Range.empty(known.bits))
        traced = self._traced.get(node)
        if traced is None or traced.relative.is_empty:
            return Increment(Range.empty(known.bits), known)
        return Increment(traced.relative, traced.absolute.meet(known))


def arrivals(equations: RangeEquations, loop: Loop, phi: Operation, from_inside: bool) -> list[KnownUse]:
    """What a header's phi gets over its back edges, or over the edges into the loop."""
    edges = zip(phi.operands, equations.operands[phi], phi.targets, strict=True)
    return [(value, node) for value, node, source in edges if node and (source in loop) == from_inside]
