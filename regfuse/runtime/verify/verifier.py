"""`regfuse verify`: picks the kernels, the launches and the device, and has each kernel judged.

Bad input is refused before anything runs. After that, whatever happens to a kernel is in its verdict.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from regfuse.formats.kernel_names import find_kernel
from regfuse.runtime.launch.file import AnyLaunchFile, LaunchFile, LaunchSource
from regfuse.runtime.launch.model import Launch
from regfuse.runtime.launch.writer import launch_text
from regfuse.runtime.signature.model import ModuleInterface, counterparts, list_kernels
from regfuse.runtime.verify.differential import DifferentialTest
from regfuse.runtime.verify.kernels.derived_launches import derive_launches
from regfuse.runtime.verify.kernels.modules import ModuleUnderTest
from regfuse.runtime.verify.kernels.preparation import KernelBuilds
from regfuse.runtime.verify.verdict import Verification
from regfuse.support import writing
from regfuse.support.errors import CannotRunError, InputError
from regfuse.support.workers import Workers
from regfuse.targets.nvidia.architectures import architecture
from regfuse.targets.nvidia.driver import local_arch


def verify_kernels(
    workers: Workers,
    old: ModuleUnderTest,
    new: ModuleUnderTest,
    *,
    launch: LaunchSource | None = None,
    kernel: str | None = None,
    device: Literal["auto", "cpu", "gpu"] = "auto",
    arch: str | None = None,
    progress: Callable[[str], None] | None = None,
    write_launch: Path | None = None,
) -> Verification:
    """Run both modules and compare what they write. With no kernel and no file, that is every kernel of OLD.

    On the GPU, an `arch` that it can't run gives way to its own. On the CPU, `arch` decides which of PTX's
    multiplies and adds are fused. amdgcn IR runs only there, and `arch` gives the size of its wave.
    """
    file = LaunchFile(launch) if launch is not None else None
    before, after = old.interface(workers), new.interface(workers)
    names = chosen_kernels(_kernel_names(before), kernel, file)
    check_one_to_write(names, write_launch)
    old, new = old.reduced_to(names), new.reduced_to(names)
    kernels = [counterparts(name, before, after) for name in names]
    given = file.launch(*kernels[0]) if file else None
    if old.is_for_amd != new.is_for_amd:
        raise InputError(
            "one module is for an AMD GPU, and the other for NVIDIA's", "Compare two builds for one."
        )
    local = _chosen_gpu(workers, device, arch, old.is_for_amd)
    builds = KernelBuilds(workers, old, new, before, after, arch)
    pair = builds.on_gpu(local) if local else builds.on_cpu()
    verdicts = []
    for name, signatures in zip(names, kernels, strict=True):
        unpinned = [] if local else builds.unpinned(name)
        trial = DifferentialTest(
            replace(pair, notes=[*pair.notes, *unpinned]),
            name,
            partial(derive_launches, *signatures),
            progress or ignore_progress,
            partial(builds.search, signatures, local),
        )
        verdict = trial.judge(given)
        if unpinned and verdict.verdict == "equal" and builds.search(signatures, local).differs:
            verdict = replace(
                verdict, verdict="incomplete", reason="only a GPU can show that both round alike"
            )
        verdicts.append(verdict)
        if write_launch:
            launch_to_save = trial.last_launch or derive_launches(*signatures)[0][0]
            assert isinstance(launch_to_save, Launch)
            writing.write_file(write_launch, launch_text(launch_to_save, signatures[0]).encode())
    return Verification(tuple(verdicts))


def check_one_to_write(names: list[str], write_launch: Path | None) -> None:
    if write_launch and write_launch.is_file():  # it may hold the user's edits
        raise InputError("this file exists", "Remove it, or name another.", str(write_launch))
    if write_launch and len(names) > 1:
        raise InputError("a launch file is for one kernel", f"Name it with --kernel. {list_kernels(names)}")


def _kernel_names(old: ModuleInterface) -> list[str]:
    if not old.kernels:
        raise InputError(
            "OLD has no kernel to run",
            "Give device code, whose kernels are marked .entry, ptx_kernel or amdgpu_kernel.",
        )
    return list(old.kernels)


def chosen_kernels(names: list[str], named: str | None, file: AnyLaunchFile | None) -> list[str]:
    if named is not None:
        named = find_kernel(names, named) or named
    if file and file.kernel is not None:
        if named not in (None, file.kernel):
            raise file.error(
                "kernel", f"the file launches '{file.kernel}', not '{named}'", "Leave out --kernel."
            )
        if file.kernel not in names:
            raise file.error("kernel", f"OLD has no kernel '{file.kernel}'", list_kernels(names))
        return [file.kernel]
    if named is not None:
        return [named]
    if file and len(names) > 1:
        raise file.error("kernel", "OLD has several kernels", f'Add `kernel = "NAME"`. {list_kernels(names)}')
    return names


def _chosen_gpu(workers: Workers, device: str, arch: str | None, is_for_amd: bool) -> str | None:
    """Its architecture, or None for the CPU."""
    if device not in ("auto", "cpu", "gpu"):
        raise InputError(f"unknown device '{device}'", "Choose auto, cpu or gpu.")
    if is_for_amd:
        if device == "gpu":
            raise CannotRunError(
                "verify runs IR for an AMD GPU (amdgcn) only on the CPU", "Use --device cpu."
            )
        return None
    if arch is not None:
        architecture(arch)  # a misspelling is an error on any machine
    local = None if device == "cpu" else local_arch(workers)
    if local is None and device == "gpu":
        raise CannotRunError(
            "no NVIDIA GPU was found", "Check the driver with nvidia-smi, or run on the CPU."
        )
    return local


def ignore_progress(_: str) -> None:
    pass
