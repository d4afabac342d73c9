"""States the lemmas on a loop's trip count, without which no accumulator's range is inductive.

They speak of a ghost counter, which the original doesn't have: the back edges taken since the loop was
entered. Each is true when that is zero, so only the back edges need a proof.
"""

from collections.abc import Callable, Iterator

from regfuse.proof import lemmas
from regfuse.proof.claims import ClaimedRange, ExitTest
from regfuse.proof.original import OriginalFunction
from regfuse.proof.smt.encoding import SmtEncoding
from regfuse.proof.smt.formulas import (
    FALSE,
    TRUE,
    SmtTerm,
    between,
    either,
    equal,
    every,
    implies,
    is_empty,
    negation,
    number,
    resized,
    shortest_span,
)
from regfuse.proof.smt.semantics import compared
from regfuse.ssa.opcodes import Predicate
from regfuse.ssa.values import Block, Operation

TripLemma = lemmas.BoundedIncrement | lemmas.NotPastBound | lemmas.BoundedTrips


class GhostCounter:
    """A loop's trips so far: at the top of this trip, or of the next, given the latch that leads to it."""

    def __init__(self, smt: SmtEncoding, header: Block, latch: Block | None = None) -> None:
        self._smt, self._header, self._latch = smt, header, latch
        self._most = smt.original.ranges.most_back_edges(header) or 0
        self.bits = (self._most + 1).bit_length()
        is_new = header not in smt.trips
        if is_new:
            smt.trips[header] = smt.script.vector(self.bits)
        self.count = f"(bvadd {smt.trips[header]} {number(1, self.bits)})" if latch else smt.trips[header]
        if is_new:
            GhostCounter(smt, header).use_lemmas(lambda lemma: not isinstance(lemma, lemmas.BoundedIncrement))

    def use_lemmas(self, is_wanted: Callable[[TripLemma], bool]) -> None:
        smt = self._smt
        for lemma in filter(is_wanted, lemmas_of(smt.original, self._header)):
            if smt.can_use(lemma):
                smt.script.assume(implies(smt.ran(self._header), self.statement(lemma)))

    def statement(self, lemma: TripLemma) -> str:
        if isinstance(lemma, lemmas.BoundedIncrement):
            return self._increment_is_bounded(lemma.phi)
        if isinstance(lemma, lemmas.NotPastBound):
            return self._is_not_past_bound(lemma.test)
        return between(self.count, self.bits, 0, self._most)

    def _value(self, phi: Operation) -> SmtTerm:
        if self._latch is None:
            return self._smt.term(phi)
        return self._smt.operand(phi, self._smt.original[phi].targets.index(self._latch))

    def _increment_is_bounded(self, phi: Operation) -> str:
        step = self._smt.original.ranges.step(phi)
        start, now = self._smt.on_entering(phi), self._value(phi)
        if not step or not start:
            return TRUE
        low, high = (0, 0) if is_empty(step.relative) else (step.relative.smin, step.relative.smax)
        was_reset = FALSE
        if not is_empty(step.absolute):
            low, high, (least, most) = min(low, 0), max(high, 0), shortest_span(step.absolute)
            was_reset = self._has_moved(now, number(least, now.bits), low, high, most - least)
        moved = every(negation(start.poison), self._has_moved(now, start.value, low, high, 0))
        return either(now.poison, moved, was_reset)

    def _has_moved(self, now: SmtTerm, start: str, low: int, high: int, slack: int) -> str:
        """By between `low` and `high` a trip, plus up to `slack`, modulo the width."""
        bits, wide = now.bits, now.bits + self.bits + 1
        least = f"(bvadd {start} (bvmul {resized(self.count, self.bits, bits)} {number(low, bits)}))"
        if low == high and not slack:
            return equal(now.value, least)
        room = f"(bvmul {resized(self.count, self.bits, wide)} {number(high - low, wide)})"
        beyond = resized(f"(bvsub {now.value} {least})", bits, wide)
        return f"(bvule {beyond} (bvadd {room} {number(slack, wide)}))"

    def _is_not_past_bound(self, test: ExitTest) -> str:
        smt, bits = self._smt, test.bound.type.bits
        size, start = constant_step(smt.original, test.phi), smt.on_entering(test.phi)
        if not size or not start:
            return TRUE
        smt.term(test.phi)
        bound, wide = smt.term(test.bound), bits + self.bits + 1
        first = f"(bvadd {resized(start.value, start.bits, bits)} {number(test.offset, bits)})"
        distance = f"(bvsub {bound.value} {first})" if size > 0 else f"(bvsub {first} {bound.value})"
        overshoot = 0 if test.predicate is Predicate.NE else abs(size) - test.predicate.endswith("t")
        travelled = f"(bvmul {resized(self.count, self.bits, wide)} {number(abs(size), wide)})"
        has_room = f"(bvule {travelled} (bvadd {resized(distance, bits, wide)} {number(overshoot, wide)}))"
        began = every(negation(bound.poison), compared(test.predicate, first, bound.value))
        return either(equal(self.count, number(0, self.bits)), every(began, has_room))


def describe_loop_phi(smt: SmtEncoding, phi: Operation) -> None:
    """Constrains a loop's phi by the lemmas on its increments and its loop's trips."""
    header = smt.original.position[phi][0]
    if smt.original.ranges.most_back_edges(header) is not None:
        GhostCounter(smt, header).use_lemmas(lambda lemma: lemma == lemmas.BoundedIncrement(phi))


def lemmas_of(original: OriginalFunction, header: Block) -> Iterator[TripLemma]:
    """The lemmas that may be stated of a loop.

    On a back edge, the proof of each may assume that those of an earlier kind hold on the next trip.
    """
    for phi in original.phis(header):
        step = original.ranges.step(phi) if phi not in original.maybe_undefined else None
        if step and _is_informative(step.relative) and _is_informative(step.absolute):
            yield lemmas.BoundedIncrement(phi)
    for test in original.ranges.exit_tests(header):
        home = original.position[test.bound][0] if isinstance(test.bound, Operation) else None
        is_fixed = home is None or (home is not header and original.flow.dominates(home, header))
        is_counter = original.position[test.phi][0] is header and constant_step(original, test.phi)
        if is_fixed and is_counter and original.maybe_undefined.isdisjoint((test.phi, test.bound)):
            yield lemmas.NotPastBound(header, test)
    yield lemmas.BoundedTrips(header)


def tested_phis(original: OriginalFunction, header: Block) -> set[Operation]:
    """The counters with a constant step whose tests end the loop."""
    return {each.test.phi for each in lemmas_of(original, header) if isinstance(each, lemmas.NotPastBound)}


def constant_step(original: OriginalFunction, phi: Operation) -> int:
    step = original.ranges.step(phi)
    is_constant = step and is_empty(step.absolute) and step.relative.smin == step.relative.smax
    return step.relative.smin if step and is_constant else 0


def _is_informative(values: ClaimedRange) -> bool:
    low, high = shortest_span(values)
    return high - low < 1 << values.bits - 1
