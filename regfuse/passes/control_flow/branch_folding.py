"""Rules that bring a test back to the condition which decides it, where a tag or a flag stood between.

Each rewrites only the blocks given, says whether it did, and leaves the folding to its caller.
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
    """Where one flag decides a test of a tag that was made from it, branch on the flag."""
    nesting, is_changed = ConstructTree(function), False
    for block in blocks:
        branch = block.terminator
        for flag in _flags_behind(branch.operands[0]) if len(block.successors) > 1 else ():
            guesses = (
                PathConstants().also(conditions.implied_by(flag, outcome)) for outcome in (True, False)
            )
            selectors = [guess.constant(branch.operands[0]) for guess in guesses]
            targets = [taken_successor(branch, selector) for selector in selectors if selector]
            if len(set(targets)) < 2:
                continue
            if branch.opcode is Opcode.BRANCH:
                branch.payload = branch.payload if targets == branch.targets else None  # its weights
                branch.operands, branch.targets = [flag], targets
            elif block in nesting.continuing or any(
                len(flow.predecessors[target]) > 1 for target in targets if target is not merge_of(block)
            ):
                continue
            else:
                _switch_to_branch(function, block, flag, targets)
            is_changed = True
            break
    return is_changed


def _flags_behind(selector: Value) -> list[Value]:
    """The furthest first."""
    behind = [selector]
    for value in behind:
        if len(behind) < _MOST_SEARCHED and produced_by(value, Opcode.SELECT, *ARITHMETIC):
            assert isinstance(value, Operation)
            behind += [operand for operand in value.operands if not isinstance(operand, Constant)]
    return [value for value in behind[:0:-1] if value.type == FLAG]


def _switch_to_branch(function: Function, block: Block, flag: Value, targets: list[Block]) -> None:
    """Code may break out of a switch from any depth, so its scope stays until folding finds it idle."""
    test = split_off_terminator(function, block)
    wrap_in_switch(block, test, merge_of(block))
    remove_other_edges(test, targets)
    test.operations[-1] = Operation(Opcode.BRANCH, VOID, [flag], targets, location=test.terminator.location)
    test.construct = Construct(split_predecessors(function, [], block))
