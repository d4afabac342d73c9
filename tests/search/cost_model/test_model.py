"""The estimate must side with what was timed. Each case has the figures of a real candidate."""

import pytest

from regfuse import Resources
from regfuse.formats.llvm.program import constraints_of
from regfuse.search.cost_model.amd import AmdCostModel
from regfuse.search.cost_model.nvidia import CudaCostModel
from regfuse.search.cost_model.speedup import is_gain
from regfuse.search.options import checked_options
from regfuse.ssa.function import LaunchBounds
from regfuse.targets.amd.architectures import ARCHITECTURES
from regfuse.targets.nvidia.architectures import architecture


def cost_model(block=None, shared_bytes=None, launch=None, ir="", has_calls=False):
    options = checked_options(block=block, shared_bytes=shared_bytes)
    return CudaCostModel.for_kernel(
        architecture("sm_90"), launch or LaunchBounds(), options, constraints_of(ir), has_calls
    )


def used(registers, instructions, spills=0, stack=0):
    return Resources(registers=registers, instructions=instructions, spill_bytes=spills, stack_bytes=stack)


@pytest.mark.parametrize(
    ("block", "old", "new", "was_faster"),
    [
        (256, used(240, 2931), used(128, 3018), True),
        (256, used(93, 377), used(56, 400), True),
        (256, used(255, 7553, 76, 48), used(254, 6965), True),
        (256, used(20, 90, 0, 64), used(15, 120), True),
        (128, used(102, 641), used(96, 788), False),
        (128, used(72, 439), used(64, 466), False),
        (256, used(255, 4404), used(255, 3990), False),
        (256, used(107, 3146, 0, 6640), used(107, 3046, 0, 6560), False),
        (64, used(78, 1555, 0, 240), used(72, 1567, 0, 240), False),
    ],
)
def test_a_gain_is_what_ran_faster(block, old, new, was_faster):
    assert is_gain(cost_model(block), old, new) == was_faster


def test_budgets_are_the_largest_count_at_each_occupancy():
    assert cost_model(256).lower_budgets(used(93, 1)) == [80, 64, 48, 40, 32]
    assert cost_model(256).higher_budgets(used(93, 1)) == [128, 255]
    assert cost_model(256, shared_bytes=100_000).lower_budgets(used(93, 1)) == []


def test_a_higher_budget_never_costs_a_block_size_that_launched():
    assert cost_model().higher_budgets(used(40, 1)) == [48, 64]
    assert cost_model(launch=LaunchBounds(max_threads=512)).higher_budgets(used(90, 1)) == [128]
    assert cost_model(256, ir='"nvvm.minctasm"="2"').higher_budgets(used(93, 1)) == [128]
    assert cost_model(256, ir="setmaxnreg").higher_budgets(used(93, 1)) == []


def test_shared_memory_is_added_only_when_the_launch_is_named_and_stays_within_the_default_limit():
    small = used(128, 1)
    assert (
        cost_model(256).spare_shared_bytes(small) == cost_model(shared_bytes=0).spare_shared_bytes(small) == 0
    )
    assert cost_model(256, shared_bytes=8192).spare_shared_bytes(small) == 40 * 1024
    assert cost_model(256, shared_bytes=0).spare_shared_bytes(used(32, 1)) < 28 * 1024
    assert not cost_model(256).can_launch(small, Resources(registers=128, shared_bytes=1024))


def test_spills_go_to_shared_memory_only_where_ptxas_allows_it():
    dynamic = "@s = external addrspace(3) global [0 x i8]"
    models = [
        cost_model(256, 0),
        cost_model(256),
        cost_model(256, 0, ir=dynamic),
        cost_model(256, 0, has_calls=True),
    ]
    assert [each.may_spill_to_shared for each in models] == [True, False, False, False]


@pytest.mark.parametrize(
    ("instructions", "cycles", "gains"),
    [(1500, 10_500, True), (1100, 15_000, False), (350, 18_000, True), (900, 250_000, True)],
    ids=["outside the hot loop", "inside it", "no longer unrolled", "now countable"],
)
def test_on_amd_cycles_count_unless_the_loops_have_changed(instructions, cycles, gains):
    amd = AmdCostModel(arch=ARCHITECTURES["gfx1030"], launch=LaunchBounds(exact=(64, 1, 1)))
    old = Resources(registers=37, waves=24, max_waves=32, instructions=1000, cycles=10_000)
    new = Resources(registers=30, waves=32, max_waves=32, instructions=instructions, cycles=cycles)
    assert is_gain(amd, old, new) == gains


def test_a_kernel_that_reads_its_shared_size_gets_no_more():
    reading = cost_model(256, 0, ir="call i32 @llvm.nvvm.read.ptx.sreg.total_smem_size()")
    assert not reading.spare_shared_bytes(used(64, 100))
    assert not reading.may_spill_to_shared
    assert cost_model(256, 0).spare_shared_bytes(used(64, 100))
    assert cost_model(256, 0).may_spill_to_shared
