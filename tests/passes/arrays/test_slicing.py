"""A specialized body's arrays shrink to what its ranges allow, and take no more stack than before."""

import pytest

from regfuse.analysis.frequency import loop_weight
from regfuse.formats.ptx.program import PtxProgram
from regfuse.passes.arrays.slicing import slice_arrays
from regfuse.passes.arrays.to_shared import ArraysToShared
from regfuse.passes.result import PassResult
from regfuse.passes.specialize import LaunchFact, Specialize
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.machine import PTXAS
from regfuse.ssa.opcodes import ArgumentField
from tests.passes import single_pass
from tests.passes.arrays.depots import WORDS, assert_same_bytes, depot, rewritten, sizes
from tests.passes.arrays.kernels import ESCAPING, MOVABLE

ROW = 32 * 4
WALK = """st.local.u32 [%p], %x; st.local.u32 [%p+128], %y; ld.local.u32 %z, [%p]; ld.local.u32 %w, [%p+128];
add.s64 %p, %p, 4;"""
GENERIC = WORDS.replace(".local", "").replace("\n", "cvta.local.u64 %e, %e; cvta.local.u64 %f, %f;")
VECTORS = """mul.wide.s32 %d, %i, 16; add.s64 %e, %b, %d; st.local.v4.u32 [%e], {%x, %y, %z, %w};
ld.local.v2.u32 {%x, %y}, [%e+8]; ld.local.u32 %z, [%e+4];"""


def up_to(count):
    return Specialize(facts=(LaunchFact(ArgumentField(2, 0, 32), 1, count),))


class Slice:
    def run(self, function, machine):
        slice_arrays(function, set(function.operations()))
        return PassResult()


@pytest.mark.parametrize("trip", [WORDS, WALK, GENERIC, VECTORS], ids=["words", "walk", "generic", "vectors"])
def test_slices_share_the_general_stack_and_then_fit_in_shared_memory(workers, trip):
    before = depot(trip)
    count = 2 if trip is VECTORS else 4
    sliced = rewritten(before, up_to(count))
    moved = rewritten(before, up_to(count), ArraysToShared(most_bytes=8 * ROW))
    assert "__regfuse_array0" in sliced
    assert sum(sizes(sliced, "local")) <= 256
    assert sizes(moved, "shared") == [8 * ROW]
    for after in sliced, moved:
        assert_same_bytes(workers, before, after, count, count + 1)


def test_an_index_that_may_run_into_the_next_array_keeps_them_together(workers):
    overrun = "mul.wide.s32 %d, %i, 4; add.s64 %e, %a, %d; st.local.u32 [%e], %x; ld.local.u32 %z, [%b];"
    before = depot(overrun)
    after = rewritten(before, up_to(33), ArraysToShared(most_bytes=40 * ROW))
    assert_same_bytes(workers, before, after, 33)


def test_both_bodies_take_the_same_rows(workers):
    before = depot(WORDS)
    after = rewritten(before, up_to(20), ArraysToShared(most_bytes=1 << 15))
    assert (sizes(after, "shared"), sizes(after, "local")) == ([64 * ROW], [])
    assert_same_bytes(workers, before, after, 20, 32)


@pytest.mark.parametrize("name", MOVABLE)
def test_results_stay_in_arrays_with_room_to_spare(workers, name):
    source = MOVABLE[name].replace("%a = alloca ", "%a = alloca [4096 x i8], align 16 ; ")
    single_pass.assert_same_bytes(workers, single_pass.rewrite(workers, source, Slice()), block=(3, 2, 2))


@pytest.mark.parametrize("name", ESCAPING)
def test_an_array_that_escapes_stays_whole(workers, name):
    source = ESCAPING[name].replace("%a = alloca ", "%a = alloca [4096 x i8], align 16 ; ")
    assert "alloca [4096 x i8]" in single_pass.rewrite(workers, source, Slice()).after


def test_the_general_body_is_cold_and_keeps_its_own_order():
    function = PtxProgram(depot(WORDS)).functions["k"]
    up_to(4).run(function, PTXAS)
    flow = ControlFlow(function)
    hot, cold = (
        [loop_weight(flow, block) for block in flow.order if flow.dominates(top, block)]
        for top in flow.entry.successors
    )
    assert min(cold) < max(cold) < min(hot)


def test_an_assumed_range_lets_an_array_fit_in_shared_memory(workers):
    before = depot(WORDS)
    after = rewritten(
        before.replace("{\n", "{\n// regfuse.range n 1 4\n", 1), ArraysToShared(most_bytes=8 * ROW)
    )
    assert (sizes(after, "shared"), sizes(after, "local")) == ([8 * ROW], [])
    assert_same_bytes(workers, before, after, 1, 4)
