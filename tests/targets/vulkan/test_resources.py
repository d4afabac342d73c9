import struct

import pytest

from regfuse.support.errors import CannotRunError
from regfuse.targets.amd.architectures import architecture
from regfuse.targets.backend import Resources
from regfuse.targets.vulkan import resources
from regfuse.targets.vulkan.api.statistics import Statistics, _number

# Mesa 25.0's figures for lane_state_48 on navi21.
RADV = {
    "SGPRs": 128,
    "VGPRs": 256,
    "Spilled SGPRs": 0,
    "Spilled VGPRs": 18,
    "Code size": 8004,
    "LDS size": 0,
    "Scratch size": 5120,
    "Subgroups per SIMD": 4,
    "Instructions": 1154,
    "Inverse Throughput": 48324,
    "Pre-Sched SGPRs": 11,
    "Pre-Sched VGPRs": 274,
}


def test_radv():
    assert resources.from_radv(Statistics(RADV, 64), architecture("gfx1030"), 16) == Resources(
        registers=256,
        spill_bytes=72,
        stack_bytes=80,
        instructions=1154,
        scalar_registers=11,
        waves=4,
        max_waves=32,
        cycles=48324,
    )


@pytest.mark.parametrize(
    ("arch", "wave_size", "per_simd", "most"),
    [("gfx1030", 32, 16, 16), ("gfx1010", 64, 20, 40), ("gfx900", 64, 10, 10), ("gfx803", 64, 8, 8)],
)
def test_the_most_waves_are_counted_as_radv_counts(arch, wave_size, per_simd, most):
    assert resources.from_radv(Statistics(RADV, wave_size), architecture(arch), per_simd).max_waves == most


def test_radv_without_acos_figures():
    figures = {name: value for name, value in RADV.items() if not name.startswith(("Pre", "In"))}
    used = resources.from_radv(Statistics(figures | {"VGPRs": 48}, 64), architecture("gfx1030"), 16)
    assert (used.registers, used.scalar_registers, used.instructions, used.cycles) == (48, 128, 2001, None)


def test_amds_own_driver():
    figures = {"numUsedVgprs": 41, "numUsedSgprs": 22, "ldsSizePerLocalWorkGroup": 65536}
    figures |= {"ldsUsageSizeInBytes": 512, "scratchMemUsageInBytes": 16}
    assert resources.from_amd(Statistics(figures, 32)) == Resources(
        registers=41, scalar_registers=22, shared_bytes=512, stack_bytes=16, wave_size=32
    )


@pytest.mark.parametrize("local", [0, 512])
def test_nvidias_high_bit_is_no_part_of_the_size(local):
    figures = {"Register Count": 40, "Binary Size": 1280, "Stack Size": 0, "Shared Memory Size": 1024}
    assert resources.from_nvidia(
        Statistics(figures | {"Local Memory Size": 1 << 36 | local}, 32)
    ) == Resources(registers=40, stack_bytes=local, shared_bytes=1024, instructions=80, wave_size=32)


def test_a_missing_figure_is_not_taken_for_zero():
    with pytest.raises(CannotRunError, match="no 'Register Count', only: Code size"):
        resources.from_nvidia(Statistics({"Code size": 1}, 32))


def test_each_member_of_the_union():
    (real,) = struct.unpack("Q", struct.pack("d", 12.0))
    assert [_number(0, 0xBAD00000001), _number(1, 2**64 - 1), _number(2, 7), _number(3, real)] == [
        1,
        -1,
        7,
        12,
    ]
