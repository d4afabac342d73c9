"""Loop unrolling, fully or by a factor. Any number of loops that share no block go in one sweep.

    for (; i < n; i++) A(i)    =>    for (; i + 1 < n; i += 2) { A(i) ; A(i + 1) } ; for (; i < n; i++) A(i)

A constant count that the factor divides needs no remainder loop. A loop with no counter keeps its exit test
in each copy. So does one with a barrier, unless all threads make the same trips: with a remainder loop they
would wait at different copies of the barrier.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from regfuse.analysis.loops.exit_tests import CounterTest, counter_test, exit_tests, split_constant
from regfuse.analysis.manager import Analyses
from regfuse.ssa.builder import Builder
from regfuse.ssa.function import Function, clone_blocks
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Opcode, Predicate, Trait
from regfuse.ssa.transforms.constant_folding import fold_constants
from regfuse.ssa.transforms.edges import replace_with_jump, unreachable_block
from regfuse.ssa.transforms.mem2reg import Variable, promote
from regfuse.ssa.transforms.reg2mem import demote_across_loops
from regfuse.ssa.types import FLAG
from regfuse.ssa.values import Block, Constant, LoopMarks, Operation, Unroll, Value

_TRUE, _FALSE = Constant(FLAG, 1), Constant(FLAG, 0)


@dataclass(frozen=True)
class _Counter:
    """An exit that depends on nothing but a counter with a constant step."""

    block: Block
    test: CounterTest
    step: int
    staying: int  # which of the branch's targets is in the loop

    def passes(self, builder: Builder, value: Value, bound: Value, times: int) -> Value:
        """Whether the test is sure to pass this many times in a row, starting with the phi at `value`."""
        tested, predicate = builder.add(value, self.test.offset), self.test.predicate
        reach = (times - 1) * abs(self.step)
        if times == 0 or reach >> value.type.bits:
            return _FALSE if times else _TRUE
        distance = builder.sub(bound, tested) if self.step > 0 else builder.sub(tested, bound)
        is_inclusive = predicate[1:] in ("le", "ge")
        is_far = builder.compare(Predicate.UGE if is_inclusive else Predicate.UGT, distance, reach)
        if predicate is Predicate.NE:
            return is_far
        return builder.and_(builder.compare(predicate, tested, bound), is_far)


@dataclass(frozen=True)
class FullUnroll:
    """A plan to replace a loop with a copy for each trip."""

    loop: Loop
    back_edges: int  # no entry to the loop takes more

    def expand(self, variables: Mapping[Value, Variable]) -> list[Block]:
        """Make the copies. Returns the new blocks, their entry first."""
        loop, header = self.loop, self.loop.header
        copies = chained_copies(loop, self.back_edges + 1)
        last, end = copies[-1], unreachable_block()
        for latch in (last[latch] for latch in loop.latches):
            others = [target for target in latch.successors if target is not last[header]]
            if len(others) == 1:
                replace_with_jump(latch, others[0])
        continue_at(loop, last, end)
        return [*(block for copy in copies for block in copy.values()), end]


@dataclass(frozen=True)
class PartialUnroll:
    """A plan to unroll a loop by a factor. Its remainder loop, if it has one, is the original."""

    loop: Loop
    factor: int
    counter: _Counter | None = None
    untested: Sequence[int] = ()  # the copies in which the counter's test is sure to pass
    has_remainder: bool = False
    may_be_poison: bool = False

    @staticmethod
    def plan(analyses: Analyses, loop: Loop, factor: int) -> "PartialUnroll":
        if not (counter := _counter(analyses, loop)):
            return PartialUnroll(loop, factor)
        back_edges, is_bottom_tested = (
            exact_back_edges(analyses, loop, counter),
            counter.block in loop.latches,
        )
        if back_edges is None and is_convergent(loop) and not analyses.uniformity.has_uniform_trips(loop):
            return PartialUnroll(loop, factor)
        if back_edges is not None and (back_edges + is_bottom_tested) % factor == 0:
            return PartialUnroll(
                loop, factor, counter, [n for n in range(factor) if n != back_edges % factor]
            )
        # The remainder of a loop that tests at its bottom makes at least one trip, so where none may be
        # left over, the last copy needs a way around it.
        untested = range(factor - (is_bottom_tested and back_edges is None))
        is_defined = all(map(analyses.ranges.is_well_defined, (counter.test.phi, counter.test.bound)))
        return PartialUnroll(
            loop, factor, counter, untested, has_remainder=True, may_be_poison=not is_defined
        )

    @property
    def leftover(self) -> str:
        """A few words on how the trips that are left over are handled."""
        if not self.counter:
            return "each copy keeps its exit test"
        return "with a remainder loop" if self.has_remainder else "no remainder"

    def expand(self, variables: Mapping[Value, Variable]) -> list[Block]:
        """Make the copies. Returns the new blocks, their entry first."""
        loop, counter = self.loop, self.counter
        copies = chained_copies(loop, self.factor)
        blocks = [block for copy in copies for block in copy.values()]
        if counter and self.has_remainder:
            top = Block("unrolled")
            builder = Builder(top.operations, counter.block.terminator.location)
            builder.branch(self.has_enough_trips(builder, variables), blocks[0], loop.header)
            blocks.insert(0, top)
        continue_at(loop, copies[-1], blocks[0])
        if counter:
            for test in (copies[number][counter.block] for number in self.untested):
                replace_with_jump(test, test.terminator.targets[counter.staying])
        loop.header.set_policy(Unroll.ROLLED)
        blocks[0].marks = loop.header.marks
        return blocks

    def has_enough_trips(self, builder: Builder, variables: Mapping[Value, Variable]) -> Value:
        """The main loop's test: whether every untested copy would pass its own."""
        assert self.counter
        phi, bound = self.counter.test.phi, self.counter.test.bound
        value = builder.load(phi.operands[0], phi.type)
        bound = builder.load(variables[bound], bound.type) if bound in variables else bound
        enough = self.counter.passes(builder, value, bound, len(self.untested))
        return builder.freeze(enough) if self.may_be_poison else enough


