"""Fully unrolls the untagged loops whose trip counts are bounded, as GCC's complete unrolling does.

    for (k = tid / 16; k < 16; k += 8) A(k)    =>    if (k < 16) { A(k) ; if (k + 8 < 16) A(k + 8) }

Each copy keeps its exit test unless ranges decide it, so threads leave where they did. This pays most after
`Specialize`, which gives a count to a loop that the compiler has split into a main loop and a remainder.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from regfuse.analysis.floats.rounding_hazards import can_round_otherwise
from regfuse.analysis.manager import Analyses
from regfuse.passes.loops.legality import UnrollLegality
from regfuse.passes.loops.policy import ApplyLoopPolicy, trip_count
from regfuse.passes.range_folding import fold_ranges
from regfuse.passes.result import PassResult
from regfuse.ssa.constructs import has_constructs
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.transforms.dead_code import remove_unreachable_blocks
from regfuse.ssa.values import Block, Unroll

_MOST_ROUNDS = 4  # each takes one level of a nest


@dataclass(frozen=True, kw_only=True)
class UnrollBounded:
    most_trips: int = 8
    most_operations: int = 1500  # that the copies may add to the function

    def run(self, function: Function, machine: Machine) -> PassResult:
        return unroll_fully(function, self._innermost, self.most_operations)

    def _innermost(self, analyses: Analyses) -> Iterable[Loop]:
        outer = {loop.parent for loop in analyses.flow.loops}
        for loop in sorted(analyses.flow.loops, key=lambda loop: -loop.depth):
            is_wanted = loop not in outer and not loop.header.marks.is_fallback
            if is_wanted and (trip_count(analyses, loop) or 0) <= self.most_trips:
                yield loop


def unroll_fully(
    function: Function, candidates: Callable[[Analyses], Iterable[Loop]], most_operations: int
) -> PassResult:
    """Unrolls those that can be, in rounds, as long as they fit. No candidate may lie in another.

    A shader is left to its driver, which does the same.
    """
    if has_constructs(function) or can_round_otherwise(function):
        return PassResult()
    remove_unreachable_blocks(function)
    limit, done = _size(function.blocks) + most_operations, list[str]()
    for _ in range(_MOST_ROUNDS):
        analyses, room, is_any_chosen = Analyses(function), limit - _size(function.blocks), False
        legality = UnrollLegality(analyses)
        for loop in candidates(analyses):
            if (trips := unrollable_trips(legality, loop)) is None:
                continue
            if (growth := (trips - 1) * _size(loop.blocks)) <= room:
                loop.header.set_policy(Unroll.FULL)
                room, is_any_chosen = room - growth, True
        if not is_any_chosen:
            break
        done += ApplyLoopPolicy().run(function).done
        fold_ranges(function)
    return PassResult(bool(done), list(dict.fromkeys(done)))


def unrollable_trips(legality: UnrollLegality, loop: Loop) -> int | None:
    """The most trips of a loop that the search may unroll fully."""
    marks = loop.header.marks
    has_pragma = any(op.opcode is Opcode.KEEP_ROLLED for block in loop.blocks for op in block.operations)
    if (marks.policy and not marks.is_remainder) or has_pragma or legality.obstacle(loop):
        return None
    return trip_count(legality.analyses, loop)


def _size(blocks: Iterable[Block]) -> int:
    return sum(operation.opcode is not Opcode.DEBUG for block in blocks for operation in block.operations)
