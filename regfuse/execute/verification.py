"""`regfuse verify`: picks the kernels, the launches and the device, and has each kernel judged.

Bad input is refused before anything runs. After that, whatever happens to a kernel is in its verdict.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Literal

from regfuse.errors import CannotRunError, InputError
from regfuse.execute.derived import derive_launches
from regfuse.execute.devices import CpuExecutable, Executable, Gpu, GpuExecutable, with_idle_kernel
from regfuse.execute.inspection import read_interface
from regfuse.execute.invocation import Invocation
from regfuse.execute.launch_file import AnyLaunchFile, LaunchFile
from regfuse.execute.signature import Interface, counterparts, list_kernels
from regfuse.execute.trial import Pair, Trial
from regfuse.execute.verdict import Verification
from regfuse.formats.kernel_names import find_kernel
from regfuse.formats.llvm.amdgcn import is_amdgcn
from regfuse.formats.llvm.reflection import answer_reflection
from regfuse.targets.backend import Backend
from regfuse.targets.nvidia.architectures import architecture
from regfuse.targets.nvidia.backend import LlvmBackend
from regfuse.targets.nvidia.driver import local_arch
from regfuse.workers import Workers


def verify_kernels(
    workers: Workers,
    old_ir: str,
    new_ir: str,
    *,
    launch: Path | None = None,
    kernel: str | None = None,
    device: Literal["auto", "cpu", "gpu"] = "auto",
    arch: str | None = None,
    backend: Backend | None = None,
    progress: Callable[[str], None] | None = None,
) -> Verification:
    """Run both modules and compare what they write. With no kernel and no file, that is every kernel of OLD.

    `arch` and `backend` matter on the GPU, where an `arch` that it can't run gives way to its own. amdgcn IR
    runs only on the CPU, and there `arch` gives the size of a wave.
    """
    file = LaunchFile(launch) if launch is not None else None
    old, new = read_interface(workers, old_ir), read_interface(workers, new_ir)
    kernels = [counterparts(name, old, new) for name in chosen_kernels(_kernel_names(old), kernel, file)]
    given = file.launch(*kernels[0]) if file else None
    if is_amdgcn(old_ir) != is_amdgcn(new_ir):
        raise InputError(
            "one module is for an AMD GPU, and the other for NVIDIA's", "Compare two builds for one."
        )
    gpu = _chosen_gpu(workers, device, arch, backend, is_amdgcn(old_ir))

    def load(ir: str, interface: Interface, check_promises: bool = False) -> Executable[Invocation]:
        if gpu:
            return GpuExecutable(gpu, ir, interface.variables, check_promises)
        answered = answer_reflection(ir, ir)  # which llc does for a GPU
        return CpuExecutable(workers, answered, check_promises, arch)

    @cache
    def initial_variables() -> dict[str, bytes]:
        ir, idle = with_idle_kernel(old_ir)
        return load(ir, old).run([idle], 60.0)[0].variables

    notes = []
    if gpu and arch not in (None, gpu.arch):
        notes.append(f"ran as {gpu.arch}, since this GPU can't run {arch}")
    pair = Pair(
        device="gpu" if gpu else "cpu",
        old=load(old_ir, old),
        new=load(new_ir, new, check_promises=True),
        variables=old.variables,
        initial_variables=initial_variables,
        notes=notes,
    )
    trials = (
        Trial(pair, builds[0].name, partial(derive_launches, *builds), progress or ignore_progress)
        for builds in kernels
    )
    return Verification(tuple(trial.judge(given) for trial in trials))


def _kernel_names(old: Interface) -> list[str]:
    if not old.kernels:
        raise InputError(
            "OLD has no kernel to run",
            "Give device code, whose kernels are marked ptx_kernel or amdgpu_kernel.",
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


def _chosen_gpu(
    workers: Workers, device: str, arch: str | None, backend: Backend | None, is_for_amd: bool
) -> Gpu | None:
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
    if local is None:
        if device == "gpu":
            raise CannotRunError(
                "no NVIDIA GPU was found", "Check the driver with nvidia-smi, or run on the CPU."
            )
        return None
    return Gpu(workers, backend or LlvmBackend(workers), local, arch)


def ignore_progress(_: str) -> None:
    pass
