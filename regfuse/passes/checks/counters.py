"""Tests a tagged counter once, before its loop, where the loop's bound decides whether the tag holds.

    for (i = 0; i < n; i++) tag 8 i    =>    trap n > 256 ; for (i = 0; i < n; i++) tag 8 i

Ranges then prove the tag, so that it costs nothing on each trip.
"""

from typing import NamedTuple

from regfuse.analysis.loops.exit_tests import CounterTest, counter_test, exit_tests, split_constant
from regfuse.analysis.manager import Analyses
from regfuse.passes.pack.tags import is_proved, may_not_return, without_casts
from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Opcode, PackTag, Predicate
from regfuse.ssa.transforms.loop_simplify import preheader
from regfuse.ssa.types import all_ones
from regfuse.ssa.values import Block, Constant, Operation, Value, produced_by

_UPWARD = (Predicate.ULT, Predicate.ULE, Predicate.SLT, Predicate.SLE)


class _Overrun(NamedTuple):
    """The tag is false just if the loop's test passes for every value from `first` to `last`."""

    test: CounterTest
    first: int
    last: int


def check_counters(function: Function) -> list[str]:
    """Returns remarks."""
    analyses, remarks, found = Analyses(function), [], dict[Loop, list[_Overrun]]()
    flow = analyses.flow
    for marker in (operation for operation in flow.position if operation.opcode is Opcode.TAG):
        tag, phi = marker.detail, produced_by(without_casts(analyses, marker.operands[0]), Opcode.PHI)
        assert isinstance(tag, PackTag)
        loop = flow.loop_headed_by(flow.block_of(phi)) if phi else None
        overrun = _overrun(flow, loop, phi, flow.block_of(marker), tag) if phi and loop else None
        if phi and loop and overrun and not is_proved(analyses, marker):
            found.setdefault(loop, []).append(overrun)
            remarks.append(
                f"{function.name_of(phi)} has to stay within 0..{all_ones(tag.bits)} (group {tag.group}): "
                f"{loop} tests its bound before it starts"
            )
    for loop, overruns in found.items():
        entry = preheader(function, loop)
        builder = Builder([], entry.terminator.location or loop.location)
        for overrun in dict.fromkeys(overruns):
            builder.trap(_happens(builder, overrun))
        entry.operations[-1:-1] = builder.operations
    return remarks


def _overrun(flow: ControlFlow, loop: Loop, phi: Operation, tagged: Block, tag: PackTag) -> _Overrun | None:
    """None unless every trip reaches the tag, and nothing but the counter can end the loop."""
    tests = exit_tests(flow, loop)
    if len(loop.exits) != 1 or len(loop.latches) != 1 or not tests or tagged not in loop:
        return None
    ((tester, conditions),), (latch,) = tests.items(), loop.latches
    if tester.terminator.opcode is not Opcode.BRANCH or not flow.dominates(tagged, latch):
        return None
    is_plain = produced_by(tester.terminator.operands[0], Opcode.COMPARE)
    test = counter_test(flow, loop, conditions[-1]) if is_plain else None
    start, *others = {value for value, source in phi.incoming() if source is not latch}
    counter, step = split_constant(phi.incoming_value(latch))
    # A constant bound is left to the packer, which proves the tag or refuses it.
    if not test or test.phi is not phi or isinstance(test.bound, Constant) or counter is not phi:
        return None
    if others or not isinstance(start, Constant) or start.value >> tag.bits or step <= 0 or test.offset < 0:
        return None
    too_wide = start.value + ((all_ones(tag.bits) - start.value) // step + 1) * step
    last = too_wide + test.offset - (step if flow.dominates(tagged, tester) else 0)
    is_exact = test.predicate in _UPWARD or (test.predicate is Predicate.NE and step == 1)
    if not is_exact or max(last, too_wide) >> phi.type.bits - 1:
        return None
    if any(may_not_return(operation) for block in loop.blocks for operation in block.operations):
        return None
    return _Overrun(test, start.value + test.offset, last)


def _happens(builder: Builder, overrun: _Overrun) -> Value:
    (_, _, predicate, bound), first, last = overrun
    if predicate is Predicate.NE:
        return builder.compare(Predicate.UGT, builder.add(bound, -first), last - first)
    return builder.compare(predicate.swapped, bound, last)
