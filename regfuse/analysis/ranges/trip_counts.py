"""Trip count analysis: an upper bound on how often a loop goes round, each time it is entered.

Only a counter that the loop's own exit tests look at can give one. Any other may have become poison long ago
without harm, and then its range says nothing.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import product

from regfuse.analysis import conditions
from regfuse.analysis.conditions import Condition
from regfuse.analysis.loops.exit_tests import CounterTest, counter_test, exit_tests, split_constant
from regfuse.analysis.poison import makes_no_poison
from regfuse.analysis.ranges.accumulator_bounds import Increment, arrivals, total_increment
from regfuse.analysis.ranges.domain import Range, trailing_zeros, union
from regfuse.analysis.ranges.equations import RangeEquations
from regfuse.analysis.ranges.transfer import add, subtract, transfer
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.evaluate import SHIFTS
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import ARITHMETIC, Opcode, Predicate, Trait
from regfuse.ssa.types import all_ones
from regfuse.ssa.values import Bounds, Constant, Operation, Value, produced_by

_MOST_GUARDING_BLOCKS = 8
_MOST_SUMMANDS = 6


class TripCountBound:
    """The least bound that any of a loop's counters gives.

    `steps` tells how each of the header's integer phis changes over one trip.
    """

    def __init__(
        self, flow: ControlFlow, equations: RangeEquations, loop: Loop, steps: dict[Operation, Increment]
    ) -> None:
        self._flow, self._equations, self._loop = flow, equations, loop
        self._steps = {phi: step.relative for phi, step in steps.items() if step.absolute.is_empty}
        self.limits: list[tuple[Operation, Range]] = []  # on counters that stop at their bound
        holding = [condition for found in exit_tests(flow, loop).values() for condition in found]
        self._tested = _made_into(flow, loop, holding)
        counts = [count for phi in steps if phi in self._tested for count in self._counts_of_values(phi)]
        for condition in holding:
            counts += self._counts_to_bound(condition)
        self.most_back_edges = min(counts, default=None)

    def _counts_of_values(self, phi: Operation) -> Iterator[int]:
        """Count the values that the phi has before, or after, a back edge, when it never has one twice."""
        bits, following = phi.type.bits, self._following(phi)
        before = union(bits, *(node.range for node in self._equations.before_back_edge[phi]))
        after = self._arriving(phi, from_inside=True)
        if before.meet(after).is_empty:
            yield 0 if before.is_empty else 1
            return
        # The last value to arrive may be poison, unless the loop would have noticed.
        arrives_defined = following and (
            following in self._tested or (makes_no_poison(following) and _is_from(following, phi))
        )
        for values in (before, after) if arrives_defined else (before,):
            if (step := self._steps.get(phi)) and not step.is_empty:
                yield from _counts_by_adding(values, step)
            if following:
                yield from _counts_by_scaling(values, phi, following)

    def _counts_to_bound(self, condition: Condition) -> Iterator[int]:
        """Divide the distance to the bound by the step, once the counter is shown not to skip past it."""
        left, right = (produced_by(side, Opcode.TRUNC) for side in (condition.left, condition.right))
        forms = [condition]
        forms += [condition._replace(left=left.operands[0])] if left else []
        forms += [condition._replace(right=right.operands[0])] if right else []
        for form in forms:
            test, bits = counter_test(self._flow, self._loop, form), condition.left.type.bits
            if not test or test.bound.type.bits != bits or test.phi not in self._steps:
                continue
            step = _truncated(self._steps[test.phi], bits)
            if step.only_value and not (gap := self._gap(test)).is_empty:
                if test.predicate is Predicate.NE:
                    yield from self._counts_to_landing(test, gap, step)
                else:
                    yield from self._counts_to_passing(test, form, gap, step.smin)

    def _counts_to_landing(self, test: CounterTest, gap: Range, step: Range) -> Iterator[int]:
        """For a `!=` test: the steps until the counter equals the bound, modulo its width."""
        bits, offset = gap.bits, Range.constant(gap.bits, test.offset)
        forward, backward = subtract(gap, offset), subtract(offset, gap)
        for distance, size in (forward, step.umin), (backward, (1 << bits) - step.umin):
            twos = trailing_zeros(size, bits)
            if distance.zero_low_bits < twos or (distance.only_value is None and size != 1 << twos):
                continue
            modulus = 1 << (bits - twos)
            count = (distance.umax >> twos) * pow(size >> twos, -1, modulus) % modulus
            if test.phi.type.bits == bits:
                last = subtract(self._on_entering(test.bound), offset)
                # The first trip may leave before the test, and then the bound may be poison.
                first = self._arriving(test.phi, from_inside=False)
                self.limits.append((test.phi, first.join(subtract(last, total_increment(step, count)))))
            yield count

    def _counts_to_passing(self, test: CounterTest, form: Condition, gap: Range, step: int) -> Iterator[int]:
        """For an ordered test: the steps until the counter passes the bound.

        The test fails for a whole step's worth of values past the bound, unless those wrap around.
        """
        predicate, bound, everything = test.predicate, self._on_entering(test.bound), Range.full(gap.bits)
        if predicate[1] != ("l" if step > 0 else "g") or test.offset not in (0, step):
            return
        (low, high), (floor, ceiling) = (bound.interval(predicate), everything.interval(predicate))
        inclusive, following = predicate.endswith("e"), self._following(test.phi)
        if abs(step) - 1 + inclusive > (ceiling - high if step > 0 else low - floor):
            claim = Trait.NO_SIGNED_WRAP if predicate.is_signed else Trait.NO_UNSIGNED_WRAP
            wrapping_is_poison = (
                following
                and following.opcode is Opcode.ADD
                and claim in following.traits
                and (predicate.is_signed or step > 0)
                and split_constant(following) == (test.phi, step)
                and not {test.phi, following}.isdisjoint((form.left, form.right))
                and test.phi.type.bits == gap.bits
            )
            if not wrapping_is_poison:
                return
        distance = gap if step > 0 else subtract(Range.constant(gap.bits, 0), gap)
        if distance.umin + inclusive >= (ahead := test.offset // step):
            yield -(-(distance.umax + inclusive) // abs(step)) - ahead

    def _gap(self, test: CounterTest) -> Range:
        """The bound less the counter's first value, which ranges can't tell where the two are related."""
        bound, bits = test.bound, test.bound.type.bits
        first = _truncated(self._arriving(test.phi, from_inside=False), bits)
        gap = subtract(self._on_entering(bound), first)
        start, *others = {value for value, _ in arrivals(self._equations, self._loop, test.phi, False)}
        if start.type.bits > bits and (widening := produced_by(start, Opcode.ZEXT, Opcode.SEXT)):
            start = widening.operands[0]
        if others or start.type.bits != bits or not self._equations.undefined.isdisjoint((start, bound)):
            return gap
        if isinstance(start, Constant) or isinstance(bound, Constant):
            return gap
        added, taken, difference = _summands(bound), _summands(start), Range.constant(bits, 0)
        for terms, combine in (added - taken, add), (taken - added, subtract):
            for term in terms.elements():
                difference = combine(difference, self._on_entering(term))
        gap = gap.meet(difference)
        pairs = product([(start, 0), split_constant(start)], [(bound, 0), split_constant(bound)])
        for guard, ((begin, skipped), (end, extra)) in product(self._guards(), pairs):
            if guard.predicate[1] in "lg" and self._reads_as(guard, begin, end):
                low, high = self._distance(begin, guard.predicate, end)
                gap = gap.restricted((low + extra - skipped, high + extra - skipped))
        return gap

    def _distance(self, begin: Value, predicate: Predicate, end: Value) -> Bounds:
        """`end - begin` in unbounded integers, given that the two stand in this order."""
        first, last = (self._on_entering(value).interval(predicate) for value in (begin, end))
        low, high, strict = last[0] - first[1], last[1] - first[0], predicate.endswith("t")
        return (max(low, strict), high) if predicate[1] == "l" else (low, min(high, -strict))

    def _guards(self) -> Iterator[Condition]:
        block = self._loop.header
        for _ in range(_MOST_GUARDING_BLOCKS):
            for guard in conditions.on_entry(self._flow, block):
                yield from (guard, guard.swapped)
            block = self._flow.immediate_dominator.get(block, block)

    def _reads_as(self, guard: Condition, left: Value, right: Value) -> bool:
        """Whether the guard compares the same two numbers, perhaps before they were widened."""
        for side, value in (guard.left, left), (guard.right, right):
            if side is not value:
                widening = produced_by(value, Opcode.ZEXT, Opcode.SEXT)
                if not widening or widening.operands[0] is not side:
                    return False
                keeps_number = guard.predicate.is_signed == (widening.opcode is Opcode.SEXT)
                if not keeps_number and self._on_entering(value).umax > all_ones(side.type.bits - 1):
                    return False
        return True

    def _following(self, phi: Operation) -> Operation | None:
        """The phi's next value, if that is the same operation on every back edge."""
        value, *others = {value for value, source in phi.incoming() if source in self._loop}
        return value if isinstance(value, Operation) and not others else None

    def _arriving(self, phi: Operation, from_inside: bool) -> Range:
        uses = arrivals(self._equations, self._loop, phi, from_inside)
        return union(phi.type.bits, *(node.range for _, node in uses))

    def _on_entering(self, value: Value) -> Range:
        return self._equations.on_entering(self._loop, value).range


