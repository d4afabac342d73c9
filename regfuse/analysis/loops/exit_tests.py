"""Finds a loop's exit tests, and the induction variables that they compare with a bound."""

from typing import NamedTuple

from regfuse.analysis import conditions
from regfuse.analysis.conditions import Condition
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Opcode, Predicate
from regfuse.ssa.values import Block, Constant, Operation, Value, produced_by


class CounterTest(NamedTuple):
    """The loop goes on only while `phi + offset` stands in this relation to a bound from outside it."""

    phi: Operation
    offset: int
    predicate: Predicate
    bound: Value


def exit_tests(flow: ControlFlow, loop: Loop) -> dict[Block, list[Condition]]:
    """For each exit that no trip can bypass, what holds when the loop is not left there."""
    tests = {}
    for block, _ in loop.exits:
        staying = [successor for successor in block.successors if successor in loop]
        if len(staying) == 1 and all(flow.dominates(block, latch) for latch in loop.latches):
            tests[block] = conditions.on_edge(block, staying[0])
    return tests


def counter_test(flow: ControlFlow, loop: Loop, condition: Condition) -> CounterTest | None:
    """The condition as a test of one of the loop's counters against an invariant bound, if it is one."""
    for counter, relation, bound in condition, condition.swapped:
        phi, offset = split_constant(counter)
        varies = isinstance(bound, Operation) and flow.block_of(bound) in loop
        if isinstance(phi, Operation) and phi in loop.header.phis and not varies:
            return CounterTest(phi, offset, relation, bound)
    return None


def split_constant(value: Value) -> tuple[Value, int]:
    """The value as another plus a constant."""
    if operation := produced_by(value, Opcode.ADD, Opcode.SUB):
        left, right = operation.operands
        if isinstance(right, Constant):
            return left, right.signed if operation.opcode is Opcode.ADD else -right.signed
        if isinstance(left, Constant) and operation.opcode is Opcode.ADD:
            return right, left.signed
    return value, 0
