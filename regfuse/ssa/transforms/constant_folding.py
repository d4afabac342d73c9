"""Tidying that passes share: unreachable blocks, dead values, and what constants decide.

Merge blocks and continue targets of structured control flow always survive it.
"""

from collections.abc import Collection, Iterable

from regfuse.ssa.builder import simplified
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.constructs import has_constructs
from regfuse.ssa.function import Function, hide_from_debugger
from regfuse.ssa.opcodes import PURE, Opcode
from regfuse.ssa.transforms.edges import remove_incoming, replace_incoming_block
from regfuse.ssa.types import VOID
from regfuse.ssa.values import Block, Constant, Operation, Undefined, Value


def remove_unreachable_blocks(function: Function) -> None:
    """Afterwards no unreachable code refers to any value."""
    reachable = ControlFlow(function).rank
    if len(reachable) == len(function.blocks):
        return
    lost = {
        operation for block in function.blocks if block not in reachable for operation in block.operations
    }
    stubs: dict[Block, Operation] = {}
    for block in reachable:
        if construct := block.construct:
            stubs.setdefault(construct.merge, Operation(Opcode.EXIT, VOID))
            if construct.continue_target:
                stubs[construct.continue_target] = Operation(Opcode.JUMP, VOID, [], [block])
    function.blocks = [block for block in function.blocks if block in reachable or block in stubs]
    for block in reachable:
        _keep_incoming(block, reachable)
    for block in function.blocks:
        if block not in reachable:
            block.operations, block.construct = [stubs[block]], None
            for phi in (phi for header in block.successors for phi in header.phis):
                phi.operands.append(Undefined(phi.type, poison=True))
                phi.targets.append(block)
    for operation in function.operations():
        if operation.opcode is Opcode.DEBUG:
            hide_from_debugger(operation, lost)


def remove_dead_values(function: Function) -> None:
    """Remove pure operations that nothing with an effect depends on, cycles of them included."""
    pending = [
        operation
        for operation in function.operations()
        if operation.opcode not in PURE and operation.opcode is not Opcode.DEBUG
    ]
    needed = set(pending)
    while pending:
        for operand in pending.pop().operands:
            if isinstance(operand, Operation) and operand not in needed:
                needed.add(operand)
                pending.append(operand)
    function.erase([op for op in function.operations() if op.opcode in PURE and op not in needed])


def remove_trivial_phis(function: Function) -> None:
    """Replace each phi that merges one value, perhaps with itself, by that value."""
    fold_values(function, [phi for block in function.blocks for phi in block.phis])


def fold_constants(function: Function) -> None:
    """Fold values and branches until nothing changes, then join blocks that run in a straight line."""
    while True:
        remove_unreachable_blocks(function)
        fold_values(function, [op for block in ControlFlow(function).order for op in block.operations])
        decided = [block for block in function.blocks if _fold_branch(block)]
        if not decided:
            break
    _join_straight_lines(function)
    remove_dead_values(function)


def fold_values(function: Function, operations: Iterable[Operation]) -> None:
    """Simplify these operations, and then whatever uses one that was simplified."""
    users = function.users()
    replacements: dict[Value, Value] = {}
    pending = list(operations)[::-1]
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


def taken_successor(branch: Operation, selector: Constant) -> Block:
    """Where a branch or a switch goes for this value."""
    if isinstance(cases := branch.detail, tuple):
        return branch.targets[cases.index(selector.value) + 1 if selector.value in cases else 0]
    return branch.targets[0 if selector.value else 1]


def replace_with_jump(block: Block, taken: Block) -> None:
    """Replace the block's terminator with a jump to one of its successors."""
    remove_other_edges(block, [taken])
    block.operations[-1] = Operation(Opcode.JUMP, VOID, [], [taken], location=block.terminator.location)


def remove_other_edges(block: Block, kept: Collection[Block]) -> None:
    """Have the phis of the block's other successors forget it."""
    for successor in block.successors:
        if successor not in kept:
            remove_incoming(successor, block)


def _keep_incoming(block: Block, predecessors: Collection[Block]) -> None:
    for phi in block.phis:
        phi.operands = [value for value, source in phi.incoming() if source in predecessors]
        phi.targets = [source for source in phi.targets if source in predecessors]


def _join_straight_lines(function: Function) -> None:
    if has_constructs(function):
        return  # a driver reads its constructs from the block boundaries
    flow = ControlFlow(function)
    absorbed: set[Block] = set()
    for block in flow.order:
        while block not in absorbed and block.terminator.opcode is Opcode.JUMP:
            following = block.terminator.targets[0]
            if len(flow.predecessors[following]) != 1 or following.phis:
                break
            block.operations[-1:] = following.operations
            absorbed.add(following)
            for successor in block.successors:
                replace_incoming_block(successor, following, block)
    function.blocks = [block for block in function.blocks if block not in absorbed]
