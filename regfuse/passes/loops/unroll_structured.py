"""Loop unrolling in structured control flow, where a `break` and a `continue` each need a construct to leave.

    loop { A ; step }    =>    loop { switch (0) { A } ; step ; A ; step }

The copies stand in one loop, which for full unrolling never goes round, and each copy's body in a switch with
no cases. Threads therefore come together where they did. Folding then removes the constructs that are idle.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx

from regfuse.analysis.manager import Analyses
from regfuse.passes.loops.unroll import (
    FullUnroll,
    PartialUnroll,
    UnrollPlan,
    chained_copies,
    continue_at,
    exact_back_edges,
    expand,
    is_convergent,
)
from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.constructs import body_of, continue_target, merge_of
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.transforms.edges import jump_block
from regfuse.ssa.transforms.mem2reg import Variable
from regfuse.ssa.transforms.structured_folding import fold_structured, wrap_in_switch
from regfuse.ssa.types import FLAG
from regfuse.ssa.values import Block, Constant, Construct, LoopMarks, Operation, Unroll, Value


def whole_construct(loop: Loop) -> Loop:
    """The loop with the code on its ways out, which each copy needs its own of."""
    return Loop(loop.header, loop.latches, body_of(loop.header))


@dataclass(frozen=True)
class StructuredFullUnroll(FullUnroll):
    final_tests: list[Operation]  # those of the last copy, once `expand` has made it

    @staticmethod
    def plan(loop: Loop, back_edges: int) -> "StructuredFullUnroll":
        return StructuredFullUnroll(whole_construct(loop), back_edges, [])

    def expand(self, variables: Mapping[Value, Variable]) -> list[Block]:
        loop, merge = self.loop, merge_of(self.loop.header)
        copies = chained_copies(loop, self.back_edges + 1)
        top, last = jump_block(copies[0][loop.header]), copies[-1]
        never = jump_block(top)
        top.construct = Construct(merge, never)
        for block, way in self._exit_successors.items():
            _force_branch(last[block], last.get(way, way))
        continue_at(loop, last, merge)
        _wrap_bodies(loop, copies)
        self.final_tests.extend(block.terminator for block in last.values() if len(block.successors) > 1)
        return [top, *(block for copy in copies for block in copy.values()), never]

    @cached_property
    def _exit_successors(self) -> dict[Block, Block]:
        """For the last trip: each branch that has only one way not to end at the back edge."""
        header = self.loop.header
        graph: nx.DiGraph[Block] = nx.DiGraph()
        graph.add_edges_from(
            (b, after) for b in self.loop.blocks for after in b.successors if after is not header
        )
        ends = [block for block in graph if block is merge_of(header) or not block.successors]
        leaving = {block for layer in nx.bfs_layers(graph.reverse(copy=False), ends) for block in layer}
        ways = {
            block: [after for after in block.successors if after in leaving and after is not header]
            for block in self.loop.blocks
            if block.terminator.opcode is Opcode.BRANCH
        }
        return {block: found[0] for block, found in ways.items() if len(found) == 1}


@dataclass(frozen=True)
class StructuredPartialUnroll(PartialUnroll):
    @staticmethod
    def plan(analyses: Analyses, loop: Loop, factor: int) -> "StructuredPartialUnroll":
        whole = whole_construct(loop)
        usual, plan = PartialUnroll.plan(analyses, loop, factor), StructuredPartialUnroll(whole, factor)
        if not (counter := usual.counter):
            return plan
        if (back_edges := exact_back_edges(analyses, loop, counter)) is not None:
            return replace(
                plan, counter=counter, untested=[n for n in range(factor) if n != back_edges % factor]
            )
        if is_convergent(whole) and not analyses.uniformity.has_uniform_trips(loop):
            return plan
        # Whatever leaves the main loop runs into the remainder, so nothing but the counter may end it.
        if counter.block in loop.latches or not _is_only_exit(analyses.flow, loop, counter.block):
            return plan
        return StructuredPartialUnroll(whole, factor, counter, usual.untested, True, usual.may_be_poison)

    def expand(self, variables: Mapping[Value, Variable]) -> list[Block]:
        loop, header, merge = self.loop, self.loop.header, merge_of(self.loop.header)
        copies = chained_copies(loop, self.factor)
        blocks = [block for copy in copies for block in copy.values()]
        if counter := self.counter:
            for test in (copies[number][counter.block] for number in self.untested):
                _force_branch(test, test.terminator.targets[counter.staying])
        if counter and self.has_remainder:
            test, rest = Block(), jump_block(header)
            for branch in (block.terminator for block in blocks):
                branch.targets = [rest if target is merge else target for target in branch.targets]
            builder = Builder(test.operations, counter.block.terminator.location)
            builder.branch(self.has_enough_trips(builder, variables), blocks[0], rest)
            blocks, merge = [test, *blocks, rest], rest
        top, continue_block = jump_block(blocks[0]), continue_target(header)
        assert continue_block
        top.name, top.construct = header.name, Construct(merge, copies[-1][continue_block])
        # Fresh marks promise nothing of the trips, and keep the driver from adding a factor of its own.
        top.marks = header.marks = LoopMarks(Unroll.ROLLED, header.marks.location)
        continue_at(loop, copies[-1], top)
        _wrap_bodies(loop, copies[:-1])
        copies[-1][header].construct = None
        return [top, *blocks]


def unroll_structured(function: Function, plans: Sequence[UnrollPlan]) -> None:
    """Carry out the plans, and fold. The loops must have separated headers, and share no block."""
    expand(function, plans)
    tests = [test for plan in plans if isinstance(plan, StructuredFullUnroll) for test in plan.final_tests]
    fold_structured(function)
    # A last copy that can also break is dead only if the counter's test is seen to fail there.
    analyses = Analyses(function)
    is_decided = False
    for test in tests:
        if (
            test in analyses.flow.position
            and (selector := analyses.ranges.at(test, 0).only_value) is not None
        ):
            test.operands, is_decided = [Constant(test.operands[0].type, selector)], True
    if is_decided:
        fold_structured(function)


def _force_branch(block: Block, taken: Block) -> None:
    block.terminator.operands = [Constant(FLAG, block.terminator.targets[0] is taken)]


def _wrap_bodies(loop: Loop, copies: Sequence[Mapping[Block, Block]]) -> None:
    continue_block = continue_target(loop.header)
    assert continue_block
    for copy in copies:
        wrap_in_switch(copy[loop.header], copy[loop.header].terminator.targets[0], copy[continue_block])


def _is_only_exit(flow: ControlFlow, loop: Loop, exiting: Block) -> bool:
    merge = merge_of(loop.header)
    (way_out,) = (after for after in exiting.successors if after not in loop)
    sources = flow.predecessors.get(merge, [])
    return flow.predecessors[way_out] == [exiting] and (
        way_out is merge or all(flow.dominates(way_out, source) for source in sources)
    )
