"""Branch folding: branches on the condition that a tested value was made from.

t = c ? 1 : 0 ; switch t { 1: A ; 0: B }    =>    branch c, A, B
"""

from collections.abc import Collection

from regfuse.analysis import conditions
from regfuse.analysis.path_constants import PathConstants
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.constructs import ConstructTree, merge_of
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import ARITHMETIC, Opcode
from regfuse.ssa.transforms.edges import (
    remove_other_edges,
    split_off_terminator,
    split_predecessors,
    taken_successor,
)
from regfuse.ssa.transforms.structured_folding import wrap_in_switch
from regfuse.ssa.types import FLAG, VOID
from regfuse.ssa.values import Block, Constant, Construct, Operation, Value, produced_by

_MOST_SEARCHED = 12  # values behind a test, for a flag that decides it


def fold_branches(function: Function, flow: ControlFlow, blocks: Collection[Block]) -> bool:
    """Rewrite each test in these blocks that one flag decides. Returns whether any changed."""
    constructs, is_changed = ConstructTree(function), False
    for block in blocks:
        branch = block.terminator
        for flag in _flags_behind(branch.operands[0]) if len(block.successors) > 1 else ():
            guesses = (PathConstants().also(conditions.implied_by(flag, truth)) for truth in (True, False))
            selectors = [guess.constant(branch.operands[0]) for guess in guesses]
            targets = [taken_successor(branch, selector) for selector in selectors if selector]
            if len(set(targets)) < 2:
                continue
            if branch.opcode is Opcode.BRANCH:
                branch.payload = branch.payload if targets == branch.targets else None  # its weights
                branch.operands, branch.targets = [flag], targets
            elif block in constructs.in_continue or any(
                len(flow.predecessors[target]) > 1 for target in targets if target is not merge_of(block)
            ):
                continue
            else:
                _switch_to_branch(function, block, flag, targets)
            is_changed = True
            break
    return is_changed


def _flags_behind(selector: Value) -> list[Value]:
    """The flags that a selector is computed from, the furthest first."""
    behind = [selector]
    for value in behind:
        if len(behind) < _MOST_SEARCHED and produced_by(value, Opcode.SELECT, *ARITHMETIC):
            assert isinstance(value, Operation)
            behind += [operand for operand in value.operands if not isinstance(operand, Constant)]
    return [value for value in behind[:0:-1] if value.type == FLAG]


def _switch_to_branch(function: Function, block: Block, flag: Value, targets: list[Block]) -> None:
    """Put a branch inside a switch with no cases, which stays since code may still break out of it."""
    test = split_off_terminator(function, block)
    wrap_in_switch(block, test, merge_of(block))
    remove_other_edges(test, targets)
    test.operations[-1] = Operation(Opcode.BRANCH, VOID, [flag], targets, location=test.terminator.location)
    test.construct = Construct(split_predecessors(function, [], block))
