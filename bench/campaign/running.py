"""Keeps several processes busy with cases. One that a pass brings down or hangs costs only that case."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path

from bench.campaign.cases import Case
from bench.campaign.differential import CRASH, DRIVER_ON_BOTH, RUNNER, UNPINNED, CaseResult, Finding, run_case
from bench.campaign.forms import FORMS, NvccPtx
from bench.campaign.records import Record
from bench.campaign.shrinking import save, shrink
from bench.command import progress
from regfuse.support.cores import collect_garbage_rarely
from regfuse.support.errors import CannotRunError
from regfuse.support.workers import WorkerLostError, Workers

_BATCHES_FOR_A_PROCESS = 1000  # LLVM's JIT keeps some memory from each case
_KERNELS_FOR_ONE_NVCC = 16
_CASE_SECONDS = 300.0
_SHRINKING_SECONDS = 120.0
_SHRUNK_OF_A_KIND = 8  # one fault can show in hundreds of kernels
_SECONDS_BETWEEN_SAVES = 5.0


@dataclass
class Campaign:
    record: Record
    device: str
    folder: Path  # for the small cases
    deadline: float
    write: Callable[[Record], None]
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _seen: Counter[tuple[str, str]] = field(default_factory=Counter)
    _written_at: float = 0.0

    def run(self, cases: Iterable[Case], jobs: int) -> None:
        pending = _batches(cases)

        def take() -> list[Case] | None:
            with self._lock:
                return next(pending, None) if time.monotonic() < self.deadline else None

        with ThreadPoolExecutor(jobs) as pool:
            try:
                for lane in [pool.submit(self._lane, take) for _ in range(jobs)]:
                    lane.result()
            finally:
                self.deadline = 0.0
                with self._lock:
                    self.write(self.record)

    def _lane(self, take: Callable[[], list[Case] | None]) -> None:
        batches = iter(take, None)
        for first in batches:
            with Workers() as workers:
                run = partial(self._try, workers)
                for batch in chain([first], islice(batches, _BATCHES_FOR_A_PROCESS)):
                    if len(batch) > 1:
                        workers.call(_compile_together, batch, timeout=_CASE_SECONDS)
                    for case in batch:
                        self._note(run(case), run)

    def _try(self, workers: Workers, case: Case) -> CaseResult:
        try:
            return workers.call(_in_worker, case, self.device, timeout=_CASE_SECONDS)
        except WorkerLostError as lost:
            if not lost.timed_out and "KeyboardInterrupt" in lost.printed:
                raise KeyboardInterrupt from None
            detail = "it did not finish" if lost.timed_out else f"status {lost.status}: {lost.printed}"
            return CaseResult(case, finding=Finding(CRASH, detail, "the process"))

    def _note(self, result: CaseResult, run: Callable[[Case], CaseResult]) -> None:
        findings = [self._report(result, result.finding, run)] if result.finding else []
        with self._lock:
            self.record.add(result)
            self.record.findings += findings
            if findings or time.monotonic() > self._written_at + _SECONDS_BETWEEN_SAVES:
                self.write(self.record)
                self._written_at = time.monotonic()

    def _report(
        self, result: CaseResult, finding: Finding, run: Callable[[Case], CaseResult]
    ) -> dict[str, str]:
        self._seen[finding.kind, finding.place] += 1
        is_new = self._seen[finding.kind, finding.place] <= _SHRUNK_OF_A_KIND
        if is_new and finding.kind not in (DRIVER_ON_BOTH, RUNNER, UNPINNED):
            result = shrink(result, run, min(_SHRINKING_SECONDS, self.deadline - time.monotonic()))
        repeat = f"python -m bench.campaign --device {self.device} --case {result.case}"
        finding = result.finding or finding
        stem = save(result, self.folder, [repeat, *result.rewrite, f"{finding.kind}: {finding.detail}"])
        progress(f"{finding.kind}: {stem}.txt")
        return {
            "kind": finding.kind,
            "commit": self.record.runs[-1].commit,
            "repeat": repeat,
            "detail": finding.detail,
        }


def _batches(cases: Iterable[Case]) -> Iterator[list[Case]]:
    """Starting nvcc costs as much as compiling dozens of kernels, so its cases wait for one another."""
    waiting: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        waiting[case.form].append(case)
        if not isinstance(FORMS[case.form], NvccPtx) or len(waiting[case.form]) == _KERNELS_FOR_ONE_NVCC:
            yield waiting.pop(case.form)
    yield from waiting.values()


def _compile_together(cases: list[Case]) -> None:
    form = FORMS[cases[0].form]
    assert isinstance(form, NvccPtx)
    with suppress(CannotRunError):  # each is then compiled alone, and the one at fault says so
        form.compile([case.generate().kernel for case in cases])


@cache
def _own_workers() -> Workers:
    """They end with this process."""
    collect_garbage_rarely()
    return Workers()


def _in_worker(case: Case, device: str) -> CaseResult:
    return run_case(_own_workers(), case, device)
