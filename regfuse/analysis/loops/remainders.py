"""Recognizes the remainder loops of a compiler's unroller, which run the last `count % factor` trips."""

from collections.abc import Iterator

from regfuse.analysis import conditions
from regfuse.analysis.loops.exit_tests import counter_test, exit_tests
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import ARITHMETIC, CASTS, Opcode, Predicate
from regfuse.ssa.values import Constant, Operation, Value, produced_by
from regfuse.support.graphs import reachable


def is_remainder(flow: ControlFlow, loop: Loop) -> bool:
    """Whether the unroller made this loop, in which case its mark is no tag of the user's."""
    return loop.header.marks.is_bare and counts_to_remainder(flow, loop)


def counts_to_remainder(flow: ControlFlow, loop: Loop) -> bool:
    """Whether its trip count is some `n & mask` or `n % factor`."""
    return any(_remainder_counts(flow, loop))


def finishes_untagged_loop(flow: ControlFlow, loop: Loop) -> bool:
    """Whether it is the remainder of a main loop that has no mark, and so had no pragma in the source.

    In PTX a remainder's mark looks like a tag. What tells them apart is the unroller's guard of the main
    loop: `(count - 1) * step >= (factor - 1) * step`, unsigned.
    """
    mains = [each for each in flow.loops if each.parent is loop.parent and not each.header.marks.policy]
    for rest in _remainder_counts(flow, loop):
        count, mask = rest.operands
        if rest.opcode is not Opcode.AND or not isinstance(mask, Constant) or not mask.value:
            continue
        for left, predicate, right in (each for main in mains for each in _guards(flow, main)):
            is_guard = (
                predicate is Predicate.UGE and isinstance(right, Constant) and not right.value % mask.value
            )
            if is_guard and left is not count and _inputs(left) & _inputs(count):
                return True
    return False


def _remainder_counts(flow: ControlFlow, loop: Loop) -> Iterator[Operation]:
    tests = (counter_test(flow, loop, c) for holding in exit_tests(flow, loop).values() for c in holding)
    for test in filter(None, tests):
        # The counter runs from zero up to that number, or from that number down.
        for end in test.bound, *test.phi.operands:
            while cast := produced_by(end, *CASTS):
                end = cast.operands[0]
            if (rest := produced_by(end, Opcode.AND, Opcode.UREM)) and isinstance(rest.operands[1], Constant):
                yield rest


def _guards(flow: ControlFlow, loop: Loop) -> list[conditions.Condition]:
    """What holds on the way into the loop, or into its preheader."""
    before = flow.immediate_dominator[loop.header]
    on_edge = conditions.on_edge(before, loop.header) if loop.header in before.successors else []
    return [*on_edge, *conditions.on_entry(flow, before)]


def _inputs(value: Value) -> set[Value]:
    def operands(each: Value) -> list[Value]:
        return operation.operands if (operation := produced_by(each, *ARITHMETIC)) else []

    return {each for each in reachable([value], operands) if not isinstance(each, Constant)}
