"""Matches the source's loops with the IR's, to tell which were unrolled and how often.

An unrolled loop leaves no mark, but every copy of an operation keeps its line and column. So a loop of the
source that has no loop in the IR was unrolled fully, and operations that share a place count the copies.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from math import gcd

from regfuse.analysis.loops.exit_tests import counter_test, exit_tests, split_constant
from regfuse.analysis.loops.remainders import is_remainder
from regfuse.analysis.manager import Analyses
from regfuse.explanation.model import SourceLoop
from regfuse.explanation.source import source_text
from regfuse.explanation.source.source_map import SourceMap
from regfuse.formats.debug_info import SourceFrame
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.values import Operation, Unroll

_WORK = Trait.READS | Trait.WRITES | Trait.FUSABLE_SUM | Trait.FUSABLE_PRODUCT


def loop_name(source_map: SourceMap, loop: Loop) -> str:
    return str(source_map.place_of(source_map.start_of(loop)) or f"%{loop.header.name}")


def site_of(operation: Operation) -> Hashable:
    """A key that the unrolled copies of one operation have in common."""
    spelled = getattr(
        operation.payload, "opcode", None
    )  # in PTX, loads of any state space are alike otherwise
    return operation.location, operation.opcode, spelled, operation.type, operation.traits & _WORK


def step_of(phi: Operation, loop: Loop) -> int | None:
    """What a trip adds to this counter."""
    steps = {split_constant(phi.incoming_value(latch)) for latch in loop.latches}
    return steps.pop()[1] if len(steps) == 1 and next(iter(steps))[0] is phi else None


@dataclass
class MatchedLoop:
    """One loop of the source, with all that is left of it: it may have been inlined or copied."""

    name: str
    start: tuple[SourceFrame, ...]
    in_ir: list[Loop] = field(default_factory=list)
    operations: set[Operation] = field(default_factory=set)
    own: list[Operation] = field(default_factory=list)  # those in no loop inside it


class LoopMatcher:
    """The source loops of one function, by the names that --loop takes."""

    def __init__(self, analyses: Analyses, source_map: SourceMap, pressure: Sequence[int]) -> None:
        self._analyses, self._source_map, self._pressure = analyses, source_map, pressure
        self.found: dict[str, MatchedLoop] = {}
        for loop in analyses.flow.loops:
            found = self._entry(loop_name(source_map, loop), source_map.start_of(loop))
            found.in_ir.append(loop)
            found.operations.update(op for block in loop.blocks for op in block.operations)
        by_location = defaultdict(list)
        for operation in analyses.flow.position:
            if (
                operation.location
                and operation in analyses.liveness.real
                and operation.opcode is not Opcode.PHI
            ):
                by_location[operation.location].append(operation)
        for location, operations in by_location.items():
            for depth, start in enumerate(source_map.loops_around(location)):
                found = self._entry(str(source_map.place_of(start)), start)
                found.own += [] if depth else operations
                found.operations.update([] if found.in_ir else operations)

    def described(self) -> list[SourceLoop]:
        loops = map(self._described, self.found.values())
        # A loop of one trip is gone too, but nothing was multiplied.
        return [loop for loop in loops if loop.in_ir != "unrolled fully" or loop.copies != 1]

    def factor(self, found: MatchedLoop, loop: Loop) -> int:
        """How many copies of its body one trip of this loop runs."""
        flow = self._analyses.flow
        if loop.header.construct or not found.start or _is_tiled(found) or is_remainder(flow, loop):
            return 1
        inside = [op for block in loop.blocks for op in block.operations if op.location]
        own = set(found.own)
        if not self._source_map.source(found.start[0].file):  # any other line may be a loop that has vanished
            own = {
                op
                for op in own
                if self._source_map.place(op.location) == self._source_map.place_of(found.start)
            }
        counts = Counter(site_of(op) for op in inside if op in own and op.traits & _WORK)
        # With all its work in inner loops, only its counter's steps can tell.
        steps = Counter(site_of(op) for op in inside if op in own and op.opcode is not Opcode.PHI)
        copies = _usual(counts) if counts else max(steps.values(), default=1)
        counted = _counter_steps(flow, loop)
        if copies == 1 and not counts and counted:  # in PTX, even those are folded into addresses
            lines = self._source_map.source(found.start[0].file) or ()
            copies = source_text.unroll_factor(lines, found.start[0].line) or 1
        return max((gcd(copies, step) for step in counted), default=gcd(copies, *counts.values()))

    def _entry(self, name: str, start: tuple[SourceFrame, ...]) -> MatchedLoop:
        return self.found.setdefault(name, MatchedLoop(name, start))

    def _described(self, found: MatchedLoop) -> SourceLoop:
        flow, liveness = self._analyses.flow, self._analyses.liveness
        copies: int | None
        if found.in_ir:
            copies = max(self.factor(found, loop) for loop in found.in_ir)
            state = "unrolled" if copies > 1 else "rolled"
        else:
            own = [op for op in found.own if op.traits & _WORK] or found.own
            # A remainder loop holds further copies, which don't add to those of the main one.
            counts = Counter((site_of(op), flow.innermost_loop.get(flow.block_of(op))) for op in own)
            state, copies = "unrolled fully", _usual(counts) if counts and not _is_tiled(found) else None
        main = [loop for loop in found.in_ir if not is_remainder(flow, loop)] or found.in_ir
        operations = [op for op in found.operations if op in liveness.real]
        return SourceLoop(
            name=found.name,
            place=self._source_map.place_of(found.start),
            estimated_registers=max((self._pressure[liveness.point[op]] for op in operations), default=0),
            operations=len(operations),
            in_ir=state,
            copies=copies if found.start else None,
            marked_rolled=bool(main) and all(loop.header.marks.policy is Unroll.ROLLED for loop in main),
        )


def _usual(counts: Counter[Hashable] | Counter[tuple[Hashable, Loop | None]]) -> int:
    """The count that most operations have. Some copies are merged, and some operations come in pairs."""
    operations = Counter[int]()
    for count in counts.values():
        operations[count] += count
    return operations.most_common(1)[0][0]


def _counter_steps(flow: ControlFlow, loop: Loop) -> list[int]:
    tests = (
        counter_test(flow, loop, each) for holding in exit_tests(flow, loop).values() for each in holding
    )
    return [abs(step) for test in tests if test and (step := step_of(test.phi, loop))]


def _is_tiled(found: MatchedLoop) -> bool:
    """One of Triton's statements is an operation for each element that a thread holds."""
    return found.start[0].file.endswith(".py")
