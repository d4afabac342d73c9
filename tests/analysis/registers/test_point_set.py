"""Sets of points and live ranges, against plain sets and a plain walk on random graphs."""

import random

from regfuse.analysis.registers.live_through import LiveThrough
from regfuse.analysis.registers.point_set import PointSet
from tests.ssa.test_cfg import flow_of


def members(points):
    return {point for stretch in points.stretches() for point in range(stretch.start, stretch.stop)}


def random_points(rng):
    points, plain = PointSet(), set()
    for first in rng.choices(range(30), k=rng.randrange(6)):
        last = first + rng.randrange(4)
        points.add(first, last)
        plain.update(range(first, last + 1))
    return points, plain


def test_points_behave_as_a_set():
    rng = random.Random(0)
    for _ in range(500):
        (points, plain), (others, plain_others) = random_points(rng), random_points(rng)
        assert {point for point in range(-1, 35) if point in points} == plain
        assert points.overlaps(others) == bool(plain & plain_others)
        points |= others
        points.add(40, 40)
        assert (members(points), members(others)) == (plain | plain_others | {40}, plain_others)
        assert all(stretch.stop not in points for stretch in points.stretches())


def test_an_approach_is_what_reaches_a_block_without_passing_its_dominator():
    rng, size, irreducible = random.Random(0), 40, 0
    for _ in range(60):
        # Mostly short edges, which make a deep dominator tree.
        steps = [[1, *rng.choices([-9, -2, 0, 2, 3], k=rng.choice([0, 0, 1]))] for _ in range(size)]
        flow = flow_of([[n + step for step in each if 0 < n + step < size] for n, each in enumerate(steps)])
        approaches = LiveThrough(flow, flow.rank, flow.rank)
        irreducible += bool(flow.irreducible)
        for top in flow.order[:-1:3]:
            below = [block for block in flow.order if block is not top and flow.dominates(top, block)]
            users, points, reaching = rng.sample(below, min(2, len(below))), PointSet(), set()
            approaches.add(points, top, users)
            while users:
                fresh = set(flow.predecessors[users.pop()]) - reaching - {top}
                reaching |= fresh
                users += fresh
            assert members(points) == {flow.rank[block] for block in reaching}
    assert 5 < irreducible < 55
