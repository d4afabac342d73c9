"""Measures the kernels that have no saved result yet, several at a time, each in a process of its own.

A result is saved as it comes, and counts only for the GPU, tools, source and kernel that made it.
"""

import hashlib
import os
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import bench
import regfuse
from bench.command import failure
from bench.speed.measuring import Case, measure
from bench.speed.records import Record, Setup, read_records, write_record
from regfuse.runtime.cuda.driver import gpu_name
from regfuse.support.errors import CannotRunError, InputError
from regfuse.support.workers import WorkerLostError, Workers
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from regfuse.targets.nvidia.driver import local_arch

_MOST_SECONDS_A_KERNEL = 3600.0


def local_setup() -> Setup:
    benchmark = Path(bench.__file__).parent
    folders = Path(regfuse.__file__).parent, benchmark / "launches", benchmark / "speed"
    source = _digest(file for folder in folders for file in sorted(folder.rglob("*.py")))
    with Workers() as workers:
        if not (arch := local_arch(workers)):
            raise CannotRunError("no NVIDIA GPU was found", "`python -m bench.sweep` needs none.")
        return Setup(gpu=gpu_name(workers), arch=arch, tools=f"ptxas {Ptxas().version}", source=source)


def cases_for(
    kernels: Mapping[str, Path], results: Path, setup: Setup, at_once: int, variants: Collection[str]
) -> list[Case]:
    """Largest first, so that none is left running alone."""
    lock = Path(tempfile.gettempdir(), f"regfuse-bench-{os.getuid()}.lock")
    cases = []
    for kernel, source in kernels.items():
        blank = Record(kernel=kernel, setup=setup, inputs=_digest([source]), at_once=at_once)
        cases.append(Case(blank, source, results / f"{kernel}.json", lock, variants))
    return sorted(cases, key=lambda case: -case.source.read_bytes().count(b";"))  # one for each instruction


def finished_result(case: Case) -> Record | None:
    """One with a problem is tried again, since that may have been the machine's."""
    saved = _saved(case)
    return saved if saved.final.keys() >= set(case.variants) and not saved.problems else None


def run_all(cases: Iterable[Case], at_once: int, deadline: float) -> Iterator[Record]:
    """Yields them as they finish. At `deadline`, by `time.monotonic`, each ends with what it has."""
    workers, pool = Workers(), ThreadPoolExecutor(at_once)

    def run(case: Case) -> Record:
        write_record(case.result, case.blank)
        try:
            if (seconds := min(deadline - time.monotonic(), _MOST_SECONDS_A_KERNEL)) > 0:
                return workers.call(measure, case, timeout=seconds, reuse=False)
            problem = "the time was up before it started"
        except WorkerLostError as lost:
            ending = f"its process ended with status {lost.status}: {lost.printed.strip()[-500:]}"
            problem = "the time was up before it finished" if lost.timed_out else ending
        except Exception as error:
            problem = failure(error)
        saved = _saved(case)
        return replace(saved, problems=[*saved.problems, problem])

    try:
        running = {pool.submit(run, case): case for case in cases}
        for finished in as_completed(running):
            write_record(running[finished].result, finished.result())
            yield finished.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        workers.close()


def _saved(case: Case) -> Record:
    with suppress(InputError):
        for record in read_records(case.result):
            if (record.setup, record.inputs) == (case.blank.setup, case.blank.inputs):
                return record
    return case.blank


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]
