"""Compares dominators, loops and irreducibility with their definitions, on random graphs."""

import random
from itertools import product

import networkx as nx
import pytest

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import VOID
from regfuse.ssa.values import Block, Operation
from regfuse.support import limits
from regfuse.support.errors import InputError


def flow_of(successors):
    blocks = [Block(str(number)) for number in range(len(successors))]
    for block, targets in zip(blocks, successors, strict=True):
        block.operations.append(Operation(Opcode.EXIT, VOID, [], [blocks[target] for target in targets]))
    return ControlFlow(Function("f", [], blocks))


@pytest.fixture(scope="module")
def flows():
    rng = random.Random(0)
    return [
        flow_of([rng.choices(range(1, 7), k=rng.choice([0, 1, 2, 2, 3])) for _ in range(7)])
        for _ in range(400)
    ]


def reached(starts, avoiding=()):
    seen, pending = set(), list(starts)
    while pending:
        if (block := pending.pop()) not in seen and block not in avoiding:
            seen.add(block)
            pending += block.successors
    return seen


def test_the_order_has_the_reachable_blocks_with_dominators_first(flows):
    for flow in flows:
        assert set(flow.order) == reached([flow.entry])
        assert all(flow.rank[parent] < flow.rank[block] for block, parent in flow.immediate_dominator.items())


def test_a_block_dominates_what_cannot_be_reached_without_it(flows):
    for flow in flows:
        for first, second in product(flow.order, repeat=2):
            assert flow.dominates(first, second) == (second not in reached([flow.entry], [first]))


def test_joins_are_where_dominance_ends_and_ends_again(flows):
    for flow in flows:
        ends = nx.dominance_frontiers(flow.graph, flow.entry)
        frontiers = nx.DiGraph((block, join) for block in ends for join in ends[block])
        for block, top in product(flow.order, repeat=2):
            joins = {each for join in ends[block] for each in (join, *nx.descendants(frontiers, join))}
            below = {join for join in joins if join is not top and flow.dominates(top, join)}
            assert flow.iterated_frontier([block], top) == below


def test_a_loop_is_what_its_header_dominates_and_can_return_to_it(flows):
    for flow in flows:
        for header in flow.order:
            outside = [block for block in flow.order if not flow.dominates(header, block)]
            body = {b for b in flow.order if b not in outside and header in reached(b.successors, outside)}
            loop = flow.loop_headed_by(header)
            assert [block for block in flow.order if block in body] == list(loop.blocks if loop else ())
            exits = [(b, a) for b in flow.order for a in b.successors if b in body and a not in body]
            assert exits == (loop.exits if loop else [])
        for block in flow.order:
            around = sorted((loop for loop in flow.loops if block in loop), key=lambda loop: len(loop.blocks))
            assert (flow.loops_around(block), flow.depth(block)) == (around, len(around))


def test_a_block_is_irreducible_if_it_can_repeat_without_its_loops_making_a_trip(flows):
    for flow in flows:
        for block in flow.order:
            # Leaving a loop and entering it again is no trip of it.
            back_edges = {(latch, loop.header) for loop in flow.loops_around(block) for latch in loop.latches}
            seen, pending = set(), [block]
            while pending:
                source = pending.pop()
                fresh = {target for target in source.successors if (source, target) not in back_edges} - seen
                seen |= fresh
                pending += fresh
            assert block in flow.irreducible or block not in seen
    assert 50 < sum(bool(flow.irreducible) for flow in flows) < len(flows) - 50


def test_only_cycles_with_several_entries_are_irreducible():
    assert not flow_of([[1], [1, 2], [1, 3, 2], []]).irreducible
    assert {block.name for block in flow_of([[1, 2], [2], [1, 3], [3]]).irreducible} == {"1", "2"}


def test_a_long_chain_needs_no_recursion():
    flow = flow_of([*([number + 1] for number in range(3000)), [1]])
    assert flow.dominates(flow.order[1], flow.order[-1])
    assert [len(loop.blocks) for loop in flow.loops] == [3000]


def nest(depth):
    """The headers, then the latches from the inside out."""
    headers = [[number + 1] for number in range(depth + 1)]
    return flow_of([*headers, *([depth - n, depth + n + 2] for n in range(depth)), []])


def test_a_nest_may_be_as_deep_as_the_limit_and_no_deeper():
    loops = nest(limits.LOOP_NESTING).loops
    assert [len(loop.blocks) for loop in loops] == list(range(2 * limits.LOOP_NESTING, 0, -2))
    with pytest.raises(InputError, match="loops are nested more than 1000 deep"):
        nest(limits.LOOP_NESTING + 1).depth(loops[0].header)
