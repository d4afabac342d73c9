"""Loops with bounded trip counts are unrolled fully, unless the user has tagged them."""

import pytest

from regfuse.formats.ptx.program import PtxProgram
from regfuse.passes.loops.marking import MarkLoops
from regfuse.passes.loops.unroll_bounded import UnrollBounded
from regfuse.passes.loops.unroll_untagged import UnrollUntagged
from regfuse.passes.specialize import LaunchFact, Specialize
from regfuse.ssa.machine import PTXAS
from regfuse.ssa.opcodes import ArgumentField
from regfuse.ssa.values import Unroll
from tests.passes.ptx_kernels import after, kernel, launch

ROLLED = '.pragma "nounroll";'
COUNTS = [launch(n) for n in range(1, 10)]


def work(mark):
    return f"ld.global.u32 %r9, [%p]; mad.lo.u32 %r9, %r9, {mark}, 1; st.global.u32 [%p], %r9;"


def loop(start="0", bound="%n", step=1, pragma="", mark=77):
    return f"""mov.u32 %r2, {start};
    $L{mark}: {pragma} {work(mark)}
    add.u32 %r2, %r2, {step}; setp.lt.u32 %c, %r2, {bound}; @%c bra $L{mark};"""


def split_loop(main_pragma="", guard="%r3, 3"):
    """As nvcc unrolls by four."""
    return kernel(f"""add.s32 %r3, %n, -1; and.b32 %r4, %n, 3; setp.lt.u32 %c, {guard}; @%c bra $Rest;
    sub.s32 %r5, %n, %r4;
    $Main: {main_pragma} {work(55) * 4}
    add.s32 %r5, %r5, -4; setp.ne.s32 %c, %r5, 0; @%c bra $Main;
    $Rest: setp.eq.s32 %c, %r4, 0; @%c bra $End;
    $Tail: {ROLLED} {work(77)}
    add.s32 %r4, %r4, -1; setp.ne.s32 %c, %r4, 0; @%c bra $Tail;
    $End:""")


def where_n_is(n):
    return Specialize(facts=(LaunchFact(ArgumentField(1, 0, 32), n, n),))


def test_each_thread_makes_its_own_trips(workers):
    text = kernel(f"and.b32 %r3, %r1, 7; {loop('%r3', 10, step=4)}")
    new = after(workers, text, [UnrollBounded()], launch(block=8))
    assert new.count(", 77") == 3


@pytest.mark.parametrize(
    ("body", "step"),
    [
        (loop(bound=4, pragma=ROLLED), UnrollBounded()),
        (loop(bound=4).replace("add.u32", f"{ROLLED} add.u32"), UnrollBounded()),
        (loop(bound=4).replace("add.u32", "activemask.b32 %r8; add.u32"), UnrollBounded()),
        (loop(), UnrollBounded()),
        (loop(bound=9), UnrollBounded(most_trips=8)),
        (loop(bound=8), UnrollBounded(most_operations=20)),
    ],
    ids=["tagged", "tagged further in", "not to be copied", "unbounded", "too many trips", "too large"],
)
def test_other_loops_stay(body, step):
    assert not step.run(PtxProgram(kernel(body)).functions["k"], PTXAS).changed


def test_a_known_count_unrolls_the_main_loop_and_its_remainder(workers):
    new = after(workers, split_loop(), [where_n_is(7), UnrollBounded()], *COUNTS)
    assert (new.count(", 77"), new.count(ROLLED)) == (3 + 1, 1)  # with the fallback's one


@pytest.mark.parametrize("text", [split_loop(ROLLED), split_loop(guard="%n, 4")], ids=["factor", "by hand"])
def test_a_remainder_that_the_user_asked_for_stays_rolled(text):
    assert not UnrollBounded().run(PtxProgram(text).functions["k"], PTXAS).changed


@pytest.mark.parametrize("marker", [MarkLoops(policies={"$Tail": Unroll.ROLLED}), MarkLoops(capped=True)])
def test_an_option_makes_a_tag_of_a_remainders_mark(marker):
    function = PtxProgram(split_loop()).functions["k"]
    assert UnrollBounded().run(function.copy(), PTXAS).changed
    assert marker.run(function).changed
    assert not UnrollBounded().run(function, PTXAS).changed


def test_a_factor_spares_the_fallback_which_may_be_rolled(workers):
    steps = [where_n_is(8), UnrollUntagged(factor=4), UnrollUntagged(factor=1, only_fallback=True)]
    new = after(workers, kernel(loop()), steps, *COUNTS)
    assert (new.count(", 77"), new.count(ROLLED)) == (4 + 1, 2)


def test_each_loop_can_have_its_own_factor(workers):
    hot = loop(bound=8, mark=55).replace("add.u32", f"{work(33)} add.u32")
    steps = [UnrollUntagged(factor=4, rank=1), UnrollUntagged(factor=2)]
    new = after(workers, kernel(loop(bound=8) + hot), steps, launch())
    assert (new.count(", 55"), new.count(", 77")) == (4, 2)
