"""Derives the comparisons that hold once a flag is known, or control has taken an edge."""

from typing import NamedTuple

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Opcode, Predicate, Trait
from regfuse.ssa.types import FLAG, as_signed
from regfuse.ssa.values import Block, Constant, Operation, Value, produced_by

# Conditions are trees that share subtrees; this keeps a long chain from being walked at every link.
_MOST_CONDITIONS = 32
_MOST_CASES = 4
_EXTREMES = (Opcode.UMAX, Opcode.UMIN, Predicate.UGE), (Opcode.SMAX, Opcode.SMIN, Predicate.SGE)

Case = list[tuple[Value, bool]]  # flags, each with its outcome


class Condition(NamedTuple):
    """A comparison that is true, with neither side poison."""

    left: Value
    predicate: Predicate
    right: Value

    @property
    def swapped(self) -> "Condition":
        return Condition(self.right, self.predicate.swapped, self.left)


def implied_by(flag: Value, outcome: bool) -> list[Condition]:
    """The conditions that hold when the flag has this outcome.

    Never looks through a freeze, whose result says nothing about a poison operand.
    """
    conditions: list[Condition] = []
    pending = [(flag, outcome)]
    while pending and len(conditions) < _MOST_CONDITIONS:
        flag, outcome = pending.pop()
        conditions.append(Condition(flag, Predicate.EQ, Constant(FLAG, outcome)))
        if not isinstance(flag, Operation):
            continue
        opcode, operands = flag.opcode, flag.operands
        if isinstance(flag.detail, Predicate):
            predicate = flag.detail if outcome else flag.detail.negated
            if Trait.SAME_SIGN in flag.traits and predicate.startswith("u"):
                conditions.append(Condition(operands[0], Predicate(f"s{predicate[1:]}"), operands[1]))
            conditions.append(Condition(operands[0], predicate, operands[1]))
        elif opcode is (Opcode.AND if outcome else Opcode.OR):
            pending += [(operand, outcome) for operand in operands]
        elif opcode is Opcode.XOR and isinstance(operands[1], Constant):
            pending.append((operands[0], outcome != bool(operands[1].value)))
        elif opcode is Opcode.SELECT:
            for taken, (arm, other) in (True, operands[1:]), (False, operands[:0:-1]):
                if other == Constant(FLAG, not outcome):  # a short-circuit `and` or `or`
                    pending += [(operands[0], taken), (arm, outcome)]
    return conditions


def on_edge(source: Block, target: Block) -> list[Condition]:
    """The conditions that hold when control goes from one block to the other."""
    branch = source.terminator
    if len(source.successors) < 2:
        return []
    if branch.opcode is Opcode.BRANCH:
        return implied_by(branch.operands[0], branch.targets[0] is target)
    if not isinstance(branch.detail, tuple):
        return []
    selector, cases = branch.operands[0], sorted(zip(branch.detail, branch.targets[1:], strict=True))
    if branch.targets[0] is target:
        # An interval sheds only its ends, so the excluded cases are tried from each side.
        excluded = [case for case, destination in cases if destination is not target][:_MOST_CONDITIONS]
        relations = [(Predicate.NE, case) for case in [*excluded, *reversed(excluded)]]
    else:
        included = [case for case, destination in cases if destination is target]
        signed = [as_signed(case, selector.type.bits) for case in included]
        relations = [(Predicate.UGE, included[0]), (Predicate.ULE, included[-1])]
        relations += [(Predicate.SGE, min(signed)), (Predicate.SLE, max(signed))] if signed[1:] else []
    return [Condition(selector, predicate, Constant(selector.type, case)) for predicate, case in relations]


def on_entry(flow: ControlFlow, block: Block) -> list[Condition]:
    """What the only way into a block establishes, for all the code that the block dominates."""
    entries = [source for source in flow.predecessors[block] if not flow.dominates(block, source)]
    return on_edge(entries[0], block) if len(entries) == 1 else []


def cases_of_step(total: Operation) -> list[Case]:
    """Cases that cover a sum whose step comes from testing its other term; none for anything else.

    LLVM turns `if (x < 3) x++` into `x + zext(x < 3)`, which only looks bounded one case at a time.
    """
    if total.opcode not in (Opcode.ADD, Opcode.SUB):
        return []
    for base, step in total.operands, total.operands[::-1]:
        cases: list[Case] = []
        pending: list[tuple[Value, Case]] = [(step, [])]
        while pending:
            value, case = pending.pop()
            choice = produced_by(value, Opcode.SELECT, Opcode.ZEXT, Opcode.SEXT)
            if choice and choice.operands[0].type == FLAG and len(cases) + len(pending) + 2 <= _MOST_CASES:
                flag, *arms = choice.operands
                if_true, if_false = arms or (flag, flag)
                pending += [(if_true, [*case, (flag, True)]), (if_false, [*case, (flag, False)])]
            else:
                cases.append(case)
        tests = (test for case in cases for flag, outcome in case for test in implied_by(flag, outcome))
        if any(base is test.left or base is test.right for test in tests):
            return cases
    return []


def order_of_extremes(left: Value, right: Value) -> Predicate | None:
    """The order by which `left` is at least `right`, because it is a maximum or `right` is a minimum."""
    for most, least, order in _EXTREMES:
        maximum, minimum = produced_by(left, most), produced_by(right, least)
        below_left = {left, *(maximum.operands if maximum else ())}
        if not below_left.isdisjoint((right, *(minimum.operands if minimum else ()))):
            return order
    return None
