"""What LLVM's own ways with loops mean for a loop policy."""

from dataclasses import replace

from regfuse.analysis.loops.exit_tests import counter_test, exit_tests
from regfuse.formats.llvm.metadata import says_only_rolled
from regfuse.formats.llvm.reader.instructions import LlvmSpelling
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import CASTS, Opcode, Trait
from regfuse.ssa.values import Constant, produced_by


def keep_clobbers(function: Function) -> None:
    """A pragma that clobbers memory is also a fence for the compiler, and that must outlive its lifting."""
    for block in function.blocks:
        for pragma in [op for op in block.operations if op.opcode is Opcode.KEEP_ROLLED]:
            if isinstance(spelling := pragma.payload, LlvmSpelling) and "memory}" in (
                spelling.template or ""
            ):
                fence = replace(pragma.clone(), opcode=Opcode.OPAQUE, traits=Trait.READS | Trait.WRITES)
                fence.payload = replace(spelling, template='call void asm sideeffect "", "~{{memory}}"()')
                block.operations.insert(block.operations.index(pragma), fence)


def is_remainder(flow: ControlFlow, loop: Loop) -> bool:
    """Whether LLVM's unroller made and marked this loop, for the `count % factor` trips left over."""
    return says_only_rolled(loop.header.marks) and counts_to_remainder(flow, loop)


def counts_to_remainder(flow: ControlFlow, loop: Loop) -> bool:
    tests = (counter_test(flow, loop, c) for holding in exit_tests(flow, loop).values() for c in holding)
    for test in filter(None, tests):
        # The counter runs from zero up to that number, or from that number down.
        for end in test.bound, *test.phi.operands:
            while cast := produced_by(end, *CASTS):
                end = cast.operands[0]
            if (rest := produced_by(end, Opcode.AND, Opcode.UREM)) and isinstance(rest.operands[1], Constant):
                return True
    return False
