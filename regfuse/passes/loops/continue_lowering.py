"""Lowers a `continue` inside a `switch` to a `break` and a test after the switch.

    switch (x) { case 1: continue }    =>    switch (x) { case 1: c = true ; break } ; if (c) continue

In an unrolled copy, a `continue` breaks out of a switch around the body, which it can't do from within
another. Threads that continue only pass the merge block on their way, so convergence is unchanged.
"""

from collections.abc import Iterable
from itertools import chain

from regfuse.ssa.builder import Builder
from regfuse.ssa.constructs import ConstructTree, body_of, continue_target, merge_of
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.transforms.edges import split_predecessors
from regfuse.ssa.transforms.mem2reg import Variable, promote
from regfuse.ssa.transforms.reg2mem import demote_across_loops
from regfuse.ssa.types import FLAG
from regfuse.ssa.values import Block, Constant, Construct, Value


def can_lower_continues(constructs: ConstructTree, header: Block) -> bool:
    """Whether that takes no phi of a pointer or an image."""
    bodies = (body_of(switch, constructs.ends_around(switch)) for switch in _switches(constructs, header))
    return not any(map(constructs.leaks_handle, bodies))


def lower_continues(function: Function, headers: Iterable[Block]) -> None:
    constructs = ConstructTree(function)
    for header in headers:
        while (switches := _switches(constructs, header)) and can_lower_continues(constructs, header):
            continue_block = continue_target(header)
            assert continue_block
            _lower(
                function,
                switches[0],
                body_of(switches[0], constructs.ends_around(switches[0])),
                continue_block,
            )
            constructs = ConstructTree(function)


def _switches(constructs: ConstructTree, header: Block) -> list[Block]:
    """The switches that the loop continues from, the innermost first."""
    found: set[Block] = set()
    predecessors = (
        constructs.predecessors[continue_block] if (continue_block := continue_target(header)) else []
    )
    for source in filter(constructs.parent.__contains__, predecessors):
        for block in chain([source], constructs.headers_around(source)):
            if block is header or block in constructs.in_continue:
                break
            if block.terminator.opcode is Opcode.SWITCH:
                found.add(block)
    return [block for block in reversed(constructs.parent) if block in found] if found else []


def _lower(function: Function, switch: Block, body: dict[Block, None], continue_block: Block) -> None:
    if continue_block in switch.successors:
        body[split_predecessors(function, [switch], continue_block)] = None
    initial, _ = demote_across_loops(function, dict.fromkeys(body, Loop(switch, [], body)))
    continues, merge, test = Variable("continues"), merge_of(switch), Block()
    for block in body:
        branch = block.operations.pop()
        builder = Builder(block.operations, branch.location)
        if block is switch or continue_block in branch.targets:
            flag: Value = Constant(FLAG, block is not switch)
            if branch.opcode is Opcode.BRANCH and len(set(branch.targets)) > 1:
                flag = builder.xor(branch.operands[0], branch.targets[0] is not continue_block)
            builder.store(continues, flag)
        branch.targets = [test if target in (continue_block, merge) else target for target in branch.targets]
        block.operations.append(branch)
    builder = Builder(test.operations, switch.terminator.location)
    builder.branch(builder.load(continues, FLAG), continue_block, merge)
    switch.construct = Construct(test, payload=switch.construct and switch.construct.payload)
    function.blocks.append(test)
    promote(function, {**initial, continues: Constant(FLAG, 0)})
