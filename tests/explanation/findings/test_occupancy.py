from dataclasses import replace

import pytest

from regfuse.explanation.findings.occupancy import next_step
from regfuse.search.cost_model.nvidia import NvidiaCostModel
from regfuse.ssa.function import LaunchBounds
from regfuse.targets.backend import Resources
from regfuse.targets.nvidia.architectures import architecture


@pytest.mark.parametrize(
    ("registers", "shared", "dynamic", "expected"),
    [
        (93, 0, 0, (0.375, 80, 0)),
        (32, 0, 0, None),
        (32, 0, 100_000, (0.375, 32, 100_000 - 76_800)),
        (128, 40_000, 60_000, (0.375, 80, 100_000 - 76_800)),
    ],
)
def test_the_next_step_needs_fewer_registers_or_less_shared_memory(registers, shared, dynamic, expected):
    cost_model = NvidiaCostModel(
        arch=architecture("sm_90"), launch=LaunchBounds(exact=(256, 1, 1)), shared_bytes=dynamic
    )
    used = Resources(registers=registers, shared_bytes=shared)
    step = next_step(cost_model, used, dynamic)
    assert (step and (step.occupancy, step.registers, step.shared_bytes_to_free)) == expected
    if step and step.shared_bytes_to_free:
        short = replace(used, registers=step.registers, shared_bytes=shared - step.shared_bytes_to_free + 1)
        assert cost_model.occupancy(short).fraction < step.occupancy
