"""regfuse's own processor time and memory on one module, with start-up and the back end left out."""

import gc
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from regfuse.search.inputs import read_input
from regfuse.search.options import checked_options
from regfuse.search.results import Optimized
from regfuse.search.session import Session
from regfuse.search.toolchains.job import Job
from regfuse.support.workers import Workers
from regfuse.targets.backend import Build, Resources


@dataclass(frozen=True, kw_only=True)
class Case:
    module: bytes
    warm_up: bytes  # a tiny module of the same shape
    arch: str
    force: bool


@dataclass(frozen=True, kw_only=True)
class Cost:
    seconds: float
    megabytes: float
    work: int  # the candidates of a search, or the passes that `--force` applied, for the busiest kernel


class ConstantBackend:
    """A back end whose figures no rewrite improves, so a search runs in full, and alike at any size."""

    description = "fixed figures"

    def compile(self, ir: object, arch: str) -> Build:
        return Build(kernels=defaultdict(lambda: Resources(registers=128, stack_bytes=128)))


def measure(case: Case) -> Cost:
    """Meant for a fresh process. LLVM and the SPIR-V tools run in others, so they don't count."""
    with Workers() as workers:
        optimize(workers, case, case.warm_up)
        gc.collect()
        Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from what is resident now
        resident, started = _peak_megabytes(), time.process_time()
        kernels = optimize(workers, case, case.module).kernels
        return Cost(
            seconds=time.process_time() - started,
            megabytes=_peak_megabytes() - resident,
            work=max(len(each.applied if case.force else each.log.candidates) for each in kernels),
        )


def optimize(workers: Workers, case: Case, module: bytes) -> Optimized:
    options = checked_options(arch=case.arch, force=case.force)
    given = read_input(workers, module, options.arch)
    return Session(Job(workers=workers, given=given, options=options, backend=ConstantBackend())).optimize()


def _peak_megabytes() -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6
