"""Small edits to edges that keep phis right, and the plain form of a structured loop.

None changes which operations run, nor which threads run them together.
"""

from collections.abc import Sequence
from dataclasses import replace

from regfuse.ssa.builder import Builder
from regfuse.ssa.constructs import ConstructTree, body_of, continue_target, ends_of
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import VOID
from regfuse.ssa.values import Block, Construct, Operation


def unreachable_block() -> Block:
    return Block("", [Operation(Opcode.EXIT, VOID)])


def jump_block(target: Block) -> Block:
    return Block("", [Operation(Opcode.JUMP, VOID, [], [target])])


def redirect_edge(source: Block, old: Block, new: Block) -> None:
    """The phis of `old` forget the edge. Those of `new` are the caller's to extend."""
    source.terminator.targets = [new if target is old else target for target in source.terminator.targets]
    remove_incoming(old, source)


def remove_incoming(target: Block, source: Block) -> None:
    for phi in target.phis:
        index = phi.targets.index(source)
        del phi.operands[index], phi.targets[index]


def replace_incoming_block(target: Block, old: Block, new: Block) -> None:
    for phi in target.phis:
        phi.targets = [new if source is old else source for source in phi.targets]


def split_predecessors(function: Function, sources: Sequence[Block], target: Block) -> Block:
    """A new block, through which these predecessors reach the target."""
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
    """A new block that the given one now jumps to, and that ends as it did."""
    rest = Block("", [block.operations.pop()])
    Builder(block.operations, rest.terminator.location).jump(rest)
    for successor in rest.successors:
        replace_incoming_block(successor, block, rest)
    function.blocks.append(rest)
    return rest


def separate_loop_headers(function: Function) -> None:
    """Afterwards a loop's header ends in a jump, and is no merge block or continue target."""
    declared_by = {end: block for block in function.blocks for end in ends_of(block) if end is not block}
    nesting = ConstructTree(function)
    sources = nesting.sources

    def split(block: Block) -> Block:
        rest = split_off_terminator(function, block)
        for after in rest.successors:
            sources[after] = [*(source for source in sources[after] if source is not block), rest]
        return rest

    for header in filter(continue_target, nesting.parent):
        outer, continues_at_header = declared_by.get(header), continue_target(header) is header
        body = body_of(header) if outer or continues_at_header else {}
        if outer:
            entry = split_predecessors(
                function, [block for block in sources[header] if block not in body], header
            )
            _replace_end(outer, header, entry)
        if continues_at_header:
            _replace_end(header, header, split(next(block for block in sources[header] if block in body)))
        if header.terminator.opcode is not Opcode.JUMP:
            test = split(header)
            if set(test.successors).isdisjoint(ends_of(header)):
                test.construct = Construct(split_predecessors(function, [], header))


def drop_trip_hints(header: Block) -> None:
    """What the input promised of a structured loop's trips need not hold once those are cut differently."""
    if header.construct:
        header.marks = replace(header.marks, payload=None)


def _replace_end(header: Block, old: Block, new: Block) -> None:
    assert header.construct
    if header.construct.merge is old:
        header.construct = replace(header.construct, merge=new)
    else:
        header.construct = replace(header.construct, continue_target=new)
