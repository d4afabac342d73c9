"""`tune`: the same job as `optimize`, with the launch file's kernel chosen by its time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from regfuse.errors import CannotRunError, InputError
from regfuse.execute.devices import Gpu
from regfuse.execute.gpu.driver import gpu_name
from regfuse.execute.gpu.race import Racetrack
from regfuse.execute.inspection import read_interface
from regfuse.execute.launch import Launch
from regfuse.execute.launch_file import LaunchFile
from regfuse.execute.race import Track
from regfuse.execute.signature import Variable
from regfuse.execute.vulkan.race import open_track
from regfuse.formats import spirv
from regfuse.search.llvm import Job, check_can_be_timed, runnable_ir
from regfuse.search.measured import MeasuredJob
from regfuse.search.options import Options
from regfuse.search.results import Optimized, Timed
from regfuse.search.scope import selected_kernels
from regfuse.search.spirv import ShaderJob
from regfuse.search.summary import attempt_of
from regfuse.search.tuner import Trial, Tuner
from regfuse.search.tuning_file import Tuning, digest_of
from regfuse.search.workshop import Progress
from regfuse.targets.backend import Backend
from regfuse.targets.cached import cached
from regfuse.targets.nvidia.backend import LlvmBackend
from regfuse.targets.nvidia.driver import local_arch
from regfuse.workers import Workers

MakeTrack = Callable[[Workers, Launch, Sequence[Variable]], Racetrack]


@dataclass(frozen=True)
class Tuned:
    optimized: Optimized
    tuning: Tuning
    trials: list[Trial]


def tune_llvm(
    workers: Workers,
    data: bytes,
    launch_path: Path,
    options: Options,
    backend: Backend | None,
    progress: Progress,
    make_track: MakeTrack = Racetrack,
) -> Tuned:
    file = LaunchFile(launch_path)
    ir = runnable_ir(workers, data, options.arch)
    check_can_be_timed(ir)
    interface = read_interface(workers, ir)
    kernel, *others = selected_kernels(interface.kernels, options.kernel or file.kernel)
    if others or file.kernel not in (None, kernel):
        cause = (
            "the module has several kernels" if others else f"the file launches {file.kernel}, not {kernel}"
        )
        raise file.error("kernel", cause, 'Name the one to tune, with `kernel = "NAME"`.')
    launch = file.launch(interface.kernels[kernel])
    options = replace(options, kernel=kernel, block=launch.block, shared_bytes=launch.shared_bytes)

    if (local := local_arch(workers)) is None:
        raise CannotRunError(
            "tune needs an NVIDIA GPU, and none was found", "`regfuse optimize` works without one."
        )
    backend = backend or cached(LlvmBackend(workers))
    if options.arch and Gpu(workers, backend, local, options.arch).arch != options.arch:
        raise InputError(f"this GPU is {local}, and can't run {options.arch}", "Leave out the architecture.")
    job = Job(workers, data, options, progress, default_arch=local).measured(backend)
    if job.original.build.cubin is None:
        raise CannotRunError("the back end gave no cubin to run")
    return _race(job, make_track(workers, launch, interface.variables), gpu_name(workers), progress)


def tune_spirv(
    workers: Workers,
    data: bytes,
    launch_path: Path,
    options: Options,
    backend: Backend | None,
    progress: Progress,
    device: Literal["cpu", "gpu"] = "gpu",
) -> Tuned:
    """The launch's specialization constants stay open in the output: only `options` can fix them."""
    track = open_track(workers, spirv.load(data), launch_path, options.kernel, device)
    job = ShaderJob(workers, data, replace(options, kernel=track.kernel), progress)
    tuned = _race(job.measured(backend, track.specialization), track, track.device_name, progress)
    return replace(tuned, optimized=job.delivered(tuned.optimized))


def _race(job: MeasuredJob, track: Track, gpu: str, progress: Progress) -> Tuned:
    chooser, options = job.chooser, job.chooser.plan.options
    (kernel,) = chooser.judges
    chooser.keep_launching()
    verdict = Tuner(chooser, track, progress).tune()
    chooser.plan.owned[kernel] = verdict.winner.draft
    start, *trials = verdict.trials
    chooser.plan.attempts[kernel] += (
        replace(
            attempt_of(trial.recipe, chooser.judges[kernel], start.used, trial.used),
            speed=trial.speed,
            is_chosen=trial is verdict.winner,
        )
        for trial in trials
    )
    optimized = job.finish()
    timed = Timed(gpu=gpu, seconds_before=verdict.seconds_before, seconds_after=verdict.seconds_after)
    tuning = Tuning(
        kernel=kernel,
        # A shader's tuning must replay where the GPU that measured it is absent.
        arch=chooser.workshop.arch if isinstance(optimized.ir, str) else None,
        block=options.block,
        shared_bytes=options.shared_bytes,
        recipe=verdict.winner.recipe.changing_rounding(True),
        output_digest=digest_of(optimized.ir),
        gpu=gpu,
        speedup=round(timed.speedup, 3),
    )
    reports = tuple(replace(report, timed=timed) for report in optimized.kernels)
    return Tuned(replace(optimized, kernels=reports), tuning, verdict.trials)
