"""Constant folding for structured control flow: folds branches, and removes the constructs left idle.

    loop { if (c) break ; A ; break }    =>    if (!c) A

Code only ever moves past a merge that a single edge reaches, so every operation is still run by the same
threads together. The function must be structured, and its loop headers separated.
"""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, field

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.constructs import ConstructTree, body_of, continue_target, merge_of
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.transforms.constant_folding import fold_values
from regfuse.ssa.transforms.dead_code import remove_dead_values, remove_unreachable_blocks
from regfuse.ssa.transforms.edges import merge_blocks, replace_with_jump, split_predecessors, taken_successor
from regfuse.ssa.types import VOID, integer
from regfuse.ssa.values import Block, Constant, Construct, LoopMarks, Operation

_MOST_FORKS = 32  # each nests the code one level deeper, and drivers recurse on that


def fold_structured(function: Function) -> None:
    """Fold values, branches and constructs until nothing changes."""
    while True:
        remove_unreachable_blocks(function)
        flow = ControlFlow(function)
        fold_values(function, [operation for block in flow.order for operation in block.operations])
        constructs = ConstructTree(function)
        # Inner constructs go first, so that what the snapshot says of the outer ones still holds.
        blocks = [block for block in reversed(constructs.parent) if block in flow.rank]
        folded = [block for block in blocks if _fold_block(function, flow, constructs, block)]
        if not folded and not merge_blocks(function, flow) and not _shorten_breaks(flow, constructs):
            break
    remove_dead_values(function)


def wrap_in_switch(block: Block, first: Block, merge: Block) -> None:
    """End the block in a switch with no cases: a construct that code may leave from any depth of `if`."""
    selector, location = Constant(integer(32), 0), block.terminator.location
    block.operations[-1] = Operation(Opcode.SWITCH, VOID, [selector], [first], detail=(), location=location)
    block.construct = Construct(merge)


def _fold_block(function: Function, flow: ControlFlow, constructs: ConstructTree, block: Block) -> bool:
    branch, taken = block.terminator, _known_successor(block)
    if not block.construct:
        if not taken or branch.opcode is Opcode.JUMP:
            return False
        header = constructs.loop_around(block)
        if header in branch.targets and header is not taken:
            return False  # a loop must have its back edge, taken or not
        replace_with_jump(block, taken)
        return True
    if continue_target(block) in flow.rank:
        return False
    is_cut = bool(taken and branch.opcode is Opcode.SWITCH and branch.detail)
    if taken and is_cut:
        replace_with_jump(block, taken)
        wrap_in_switch(block, taken, merge_of(block))
    outer_ends = constructs.ends_around(block)
    only_leaves = branch.opcode is Opcode.BRANCH and not outer_ends.isdisjoint(branch.targets)
    return (bool(taken or only_leaves) and _remove_construct(function, block, taken, outer_ends)) or is_cut


def _known_successor(block: Block) -> Block | None:
    branch = block.terminator
    if len(block.successors) == 1:
        return branch.targets[0]
    if branch.targets and isinstance(selector := branch.operands[0], Constant):
        return taken_successor(branch, selector)
    return None


@dataclass(eq=False)
class _Fork:
    """A branch that is to open a selection, which ends where the construct around it did."""

    block: Block
    outer: "_Fork | None"
    arrivals: list[Block] = field(default_factory=list)


def _remove_construct(function: Function, header: Block, taken: Block | None, outer_ends: Set[Block]) -> bool:
    """Remove a construct that chooses nothing. `if (c) leave; rest` in it becomes `if (!c) rest`."""
    merge, forks, opened = merge_of(header), list[_Fork](), set[Block]()
    stops = {*outer_ends, merge}
    pending: list[tuple[Block, _Fork | None]] = [(header, None)]
    while pending:
        block, fork = pending.pop()
        if block in opened or len(forks) > _MOST_FORKS:
            return False
        if block.construct and block is not header:
            edges = Counter(after for inner in body_of(block, stops) for after in inner.successors)
            if not edges[merge]:
                pending.append((merge_of(block), fork))
                continue
            if block.terminator.opcode is not Opcode.BRANCH or edges[merge_of(block)] > 1:
                return False
        opened.add(block)
        successors_taken = [taken] if block is header and taken else block.successors
        onward = [after for after in successors_taken if after not in outer_ends]
        if len(onward) > 1:
            forks.append(fork := _Fork(block, fork))
        if fork and merge in onward:
            fork.arrivals.append(block)
        pending += [(after, fork) for after in onward if after is not merge]

    if taken:
        replace_with_jump(header, taken)
    for block in opened:
        block.construct, block.marks = None, LoopMarks()
    for fork in reversed(forks):
        join = split_predecessors(function, fork.arrivals, merge)
        fork.block.construct = Construct(join)
        if fork.outer and fork.arrivals:
            fork.outer.arrivals.append(join)
    return True


def _shorten_breaks(flow: ControlFlow, constructs: ConstructTree) -> bool:
    """Have a branch leave its loop directly, rather than through a block that does nothing else."""
    is_changed = False
    for block in flow.order:
        if block.terminator.opcode is not Opcode.BRANCH or not (header := constructs.loop_around(block)):
            continue
        merge = merge_of(header)
        for index, step in enumerate(block.terminator.targets):
            is_empty = len(step.operations) == 1 and not step.construct and step.successors == [merge]
            is_arm = constructs.parent[step] is block and len(flow.predecessors[step]) == 1
            if is_empty and is_arm and merge not in block.successors:
                block.terminator.targets[index], is_changed = merge, True
                for phi in merge.phis:
                    phi.operands.append(phi.incoming_value(step))
                    phi.targets.append(block)
    return is_changed
