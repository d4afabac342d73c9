"""Turns a `continue` inside a `switch` into a `break` and a test after the switch.

In an unrolled copy, a `continue` breaks out of a switch around the body, which it can't do from within
another. Threads that continue only pass the merge block on their way, so none runs anything in new company.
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


def can_lower_continues(nesting: ConstructTree, header: Block) -> bool:
    bodies = (body_of(switch, nesting.ends_around(switch)) for switch in _switches(nesting, header))
    return not any(map(nesting.leaks_handle, bodies))


def lower_continues(function: Function, headers: Iterable[Block]) -> None:
    nesting = ConstructTree(function)
    for header in headers:
        while (switches := _switches(nesting, header)) and can_lower_continues(nesting, header):
            resume = continue_target(header)
            assert resume
            _lift(function, switches[0], body_of(switches[0], nesting.ends_around(switches[0])), resume)
            nesting = ConstructTree(function)


def _switches(nesting: ConstructTree, header: Block) -> list[Block]:
    """Those that the loop continues from, the innermost first."""
    found: set[Block] = set()
    sources = nesting.sources[resume] if (resume := continue_target(header)) else []
    for source in filter(nesting.parent.__contains__, sources):
        for block in chain([source], nesting.headers_around(source)):
            if block is header or block in nesting.continuing:
                break
            if block.terminator.opcode is Opcode.SWITCH:
                found.add(block)
    return [block for block in reversed(nesting.parent) if block in found] if found else []


def _lift(function: Function, switch: Block, body: dict[Block, None], resume: Block) -> None:
    if resume in switch.successors:
        body[split_predecessors(function, [switch], resume)] = None
    initial, _ = demote_across_loops(function, dict.fromkeys(body, Loop(switch, [], body)))
    continues, merge, test = Variable("continues"), merge_of(switch), Block()
    for block in body:
        branch = block.operations.pop()
        builder = Builder(block.operations, branch.location)
        if block is switch or resume in branch.targets:
            flag: Value = Constant(FLAG, block is not switch)
            if branch.opcode is Opcode.BRANCH and len(set(branch.targets)) > 1:
                flag = builder.xor(branch.operands[0], branch.targets[0] is not resume)
            builder.store(continues, flag)
        branch.targets = [test if target in (resume, merge) else target for target in branch.targets]
        block.operations.append(branch)
    builder = Builder(test.operations, switch.terminator.location)
    builder.branch(builder.load(continues, FLAG), resume, merge)
    switch.construct = Construct(test, payload=switch.construct and switch.construct.payload)
    function.blocks.append(test)
    promote(function, {**initial, continues: Constant(FLAG, 0)})
