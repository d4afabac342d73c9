"""Decides which functions get their rolled loops' back edges pinned, so that ptxas heeds `nounroll`.

In LLVM IR, a function that is rewritten for any reason gets that. No other is touched unless a loop that
the user tagged may be unrolled, so that input which needs nothing still gives the same PTX. In PTX, a
function is repaired if ptxas then makes less code of it.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from regfuse.analysis.loops.remainders import is_remainder
from regfuse.formats.program import Program
from regfuse.passes.loops.keep_rolled import (
    can_lose_mark,
    may_be_unrolled,
    rolled_loops,
    with_pinned_back_edges,
)
from regfuse.passes.result import PassResult
from regfuse.search.candidates.rewrite import Rewrite
from regfuse.search.directives.apply import PreparedModule
from regfuse.search.options import Options
from regfuse.search.scope import Scope
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.targets.nvidia.nounroll import functions_that_may_unroll


@dataclass(frozen=True)
class _PinningProgram:
    """A program that pins the back edges of every function that it writes anew."""

    program: Program

    @property
    def functions(self) -> Mapping[str, Function]:
        return self.program.functions

    def write(self, rewritten: Mapping[str, Function]) -> bytes:
        return self.program.write(_pinned(rewritten))

    def excerpt(self, rewritten: Mapping[str, Function]) -> bytes:
        return self.program.excerpt(_pinned(rewritten))


def _pinned(functions: Mapping[str, Function]) -> dict[str, Function]:
    return {name: with_pinned_back_edges(f) for name, f in functions.items()}


def pin_llvm_loops(
    start: PreparedModule, scope: Scope, options: Options, was_optimized: bool
) -> PreparedModule:
    """The module with back edges pinned on writing, and with each function pending that needs it."""
    repairs = []
    if "loops" in options.passes:
        runs = start.pending.then(start.history).runs
        asked = {run.function for run in runs if run.family == "loops" and run.result.done}
        for name in filter(start.program.functions.__contains__, scope.functions):
            # An optimizer may have inlined a loop that was asked about into any function.
            is_asked = name in asked or bool(was_optimized and asked)
            repairs.append(_llvm_repair(start, name, may_be_unrolled if is_asked else can_lose_mark))
    return replace(start, program=_PinningProgram(start.program), pending=start.pending.then(*repairs))


def llvm_loop_repairs(prepared: PreparedModule, scope: Scope, ptx: str | None) -> Rewrite:
    """The functions whose tagged loops ptxas may unroll, going by the baseline's PTX if there is any."""
    suspects = set(scope.functions) if ptx is None else functions_that_may_unroll(ptx)
    # A back end may have inlined the function that has the loop.
    names = (name for reached in scope.reached.values() if suspects.intersection(reached) for name in reached)
    return Rewrite().then(*(_llvm_repair(prepared, name, may_be_unrolled) for name in dict.fromkeys(names)))


def ptx_loop_repairs(
    prepared: PreparedModule, names: Iterable[str], shrinks: Callable[[Function], bool]
) -> Rewrite:
    """The same for PTX input. `shrinks` tells whether ptxas makes less code of a repaired function."""
    repairs = Rewrite()
    for name in names:
        function = prepared.function(name).copy()
        loops = rolled_loops(function, may_be_unrolled)
        for loop in loops:  # the writer turns the test round unless the marks are as it read them
            loop.header.marks = replace(loop.header.marks, payload=None)
        if loops and shrinks(function):
            repairs.record(function, "loops", _repaired(loops))
    return repairs


def _llvm_repair(
    prepared: PreparedModule, name: str, is_at_risk: Callable[[ControlFlow, Loop], bool]
) -> Rewrite:
    """Has the function written anew, if it isn't already and one of its tagged loops is at risk."""
    repair, function = Rewrite(), prepared.function(name)
    if name in prepared.pending.functions:
        return repair
    if loops := rolled_loops(
        function, lambda flow, loop: is_at_risk(flow, loop) and not is_remainder(flow, loop)
    ):
        repair.record(function.copy(), "loops", _repaired(loops))
    return repair


def _repaired(loops: list[Loop]) -> PassResult:
    done = [f"the back edge of {loop} is rewritten, so that ptxas keeps it rolled" for loop in loops]
    return PassResult(changed=True, done=done)
