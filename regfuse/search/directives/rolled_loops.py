"""Decides where rolled loops get firm back edges.

In LLVM IR, a function that is rewritten for any reason gets them. No other is touched unless a loop that
the user tagged is in danger, so that input which needs nothing still gives the same PTX.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from regfuse.formats.llvm.loops import is_remainder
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
class FirmlyRolled:
    """A program that gives firm back edges to every function that it writes anew."""

    program: Program

    @property
    def functions(self) -> Mapping[str, Function]:
        return self.program.functions

    def write(self, rewritten: Mapping[str, Function]) -> bytes:
        return self.program.write(_firm(rewritten))

    def excerpt(self, rewritten: Mapping[str, Function]) -> bytes:
        return self.program.excerpt(_firm(rewritten))


def _firm(functions: Mapping[str, Function]) -> dict[str, Function]:
    return {name: with_pinned_back_edges(f) for name, f in functions.items()}


def firmly_rolled(
    start: PreparedModule, scope: Scope, options: Options, was_optimized: bool
) -> PreparedModule:
    if "loops" in options.passes:
        entries = start.pending.then(start.history).runs
        asked = {e.function for e in entries if e.family == "loops" and e.result.done}
        for name in filter(start.program.functions.__contains__, scope.functions):
            # An optimizer may have inlined a loop that was asked about into any function.
            is_asked = name in asked or bool(was_optimized and asked)
            _record_endangered(
                start.pending, start.function(name), may_be_unrolled if is_asked else can_lose_mark
            )
    return replace(start, program=FirmlyRolled(start.program))


def repair_llvm_loops(prepared: PreparedModule, scope: Scope, options: Options, ptx: str | None) -> None:
    """Adds the functions whose tagged loops ptxas may unroll, going by the baseline's PTX if there is any."""
    doubtful = set(scope.functions) if ptx is None else functions_that_may_unroll(ptx)
    for names in scope.reached.values() if "loops" in options.passes else ():
        # A back end may have inlined the function that has the loop.
        for name in names if doubtful.intersection(names) else ():
            _record_endangered(prepared.pending, prepared.function(name), may_be_unrolled)


def repair_ptx_loops(
    prepared: PreparedModule, names: Iterable[str], unrolls: Callable[[Function], bool]
) -> None:
    """For PTX input. `unrolls` tells whether ptxas makes less code of a repaired function."""
    for name in names:
        function = prepared.function(name).copy()
        loops = rolled_loops(function, may_be_unrolled)
        for loop in loops:  # the writer turns the test round unless the marks are as it read them
            loop.header.marks = replace(loop.header.marks, payload=None)
        if loops and unrolls(function):
            prepared.pending.record(function, "loops", _repaired(loops))


def _record_endangered(
    rewrite: Rewrite, function: Function, is_in_danger: Callable[[ControlFlow, Loop], bool]
) -> None:
    """Have the rewrite write the function, if one of its tagged loops is in danger."""
    if function.name in rewrite.functions:
        return
    loops = rolled_loops(
        function, lambda flow, loop: is_in_danger(flow, loop) and not is_remainder(flow, loop)
    )
    if loops:
        rewrite.record(function.copy(), "loops", _repaired(loops))


def _repaired(loops: list[Loop]) -> PassResult:
    done = [f"the back edge of {loop} is rewritten, so that ptxas keeps it rolled" for loop in loops]
    return PassResult(changed=True, done=done)
