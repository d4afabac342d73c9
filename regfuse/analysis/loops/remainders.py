"""Recognizes the remainder loops of a compiler's unroller, which run the last `count % factor` trips."""

from regfuse.analysis.loops.exit_tests import counter_test, exit_tests
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import CASTS, Opcode
from regfuse.ssa.values import Constant, produced_by


def is_remainder(flow: ControlFlow, loop: Loop) -> bool:
    """Whether the unroller made this loop, in which case its mark is no tag of the user's."""
    return loop.header.marks.is_bare and counts_to_remainder(flow, loop)


def counts_to_remainder(flow: ControlFlow, loop: Loop) -> bool:
    """Whether its trip count is some `n & mask` or `n % factor`."""
    tests = (counter_test(flow, loop, c) for holding in exit_tests(flow, loop).values() for c in holding)
    for test in filter(None, tests):
        # The counter runs from zero up to that number, or from that number down.
        for end in test.bound, *test.phi.operands:
            while cast := produced_by(end, *CASTS):
                end = cast.operands[0]
            if (rest := produced_by(end, Opcode.AND, Opcode.UREM)) and isinstance(rest.operands[1], Constant):
                return True
    return False
