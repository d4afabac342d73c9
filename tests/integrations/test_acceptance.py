from dataclasses import replace

import pytest

from regfuse.integrations.acceptance import HostKernel
from regfuse.search.cost_model.nvidia import NvidiaCostModel
from regfuse.ssa.function import LaunchBounds
from regfuse.targets.backend import Resources
from regfuse.targets.nvidia.architectures import architecture

COST_MODEL = NvidiaCostModel(arch=architecture("sm_90"), launch=LaunchBounds(exact=(256, 1, 1)))
ARRAY = Resources(registers=24, stack_bytes=64, instructions=200)
CROWDED = Resources(registers=120, instructions=200)


@pytest.mark.parametrize(
    ("theirs", "words", "changes", "wins"),
    [
        (ARRAY, [], {"stack_bytes": 0, "registers": 32}, True),
        (ARRAY, [], {"stack_bytes": 32}, False),
        (ARRAY, [], {"stack_bytes": 0, "registers": 40}, False),
        (ARRAY, ["0f3F22F983"], {"stack_bytes": 28}, False),
        (ARRAY, ["0f3F22F983"], {"stack_bytes": 0}, True),
        (ARRAY, [], {"stack_bytes": 4, "spill_bytes": 4}, False),
        (CROWDED, [], {"registers": 64}, False),
    ],
)
def test_untimed_only_most_of_the_stack_at_no_cost_wins(theirs, words, changes, wins):
    kernel = HostKernel(COST_MODEL, theirs, frozenset(words))
    assert kernel.untimed_verdict(replace(theirs, **changes))[0] == wins


def test_untimed_only_an_array_is_worth_a_build():
    assert not HostKernel(COST_MODEL, ARRAY).why_not_untimed
    assert "overlap" in HostKernel(COST_MODEL, ARRAY, frozenset(["wgmma"])).why_not_untimed
    for used in CROWDED, replace(CROWDED, stack_bytes=64, spill_bytes=64):
        assert "no local array" in HostKernel(COST_MODEL, used).why_not_untimed


def test_what_is_worth_a_search():
    assert (
        not HostKernel(COST_MODEL, ARRAY).why_not_to_try
        and not HostKernel(COST_MODEL, CROWDED).why_not_to_try
    )
    held_by_shared_memory = HostKernel(replace(COST_MODEL, shared_bytes=200_000), CROWDED)
    assert "would gain nothing" in held_by_shared_memory.why_not_to_try
