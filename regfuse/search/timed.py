"""`tune`: the same job as `optimize`, with the launch file's kernel chosen by its time."""

from dataclasses import dataclass, replace

from regfuse.runtime.launch_file import LaunchSource
from regfuse.search.measured import MeasuredJob
from regfuse.search.results import Optimized, Timed
from regfuse.search.session import Session
from regfuse.search.strategies.tuner import Trial, Tuner
from regfuse.search.summary import attempt_of
from regfuse.search.toolchains.registry import open_toolchain
from regfuse.search.toolchains.timing import Benchmark, Devices
from regfuse.search.toolchains.toolchain import Job
from regfuse.search.tuning_file import Tuning, digest_of
from regfuse.support.errors import CannotRunError


@dataclass(frozen=True)
class Tuned:
    optimized: Optimized
    tuning: Tuning
    trials: list[Trial]


def tune(job: Job, launch: LaunchSource, devices: Devices | None = None) -> Tuned:
    benchmark = open_toolchain(job).benchmark(launch, devices or Devices())
    measured = Session(benchmark.job).measured
    if not measured.original.code:
        raise CannotRunError("the back end gave no cubin to run")
    return _race(measured, benchmark)


def _race(job: MeasuredJob, benchmark: Benchmark) -> Tuned:
    track, gpu, progress = benchmark.track, benchmark.gpu, benchmark.job.progress
    chooser, options = job.chooser, job.chooser.plan.options
    (kernel,) = chooser.judges
    chooser.plan.refuse_unchecked_widths()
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
        arch=chooser.workshop.arch if benchmark.is_tied_to_arch else None,
        block=options.block,
        shared_bytes=options.shared_bytes,
        recipe=verdict.winner.recipe,
        output_digest=digest_of(chooser.built.ir),
        gpu=gpu,
        speedup=round(timed.speedup, 3),
    )
    reports = tuple(replace(report, timed=timed) for report in optimized.kernels)
    return Tuned(replace(optimized, kernels=reports), tuning, verdict.trials)
