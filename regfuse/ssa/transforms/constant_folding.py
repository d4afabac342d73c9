"""Constant folding of values and branches.

    c = 3 < 4 ; branch c, A, B    =>    jump A

structured_folding.py also folds the branches that open a construct.
"""

from collections import defaultdict
from collections.abc import Iterable

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.constructs import has_constructs
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import PURE, Opcode
from regfuse.ssa.simplify import simplified
from regfuse.ssa.transforms.dead_code import remove_dead_values, remove_unreachable_blocks
from regfuse.ssa.transforms.edges import merge_blocks, replace_with_jump, taken_successor
from regfuse.ssa.values import Block, Constant, Operation, Value


def remove_trivial_phis(function: Function) -> None:
    """Replace each phi that merges one value, perhaps with itself, by that value."""
    fold_values(function, [phi for block in function.blocks for phi in block.phis])


def fold_constants(function: Function) -> None:
    """Fold values and branches until nothing changes, then merge blocks and remove dead values."""
    while True:
        remove_unreachable_blocks(function)
        fold_values(function, [op for block in ControlFlow(function).order for op in block.operations])
        decided = [block for block in function.blocks if _fold_branch(block)]
        if not decided:
            break
    if not has_constructs(function):  # a driver reads those from the block boundaries
        merge_blocks(function, ControlFlow(function))
    remove_dead_values(function)


def fold_values(function: Function, operations: Iterable[Operation]) -> None:
    """Simplify these operations, and then whatever uses one that was simplified."""
    users: defaultdict[Value, list[Operation]] | None = None  # often nothing folds
    replacements: dict[Value, Value] = {}
    pending = [operation for operation in operations if operation.opcode in PURE][::-1]
    while pending:
        operation = pending.pop()
        if operation in replacements:
            continue
        if operation.opcode is Opcode.PHI:
            merged = {operand for operand in operation.operands if operand is not operation}
            simple = merged.pop() if len(merged) == 1 else None
        else:
            simple = simplified(operation)
        if simple is None or simple is operation:
            continue
        replacements[operation] = simple
        users = function.users() if users is None else users
        for user in users.pop(operation, []):
            user.operands = [simple if operand is operation else operand for operand in user.operands]
            users[simple].append(user)
            pending.append(user)
    function.replace_uses(replacements)
    function.erase([operation for operation in replacements if isinstance(operation, Operation)])


def _fold_branch(block: Block) -> bool:
    branch = block.terminator
    if branch.opcode not in (Opcode.BRANCH, Opcode.SWITCH) or block.construct:
        return False
    if not isinstance(selector := branch.operands[0], Constant):
        return False
    replace_with_jump(block, taken_successor(branch, selector))
    return True
