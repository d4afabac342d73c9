"""Sets up the timing of one kernel on the launch that a file describes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from regfuse.runtime.benchmark import Benchmark
from regfuse.runtime.cuda.benchmark import CudaBenchmark
from regfuse.runtime.cuda.driver import gpu_name
from regfuse.runtime.launch.file import LaunchFile
from regfuse.runtime.launch.model import Launch
from regfuse.runtime.signature.llvm import read_interface
from regfuse.runtime.signature.model import WritableVariable
from regfuse.runtime.verify.kernels.executables import Gpu
from regfuse.search.scope import selected_kernels
from regfuse.search.toolchains.toolchain import Job, Toolchain
from regfuse.support.errors import CannotRunError, InputError
from regfuse.support.workers import Workers
from regfuse.targets.nvidia.driver import local_arch


@dataclass(frozen=True, kw_only=True)
class Devices:
    """Where candidates are timed."""

    cuda: Callable[[Workers, Launch, Sequence[WritableVariable]], CudaBenchmark] = CudaBenchmark
    vulkan: Literal["cpu", "gpu"] = "gpu"


@dataclass(frozen=True, kw_only=True)
class TimingSetup:
    job: Job  # with what the launch states
    benchmark: Benchmark
    gpu: str
    launches: Sequence[Launch] = ()  # to take facts from
    is_tied_to_arch: bool = True  # whether its tuning replays only for the architecture that was timed


def cuda_timing_setup(target: Toolchain[str], file: LaunchFile, code: str, devices: Devices) -> TimingSetup:
    workers, options = target.workers, target.options
    interface = read_interface(workers, code)
    kernel, *others = selected_kernels(interface.kernels, options.kernel or file.kernel)
    if others or file.kernel not in (None, kernel):
        cause = (
            "the module has several kernels" if others else f"the file launches {file.kernel}, not {kernel}"
        )
        raise file.error("kernel", cause, 'Name the one to tune, with `kernel = "NAME"`.')
    launch = file.launch(interface.kernels[kernel])
    if (local := local_arch(workers)) is None:
        raise CannotRunError(
            "tune needs an NVIDIA GPU, and none was found", "`regfuse optimize` works without one."
        )
    backend = target.job.backend or target.own_backend()
    if options.arch and Gpu(workers, backend, local, options.arch).arch != options.arch:
        raise InputError(f"this GPU is {local}, and can't run {options.arch}", "Leave out the architecture.")
    options = replace(options, kernel=kernel, block=launch.block, shared_bytes=launch.shared_bytes)
    return TimingSetup(
        job=replace(target.job, options=options, default_arch=local),
        benchmark=devices.cuda(workers, launch, interface.variables),
        launches=[launch],
        gpu=gpu_name(workers),
    )
