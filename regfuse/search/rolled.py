"""Decides where rolled loops in LLVM IR get firm back edges.

A function that is rewritten for any reason gets them. No other is touched unless a loop that the user
tagged is in danger, so that input which needs nothing still gives the same PTX.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from regfuse.analysis.trips import counter_test, exit_tests
from regfuse.formats.llvm.instructions import Spelling
from regfuse.formats.llvm.metadata import says_only_rolled
from regfuse.formats.program import Program
from regfuse.passes.back_edges import rolled_loops, with_firm_back_edges
from regfuse.passes.outcome import Outcome
from regfuse.search.draft import Draft
from regfuse.ssa.flow import ControlFlow, Loop
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import CASTS, Opcode, Trait
from regfuse.ssa.values import Constant, produced_by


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
    return {name: with_firm_back_edges(f) for name, f in functions.items()}


def record_endangered(
    draft: Draft, function: Function, is_in_danger: Callable[[ControlFlow, Loop], bool]
) -> None:
    """Have the draft write the function, if one of its tagged loops is in danger."""
    if function.name in draft.functions:
        return
    loops = rolled_loops(
        function, lambda flow, loop: is_in_danger(flow, loop) and not is_remainder(flow, loop)
    )
    if loops:
        remarks = [f"the back edge of {loop} is rewritten, so that ptxas keeps it rolled" for loop in loops]
        draft.record(function.copy(), "loops", Outcome(changed=True, done=remarks))


def keep_clobbers(function: Function) -> None:
    """A pragma that clobbers memory is also a fence for the compiler, and that must outlive its lifting."""
    for block in function.blocks:
        for pragma in [op for op in block.operations if op.opcode is Opcode.KEEP_ROLLED]:
            if isinstance(spelling := pragma.payload, Spelling) and "memory}" in (spelling.template or ""):
                fence = replace(pragma.clone(), opcode=Opcode.OPAQUE, traits=Trait.READS | Trait.WRITES)
                fence.payload = replace(spelling, template='call void asm sideeffect "", "~{{memory}}"()')
                block.operations.insert(block.operations.index(pragma), fence)


def is_remainder(flow: ControlFlow, loop: Loop) -> bool:
    """Whether LLVM's unroller made and marked this loop, for the `count % factor` trips left over."""
    if not says_only_rolled(loop.header.marks):
        return False
    tests = (counter_test(flow, loop, c) for holding in exit_tests(flow, loop).values() for c in holding)
    for test in filter(None, tests):
        # The counter runs from zero up to that number, or from that number down.
        for end in test.bound, *test.phi.operands:
            while cast := produced_by(end, *CASTS):
                end = cast.operands[0]
            if (rest := produced_by(end, Opcode.AND, Opcode.UREM)) and isinstance(rest.operands[1], Constant):
                return True
    return False