def _made_into(flow: ControlFlow, loop: Loop, holding: list[Condition]) -> set[Value]:
    """The loop's values whose being poison would make one of these conditions poison."""
    pending = [side for condition in holding for side in (condition.left, condition.right)]
    seen: set[Value] = set()
    while pending:
        value = pending.pop()
        if value not in seen and isinstance(value, Operation) and flow.block_of(value) in loop:
            seen.add(value)
            if value.opcode in ARITHMETIC:
                pending += value.operands
    return seen


def _is_from(operation: Operation, phi: Operation) -> bool:
    return operation.opcode in ARITHMETIC and all(
        operand is phi or isinstance(operand, Constant) for operand in operation.operands
    )


def _counts_by_adding(values: Range, step: Range) -> Iterator[int]:
    """Steps all go one way, and none is long enough to come round into the values again."""
    (low, high), sizes = values.tightest, (abs(step.smin), abs(step.smax))
    if step.smin * step.smax > 0 and high - low + max(sizes) < 1 << values.bits:
        yield (high - low) // min(sizes) + 1


def _counts_by_scaling(values: Range, phi: Operation, following: Operation) -> Iterator[int]:
    """For a counter that is multiplied or divided by a constant, or that loses its lowest bit."""
    if values.umin == 0 or len(following.operands) != 2:
        return
    opcode, bits, (left, right) = following.opcode, values.bits, following.operands
    if opcode is Opcode.AND and {split_constant(left), split_constant(right)} == {(phi, 0), (phi, -1)}:
        yield (values.ones | values.unknown).bit_count()
    if left is not phi or not isinstance(right, Constant):
        return
    factor = right.value
    if opcode in SHIFTS:
        factor = 1 << factor if factor < bits else 0
    if factor < 2:
        return
    if opcode is Opcode.SHL:
        yield -(-bits // right.value)
    if (
        opcode in (Opcode.LSHR, Opcode.UDIV)
        or (opcode in (Opcode.SHL, Opcode.MUL) and not values.umax * factor >> bits)
        or (opcode in (Opcode.ASHR, Opcode.SDIV) and values.smin > 0)
    ):
        yield next(count for count in range(bits + 1) if values.umin * factor**count > values.umax)


def _summands(value: Value) -> Counter[Value]:
    terms: Counter[Value] = Counter()
    pending = [value]
    while pending:
        term = pending.pop()
        is_sum = isinstance(term, Operation) and (term.opcode is Opcode.ADD or Trait.DISJOINT in term.traits)
        if isinstance(term, Operation) and is_sum and terms.total() + len(pending) + 2 <= _MOST_SUMMANDS:
            pending += term.operands
        else:
            terms[term] += 1
    return terms


def _truncated(values: Range, bits: int) -> Range:
    return values if values.bits == bits else transfer(Opcode.TRUNC, None, Trait.NONE, bits, values)
