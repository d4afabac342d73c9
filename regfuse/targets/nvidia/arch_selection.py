"""Chooses the architecture to compile for. The user's choice is final; a default is raised until it serves.

The default is the IR's own, else the local GPU's, else sm_90. A remark explains any but the IR's own.
"""

import re

from regfuse.support.workers import Workers
from regfuse.targets.backend import Backend, Build
from regfuse.targets.nvidia.architectures import ARCHITECTURES, architecture
from regfuse.targets.nvidia.diagnostics import blames_architecture, capability_asked_for
from regfuse.targets.nvidia.driver import local_arch

FALLBACK_ARCH = "sm_90"

# The architectures that brought new instructions. An `a` has all that its plain and `f` names have.
_MILESTONES = ("sm_80", "sm_89", "sm_90", "sm_90a", "sm_100", "sm_100a", "sm_103a", "sm_120a")
_WARPGROUP_MATRIX = re.compile(r"\bwgmma\.(?:mma_async|fence|commit_group|wait_group)\.")
_TENSOR_MEMORY = re.compile(r"\btcgen05\.(?:alloc|mma|ld|st|cp|commit|fence|wait)[.:]")


def starting_arch(workers: Workers, requested: str | None, declared: str | None) -> tuple[str, list[str]]:
    """The architecture to try first, and remarks on it. `declared` is the IR's `target-cpu`."""
    if requested is not None:
        return architecture(requested).name, []
    if declared:
        return _nearest_supported(declared, f"the IR names {declared}")
    if local := local_arch(workers):
        arch, remarks = _nearest_supported(local, f"this machine's GPU is {local}")
        return arch, remarks or [_remark(arch, "that is this machine's GPU")]
    return FALLBACK_ARCH, [_remark(FALLBACK_ARCH, "the IR names no architecture and no GPU was found")]


def build_for_default_arch(
    backend: Backend, workers: Workers, ir: str, requested: str | None, declared: str | None
) -> tuple[str, Build, list[str]]:
    """The first architecture that the module compiles for, that build, and remarks on the choice."""
    start, remarks = starting_arch(workers, requested, declared)
    failures = []
    lowest = 0
    for arch in [start] if requested is not None else candidate_archs(start, ir):
        if architecture(arch).capability < lowest:
            continue
        try:
            build = backend.compile(ir, arch)
        except Exception as error:  # a host's back end has exceptions of its own
            if not blames_architecture(str(error)):
                raise
            failures.append(error)
            lowest = max(lowest, capability_asked_for(str(error)))
        else:
            if arch != start:
                remarks = [_remark(arch, f"the module has instructions that {start} lacks")]
            return arch, build, remarks
    raise failures[0]


def _nearest_supported(name: str, origin: str) -> tuple[str, list[str]]:
    if name in ARCHITECTURES:
        return name, []
    nearest = FALLBACK_ARCH
    if parts := re.fullmatch(r"sm_(\d+)([af]?)", name):
        # CUDA 13 renamed sm_101 to sm_110.
        capability = 110 if parts[1] == "101" else int(parts[1])
        known = [arch.capability for arch in ARCHITECTURES.values()]
        nearest = f"sm_{max((other for other in known if other <= capability), default=min(known))}"
        if nearest + parts[2] in ARCHITECTURES:
            nearest += parts[2]
    return nearest, [_remark(nearest, f"{origin}, which the back end doesn't support")]


def candidate_archs(start: str, ir: str) -> list[str]:
    """`start`, then the same GPU with all of its instructions, then later ones."""
    capability = architecture(start).capability
    # Two families of instructions give the answer away, even where it is older than the default.
    if _WARPGROUP_MATRIX.search(ir):
        return ["sm_90a"]
    if _TENSOR_MEMORY.search(ir):
        if capability not in (100, 103, 110):
            return ["sm_100a", "sm_103a"]
        return [start, f"sm_{capability}a"] if start.endswith("f") else [f"sm_{capability}a"]
    later = [name for name in _MILESTONES if architecture(name).capability > capability]
    return [name for name in dict.fromkeys([start, f"sm_{capability}a", *later]) if name in ARCHITECTURES]


def _remark(arch: str, reason: str) -> str:
    return f"compiled for {arch}, since {reason}; --arch names another"
