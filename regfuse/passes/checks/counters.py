"""Tests a tagged counter once, before its loop, where the loop's bound decides whether the tag holds.

    for (i = 0; i < n; i++) tag 8 i    =>    trap n > 256 ; for (i = 0; i < n; i++) tag 8 i

Ranges then prove the tag, so that it costs nothing on each trip.
"""

from typing import NamedTuple

from regfuse.analysis.loops.exit_tests import CounterTest, counter_test, exit_tests, split_constant
from regfuse.analysis.manager import Analyses
from regfuse.passes.pack.tags import is_proved, may_not_return, tag_of, without_casts
from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Opcode, PackTag, Predicate
from regfuse.ssa.source_names import display_name
from regfuse.ssa.transforms.loop_simplify import preheader
from regfuse.ssa.types import all_ones
from regfuse.ssa.values import Block, Constant, Operation, Value, produced_by
from regfuse.support.remarks import requirement

_UPWARD = (Predicate.ULT, Predicate.ULE, Predicate.SLT, Predicate.SLE)


class _Overflow(NamedTuple):
    """The tag is false just if the loop's test passes for every value from `first` to `last`."""

    test: CounterTest
    first: int
    last: int


def check_counters(function: Function) -> list[str]:
    """Insert a trap before each loop whose bound decides a tag. Returns remarks."""
    analyses, remarks, found = Analyses(function), list[str](), dict[Loop, list[_Overflow]]()
    flow = analyses.flow
    for marker in (operation for operation in flow.position if operation.opcode is Opcode.TAG):
        tag, phi = tag_of(marker), produced_by(without_casts(analyses, marker.operands[0]), Opcode.PHI)
        loop = flow.loop_headed_by(flow.block_of(phi)) if phi else None
        overflow = _overflow(flow, loop, phi, flow.block_of(marker), tag) if phi and loop else None
        if phi and loop and overflow and not is_proved(analyses, marker):
            found.setdefault(loop, []).append(overflow)
            fact = f"{display_name(function, phi)} has to stay within 0..{all_ones(tag.bits)}"
            remarks.append(
                requirement(f"{fact} (group {tag.group}): {loop} tests its bound before it starts")
            )
    for loop, overflows in found.items():
        entry = preheader(function, loop)
        builder = Builder([], entry.terminator.location or loop.location)
        for overflow in dict.fromkeys(overflows):
            builder.trap(_emit_test(builder, overflow))
        entry.operations[-1:-1] = builder.operations
    return remarks


def _overflow(flow: ControlFlow, loop: Loop, phi: Operation, tagged: Block, tag: PackTag) -> _Overflow | None:
    """When the counter outgrows its tag. None unless every trip reaches that, and nothing else can exit."""
    tests = exit_tests(flow, loop)
    if len(loop.exits) != 1 or len(loop.latches) != 1 or not tests or tagged not in loop:
        return None
    ((exiting, conditions),), (latch,) = tests.items(), loop.latches
    if exiting.terminator.opcode is not Opcode.BRANCH or not flow.dominates(tagged, latch):
        return None
    is_plain = produced_by(exiting.terminator.operands[0], Opcode.COMPARE)
    test = counter_test(flow, loop, conditions[-1]) if is_plain else None
    start, *others = {value for value, source in phi.incoming() if source is not latch}
    counter, step = split_constant(phi.incoming_value(latch))
    # A constant bound is left to the packer, which proves the tag or refuses it.
    if not test or test.phi is not phi or isinstance(test.bound, Constant) or counter is not phi:
        return None
    if others or not isinstance(start, Constant) or start.value >> tag.bits or step <= 0 or test.offset < 0:
        return None
    too_wide = start.value + ((all_ones(tag.bits) - start.value) // step + 1) * step
    last = too_wide + test.offset - (step if flow.dominates(tagged, exiting) else 0)
    is_exact = test.predicate in _UPWARD or (test.predicate is Predicate.NE and step == 1)
    if not is_exact or max(last, too_wide) >> phi.type.bits - 1:
        return None
    if any(may_not_return(operation) for block in loop.blocks for operation in block.operations):
        return None
    return _Overflow(test, start.value + test.offset, last)


def _emit_test(builder: Builder, overflow: _Overflow) -> Value:
    (_, _, predicate, bound), first, last = overflow
    if predicate is Predicate.NE:
        return builder.compare(Predicate.UGT, builder.add(bound, -first), last - first)
    return builder.compare(predicate.swapped, bound, last)