UnrollPlan = FullUnroll | PartialUnroll


def is_convergent(loop: Loop) -> bool:
    return any(Trait.CONVERGENT in op.traits for block in loop.blocks for op in block.operations)


def unroll(function: Function, plans: Sequence[UnrollPlan]) -> None:
    """Carry out the plans, and fold. The loops must share no block, and no block may be unreachable."""
    expand(function, plans)
    fold_constants(function)


def expand(function: Function, plans: Sequence[UnrollPlan]) -> None:
    """Put each plan's copies in front of its loop, and enter them in its place."""
    owner = {block: plan.loop for plan in plans for block in plan.loop.blocks}
    initial, variables = demote_across_loops(function, owner)
    added = {plan.loop.header: plan.expand(variables) for plan in plans}
    for plan in plans:
        owner |= dict.fromkeys(added[plan.loop.header], plan.loop)
    function.blocks = [block for old in function.blocks for block in (*added.get(old, ()), old)]
    for block in function.blocks:
        block.terminator.targets = [
            added[target][0] if target in added and owner.get(block) is not owner[target] else target
            for target in block.terminator.targets
        ]
    promote(function, initial)


def chained_copies(loop: Loop, count: int) -> list[dict[Block, Block]]:
    """Copy a loop's body so that each copy goes on to the next. The last goes back to its own header."""
    copies = [clone_blocks(loop.blocks, {}) for _ in range(count)]
    for copy in copies:
        copy[loop.header].marks = LoopMarks()
    for copy, following in pairwise(copies):
        continue_at(loop, copy, following[loop.header])
    return copies


def continue_at(loop: Loop, copy: Mapping[Block, Block], following: Block) -> None:
    """Redirect a copy's back edges to another block."""
    for branch in (copy[latch].terminator for latch in loop.latches):
        # Without its payload the branch no longer carries the annotations of the loop that it closed.
        # An opaque one, such as a jump through a table, is nothing without it.
        branch.payload = branch.payload if branch.opcode is Opcode.EXIT else None
        branch.targets = [following if target is copy[loop.header] else target for target in branch.targets]


def _counter(analyses: Analyses, loop: Loop) -> _Counter | None:
    for block, holding in exit_tests(analyses.flow, loop).items():
        branch = block.terminator
        is_plain = branch.opcode is Opcode.BRANCH and analyses.flow.innermost_loop[block] is loop
        flag = branch.operands[0] if is_plain and block not in analyses.flow.irreducible else None
        if not isinstance(flag, Operation) or flag.opcode is not Opcode.COMPARE:
            continue
        if not (test := counter_test(analyses.flow, loop, holding[-1])):
            continue
        steps = {split_constant(test.phi.incoming_value(latch)) for latch in loop.latches}
        origin, step = steps.pop()
        closes_in = test.predicate is Predicate.NE or test.predicate[1] == ("l" if step > 0 else "g")
        if not steps and origin is test.phi and step and closes_in:
            return _Counter(block, test, step, int(branch.targets[1] in loop))
    return None


def exact_back_edges(analyses: Analyses, loop: Loop, counter: _Counter) -> int | None:
    """How often the counter's test passes before it fails, if that is always the same."""
    test, count = counter.test, analyses.ranges.most_back_edges(loop)
    start, *others = {value for value, source in test.phi.incoming() if source not in loop}
    if count is None or others or not isinstance(start, Constant) or not isinstance(test.bound, Constant):
        return None
    folder = Builder([])
    last = folder.add(start, count * counter.step)
    outcomes = counter.passes(folder, start, test.bound, count), counter.passes(folder, last, test.bound, 1)
    return count if outcomes == (_TRUE, _FALSE) else None
