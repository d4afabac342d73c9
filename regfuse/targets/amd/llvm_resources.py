"""Reads each kernel's resources from the assembly that LLVM prints for AMDGPU.

Counts come from the metadata at its end, which includes what a kernel calls; waves from the comments.
"""

import re

from regfuse.targets.amd.architectures import AmdArchitecture
from regfuse.targets.backend import Resources

_REGISTER_BYTES = 4
_FUNCTION_START = re.compile(r"; -- Begin function (.*)")
_INSTRUCTION = re.compile(r"^\t[a-z]", re.MULTILINE)
_COUNT = re.compile(r"^  [- ] \.(\w+): +(\d+)$", re.MULTILINE)
# With calls it is a formula, whose fifth argument is what shared memory and the work-group size allow.
_OCCUPANCY = re.compile(r"^; Occupancy: (?:(\d+)|occupancy\((?:\d+, ){4}(\d+),)", re.MULTILINE)
# Before gfx10, waves share a file of scalar registers: the most that each number of waves leaves to one.
_SCALAR_STEPS = {80: 10, 88: 9, 100: 8}
_WAVES_BEYOND_SCALAR_STEPS = 7


def read_resources(assembly: str, arch: AmdArchitecture) -> dict[str, Resources]:
    code, _, metadata = assembly.partition("\t.amdgpu_metadata\n")
    _, *parts = _FUNCTION_START.split(code)
    bodies = dict(zip(parts[::2], parts[1::2], strict=True))
    kernels = [name for name, body in bodies.items() if "\t.amdhsa_kernel " in body]
    # Both list the kernels in the order of their code, which saves undoing YAML's quoting of names.
    entries = re.split(r"(?m)^(?=  - \.)", metadata.partition("amdhsa.kernels:")[2].partition("\namdhsa.")[0])
    return {
        name: _resources(dict(_COUNT.findall(entry)), bodies[name], _instructions(name, bodies), arch)
        for name, entry in zip(kernels, entries[1:], strict=True)
    }


def _resources(counts: dict[str, str], body: str, instructions: int, arch: AmdArchitecture) -> Resources:
    registers, scalars, wave_size = (int(counts[k]) for k in ("vgpr_count", "sgpr_count", "wavefront_size"))
    occupancy = _OCCUPANCY.search(body)
    assert occupancy, "LLVM comments on every kernel"
    limits = arch.waves_for_registers(registers, wave_size), _waves_for_scalars(arch, scalars)
    return Resources(
        registers=registers,  # with the accumulation registers, where those share the file
        spill_bytes=_REGISTER_BYTES * int(counts["vgpr_spill_count"]),
        stack_bytes=int(counts["private_segment_fixed_size"]),
        shared_bytes=int(counts["group_segment_fixed_size"]),
        instructions=instructions,
        scalar_registers=scalars,
        scalar_spill_bytes=_REGISTER_BYTES * int(counts["sgpr_spill_count"]),
        waves=int(occupancy[1]) if occupancy[1] else min(int(occupancy[2]), *limits),
        max_waves=arch.max_waves,
        wave_size=wave_size,
    )


def _waves_for_scalars(arch: AmdArchitecture, count: int) -> int:
    if arch.is_rdna:
        return arch.max_waves
    return next((waves for most, waves in _SCALAR_STEPS.items() if count <= most), _WAVES_BEYOND_SCALAR_STEPS)


def _instructions(kernel: str, bodies: dict[str, str]) -> int:
    reached, pending = {kernel}, [kernel]
    while pending:
        called = set(re.findall(r"([\w$.]+)@(?:gotpc)?rel32@lo", bodies[pending.pop()])) & bodies.keys()
        pending += called - reached
        reached |= called
    return sum(len(_INSTRUCTION.findall(bodies[name])) for name in reached)
