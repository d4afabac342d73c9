"""Chooses the architecture to compile amdgcn IR for.

A function's own `target-cpu` and wave size override any flag, so an `--arch` that disagrees is an error.
"""

import re

from regfuse.support.errors import InputError
from regfuse.support.wording import listed
from regfuse.targets.amd.architectures import ARCHITECTURES, FALLBACK_ARCH, architecture, is_amd


def chosen_arch(ir: str, requested: str | None) -> tuple[str, list[str]]:
    """The architecture, and remarks on it."""
    named = sorted(set(re.findall(r'"target-cpu"="([^"]+)"', ir)) - {"generic", "generic-hsa"})
    if requested is not None and not is_amd(requested):
        raise InputError(
            f"this IR is for an AMD GPU (amdgcn), and {requested} is not one",
            f"Leave out --arch, or give one such as {named[0] if named else FALLBACK_ARCH}.",
        )
    if len(named) > 1:
        raise InputError(f"the module's functions are for {listed(named)}", "Compile all of it for one.")
    if named and named[0] not in ARCHITECTURES:
        known = listed(ARCHITECTURES, most=len(ARCHITECTURES))
        raise InputError(f"the IR names {named[0]}, which regfuse doesn't know", f"It knows {known}.")
    arch = architecture(requested or (named[0] if named else FALLBACK_ARCH)).name
    if named and named != [arch]:
        raise InputError(
            f"the IR was compiled for {named[0]}, not {arch}",
            f"Leave out --arch, or compile the source for {arch}.",
        )
    sizes = _stated_wave_sizes(ir)
    if len(sizes) > 1:
        raise InputError("the module asks for waves of both 32 and 64 lanes", "Compile all of it for one.")
    if sizes == {32} and not architecture(arch).is_rdna:
        raise InputError(
            f"the IR is for waves of 32 lanes, and those of {arch} have 64",
            f"Choose an architecture from gfx1010 on, or compile the source for {arch}.",
        )
    reason = f"compiled for {arch}, since the IR names no architecture; --arch names another"
    return arch, [] if requested or named else [reason]


def waves_by_registers(ir: str, arch: str) -> dict[int, int]:
    """The most registers for each number of waves, at the module's wave size."""
    known = architecture(arch)
    wave_size = min(_stated_wave_sizes(ir), default=32 if known.is_rdna else 64)
    return {count: known.waves_for_registers(count, wave_size) for count in known.register_steps(wave_size)}


def _stated_wave_sizes(ir: str) -> set[int]:
    return set(map(int, re.findall(r'"target-features"="[^"]*\+wavefrontsize(32|64)', ir)))
