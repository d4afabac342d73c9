import pytest

from regfuse.formats.ptx.program import PtxProgram
from regfuse.passes.narrowing import Narrow
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.machine import PTXAS
from tests.passes.ptx_kernels import after, kernel, launch

INDEXED = "and.b32 %r3, %r2, 15; mul.wide.u32 %q, %r3, 4; add.s64 %d9, %p, %q;"
SELECTED = INDEXED + "selp.b64 CURSOR, %d9, CURSOR, %c;"
BRANCHED = "@%c bra SKIP; " + INDEXED + "mov.u64 CURSOR, %d9; SKIP:"


def chasing(move, count=3):
    """Each cursor starts in the thread's own bytes, and moves by what it reads there."""
    starts = "".join(f"add.s64 %d{n}, %p, {8 * n + 4};" for n in range(count))
    steps = "".join(
        f"ld.global.u32 %r2, [%d{n}]; mad.lo.s32 %r4, %r4, 5, %r2; setp.lt.s32 %c, %r4, 0;"
        + move.replace("CURSOR", f"%d{n}").replace("SKIP", f"SKIP{n}")
        for n in range(count)
    )
    return kernel(f"""{starts} mov.u32 %r4, %t;
    TOP: {steps} sub.s32 %n, %n, 1; setp.gt.s32 %c, %n, 0; @%c bra TOP;
    st.global.u32 [%d0], %r4;""")


def wide_phis(workers, text):
    after(workers, text, [Narrow()], launch(1), launch(5))
    function = PtxProgram(text).functions["k"].copy()
    Narrow().run(function, PTXAS)
    return sum(phi.type.bits == 64 for loop in ControlFlow(function).loops for phi in loop.header.phis)


@pytest.mark.parametrize(
    "move",
    [
        SELECTED,
        BRANCHED,
        SELECTED.replace("mul.wide.u32 %q, %r3, 4;", "mul.wide.s32 %q, %r3, -4; add.s64 %q, %q, 60;"),
        "and.b32 %r3, %r2, 7; mul.wide.u32 %q, %r3, 8; add.s64 CURSOR, %p, %q; add.s64 CURSOR, CURSOR, 4;",
    ],
    ids=["select", "branch", "backwards", "field"],
)
def test_cursors_into_one_array_become_narrow_indices(workers, move):
    assert wide_phis(workers, chasing(move)) == 0


def test_a_base_of_the_threads_own_must_serve_three_cursors(workers):
    assert wide_phis(workers, chasing(SELECTED, count=2)) == 2


def test_an_index_that_may_not_fit_stays_a_pointer(workers):
    move = SELECTED.replace("add.s64 %d9", "ld.param.u64 %d8, [k_s]; add.s64 %q, %q, %d8; add.s64 %d9")
    assert wide_phis(workers, chasing(move)) == 3


def test_a_base_that_changes_in_the_loop_is_no_base(workers):
    move = "and.b32 %r5, %n, 3; mul.wide.u32 %q, %r5, 16; add.s64 %d8, %p, %q;" + SELECTED.replace(
        "%p", "%d8"
    )
    assert wide_phis(workers, chasing(move)) == 0  # the index counts from `%p`, which doesn't change
