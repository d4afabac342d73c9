"""What every generated kernel is run on: a seed for each thread, and each of the counts."""

import struct
from random import Random

from bench.campaign.kernels.spirv.module import SIZE_ID
from bench.campaign.kernels.tree import COUNTS, THREADS
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.runtime.vulkan.invocation import DescriptorSlot, ShaderInvocation

_SEEDS = Buffer(Random(1).randbytes(4 * THREADS))


def invocations() -> list[Invocation]:
    output = Buffer(bytes(8 * THREADS))
    return [
        Invocation("kernel", (1, 1, 1), (THREADS, 1, 1), 0, (output, _SEEDS, struct.pack("<i", count)))
        for count in COUNTS
    ]


def dispatch() -> ShaderInvocation:
    """Its output is those of all the invocations, one after another."""
    output, counts = bytes(8 * THREADS * len(COUNTS)), struct.pack(f"<{len(COUNTS)}i", *COUNTS)
    return ShaderInvocation(
        grid=(len(COUNTS), 1, 1),
        bound={
            DescriptorSlot(0, 0): Buffer(output),
            DescriptorSlot(0, 1): _SEEDS,
            DescriptorSlot(0, 2): Buffer(counts),
        },
        specialization={SIZE_ID: THREADS},
    )
