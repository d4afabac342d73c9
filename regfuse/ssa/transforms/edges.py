"""Edits to edges and blocks that keep phis right: split, redirect, merge (LLVM's BasicBlockUtils).

None changes which threads run an operation together.
"""

from collections.abc import Collection, Sequence

from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.constructs import continue_target, ends_of
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import VOID
from regfuse.ssa.values import Block, Constant, Operation


def unreachable_block() -> Block:
    return Block("", [Operation(Opcode.EXIT, VOID)])


def jump_block(target: Block) -> Block:
    return Block("", [Operation(Opcode.JUMP, VOID, [], [target])])


def redirect_edge(source: Block, old: Block, new: Block) -> None:
    """Send an edge elsewhere. The phis of `old` lose its entry; the caller must give those of `new` one."""
    source.terminator.targets = [new if target is old else target for target in source.terminator.targets]
    remove_incoming(old, source)


def remove_incoming(target: Block, source: Block) -> None:
    """Remove a predecessor's entry from the target's phis."""
    for phi in target.phis:
        index = phi.targets.index(source)
        del phi.operands[index], phi.targets[index]


def replace_incoming_block(target: Block, old: Block, new: Block) -> None:
    """Replace one predecessor with another in the target's phis."""
    for phi in target.phis:
        phi.targets = [new if source is old else source for source in phi.targets]


def split_predecessors(function: Function, sources: Sequence[Block], target: Block) -> Block:
    """Insert and return a block through which these predecessors reach the target."""
    join = jump_block(target) if sources else unreachable_block()
    for phi in target.phis if sources else ():
        values = [phi.incoming_value(source) for source in sources]
        merged = values[0]
        if len(set(values)) > 1:
            merged = Operation(Opcode.PHI, phi.type, values, list(sources), name=phi.name)
            join.operations.insert(-1, merged)
        phi.operands.append(merged)
        phi.targets.append(join)
    for source in sources:
        redirect_edge(source, target, join)
    function.blocks.append(join)
    return join


def split_off_terminator(function: Function, block: Block) -> Block:
    """Move a block's terminator to a new block that it jumps to, and return that."""
    rest = Block("", [block.operations.pop()])
    Builder(block.operations, rest.terminator.location).jump(rest)
    for successor in rest.successors:
        replace_incoming_block(successor, block, rest)
    function.blocks.append(rest)
    return rest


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
    """Remove the block from the phis of its successors, except those kept. The terminator is unchanged."""
    for successor in block.successors:
        if successor not in kept:
            remove_incoming(successor, block)


def merge_blocks(function: Function, flow: ControlFlow) -> bool:
    """Merge each block into its only predecessor, if that ends in a jump. Returns whether any was merged."""
    ends = {end for block in flow.order for end in ends_of(block)}
    absorbed: set[Block] = set()
    for block in flow.order:
        while block not in absorbed and not block.construct and block.terminator.opcode is Opcode.JUMP:
            following = block.terminator.targets[0]
            is_structural = following in ends or continue_target(following)
            if is_structural or len(flow.predecessors[following]) > 1 or following.phis:
                break
            block.operations[-1:], block.construct = following.operations, following.construct
            absorbed.add(following)
            for successor in block.successors:
                replace_incoming_block(successor, following, block)
    function.blocks = [block for block in function.blocks if block not in absorbed]
    return bool(absorbed)
