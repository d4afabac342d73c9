from random import Random

import pytest

from regfuse.formats.ptx.program import PtxProgram
from regfuse.passes.control_flow.flattening import FlattenBranches
from regfuse.ssa.machine import PTXAS
from tests.passes.ptx_kernels import after, kernel, launch

START = "".join(f"ld.global.u32 %r{n}, [%p+{4 * n}];" for n in range(2, 6))
END = "".join(f"st.global.u32 [%p+{4 * n}], %r{n};" for n in range(2, 6))


def branches_left(workers, body):
    return after(workers, kernel(START + body + END), [FlattenBranches()], launch(3, block=32)).count("bra")


def guarding(arm, test="setp.lt.s32 %c, %r2, 0;"):
    return f"{test} @%c bra SKIP; {arm} SKIP:"


def test_a_nest_of_float_arms_becomes_selects(workers):
    body = """setp.lt.s32 %c, %r2, 0; @%c bra ELSE;
    setp.lt.s32 %c, %r3, 0; @%c bra DONE; cvt.rn.f32.s32 %r4, %r5; neg.f32 %r4, %r4; bra.uni DONE;
    ELSE: add.s32 %r4, %r4, 1;
    DONE:"""
    assert branches_left(workers, body) == 0


def test_a_chain_of_tests_becomes_one_and_its_store_stays_behind_it(workers):
    tests = "".join(f"setp.lt.s32 %c, %r{n}, 0; mov.u32 %r5, {n}; @%c bra SKIP;" for n in (2, 3, 4))
    assert branches_left(workers, tests + "st.global.u32 [%p], 0; SKIP:") == 1


@pytest.mark.parametrize(
    "body",
    [
        guarding("ld.global.u32 %r3, [%p];"),
        guarding("div.u32 %r3, %r3, %n;"),
        guarding("cvt.rn.f32.u32 %r3, %r3; sqrt.rn.f32 %r3, %r3;"),
        guarding("mad.lo.s32 %r3, %r3, %r3, 1;" * 8),
        guarding("add.s32 %r3, %r3, 1;", "setp.lt.s32 %c, %n, 0;"),
    ],
    ids=["load", "division", "root", "long", "uniform"],
)
def test_other_branches_stay(workers, body):
    assert branches_left(workers, body) == 1


def test_nothing_changes_where_lanes_can_see_who_is_with_them():
    for following, changes in ("", True), ("activemask.b32 %r4;", False):
        function = PtxProgram(kernel(START + guarding("add.s32 %r3, %r3, 1;") + following + END)).functions[
            "k"
        ]
        assert FlattenBranches().run(function.copy(), PTXAS).changed == changes


def test_random_forward_branches_in_a_loop_keep_every_byte(workers):
    gone = 0
    for random in map(Random, range(10)):
        lines = []
        for number in range(8):
            a, b, c = (f"%r{random.randrange(2, 6)}" for _ in range(3))
            guard = random.choice(("@%c", "@%c", "@!%c", "@!%c", ""))
            lines += [f"L{number}: mad.lo.s32 {a}, {b}, 12345, {c}; setp.lt.s32 %c, {a}, 0;"]
            lines += [f"st.global.u32 [%p], {a};"] * (random.random() < 0.15)
            lines += [f"{guard} bra L{min(8, number + random.randint(2, 3))};"]
        body = "\n".join(lines) + "L8: sub.s32 %n, %n, 1; setp.gt.s32 %c, %n, 0; @%c bra L0;"
        gone += body.count("bra") - branches_left(workers, body)
    assert gone >= 20
