"""Picks an amount of unrolling for the loops that nobody tagged, as a candidate for the search.

    for (...) A    =>    [rolled] for (...) A    or    for (...) { A ; A }    or    A ; A ; A

The number of copies decides which float multiplies and adds can fuse, so a function in which that could
change a rounding is not unrolled.
"""

from dataclasses import dataclass

from regfuse.analysis.floats.rounding_hazards import blocks_deciding_rounding, can_round_otherwise
from regfuse.analysis.frequency import block_frequencies
from regfuse.analysis.manager import Analyses
from regfuse.passes.loops.legality import UnrollLegality
from regfuse.passes.loops.policy import ApplyLoopPolicy
from regfuse.passes.result import PassResult
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.machine import Machine
from regfuse.ssa.transforms.dead_code import remove_unreachable_blocks
from regfuse.ssa.values import Unroll
from regfuse.support.wording import counted

_MOST_TRIPS_IN_FULL = 3
_MOST_OPERATIONS = 3000  # beyond this, an unrolled body no longer fits an instruction cache


@dataclass(frozen=True, kw_only=True)
class UnrollUntagged:
    # 1 keeps loops rolled, and more unrolls the innermost; None fully unrolls those of a few trips.
    factor: int | None
    # Takes only one innermost loop: the one that is likely to run the most code if 1, the next if 2. A loop
    # that an earlier step has taken no longer counts.
    rank: int | None = None
    only_fallback: bool = False  # takes the general body of a specialized kernel, which is else only rolled

    def run(self, function: Function, machine: Machine) -> PassResult:
        remove_unreachable_blocks(function)
        analyses = Analyses(function)
        if self.factor == 1:
            return self._keep_rolled(analyses)
        if can_round_otherwise(function):
            return PassResult()

        untagged = [
            loop for loop in self._selected(analyses) if loop.header.marks.is_fallback == self.only_fallback
        ]
        outer = {loop.parent for loop in analyses.flow.loops}
        sizes = {block: len(block.operations) for block in analyses.flow.order}
        legality, is_any_chosen = UnrollLegality(analyses), False
        for loop in reversed(untagged):  # inner ones first, since their copies multiply
            copies = self.factor or _MOST_TRIPS_IN_FULL
            if (
                (loop not in outer if self.factor else _has_few_trips(analyses, loop))
                and copies * sum(sizes[block] for block in loop.blocks) <= _MOST_OPERATIONS
                and not legality.obstacle(loop)
            ):
                loop.header.set_policy(self.factor or Unroll.FULL)
                sizes.update({block: copies * sizes[block] for block in loop.blocks})
                is_any_chosen = True
        return PassResult(True, ApplyLoopPolicy().run(function).done) if is_any_chosen else PassResult()

    def _selected(self, analyses: Analyses) -> list[Loop]:
        flow = analyses.flow
        loops = [loop for loop in flow.loops if loop.header.marks.policy is None]
        if self.only_fallback or self.rank:
            loops = [loop for loop in loops if loop.header.marks.is_fallback == self.only_fallback]
        if not self.rank:
            return loops
        outer, runs = {loop.parent for loop in flow.loops}, block_frequencies(flow)
        innermost = [loop for loop in loops if loop not in outer]
        innermost.sort(key=lambda loop: -sum(runs[block] * len(block.operations) for block in loop.blocks))
        return innermost[self.rank - 1 : self.rank]

    def _keep_rolled(self, analyses: Analyses) -> PassResult:
        # How far a loop is unrolled also depends on the loops inside it and around it.
        fixed = blocks_deciding_rounding(analyses)
        chosen = [*filter(set(analyses.flow.loops_avoiding(fixed)).__contains__, self._selected(analyses))]
        if not chosen:
            return PassResult()
        for loop in chosen:
            loop.header.set_policy(Unroll.ROLLED)
        return PassResult(True, [f"{counted(len(chosen), 'untagged loop')} kept rolled"])


def _has_few_trips(analyses: Analyses, loop: Loop) -> bool:
    back_edges = analyses.ranges.most_back_edges(loop)
    tests_at_top = not any(source in loop.latches for source, _ in loop.exits)
    return back_edges is not None and back_edges < _MOST_TRIPS_IN_FULL + tests_at_top
