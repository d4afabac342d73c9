"""Tells regfuse's own processor time from that of LLVM and ptxas, which run in other processes.

Processor time, unlike the clock's, leaves out starting a worker and waiting for a busy core.
"""

import resource
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self, TypeVar, TypeVarTuple

from regfuse.targets.nvidia.backend import LlvmBackend
from regfuse.workers import Workers

Arguments = TypeVarTuple("Arguments")
Returned = TypeVar("Returned")


@dataclass
class Seconds:
    regfuse: float = 0.0  # reading into ssa, analyses, passes, the search and writing
    llvm: float = 0.0  # parsing, verifying, printing and -O3
    llc: float = 0.0
    ptxas: float = 0.0


class Meter:
    """Give `workers` and `backend` to the work. Its first use of each loads LLVM, so warm them up."""

    def __init__(self) -> None:
        self.workers = _MeteredWorkers()
        self._backend_workers = _MeteredWorkers()
        self.backend = LlvmBackend(self._backend_workers)

    @contextmanager
    def measuring(self) -> Iterator[Seconds]:
        """The figures are filled in when the block ends."""
        self.workers.spent.clear()
        self._backend_workers.spent.clear()
        spent, own, children = Seconds(), time.process_time(), _finished_children_seconds()
        yield spent
        spent.regfuse = time.process_time() - own
        spent.llvm = sum(self.workers.spent)
        spent.llc = sum(self._backend_workers.spent)
        spent.ptxas = _finished_children_seconds() - children  # the workers are still running

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.workers.close()
        self._backend_workers.close()


class _MeteredWorkers(Workers):
    def __init__(self) -> None:
        super().__init__()
        self.spent: list[float] = []

    def call(
        self,
        function: Callable[[*Arguments], Returned],
        *arguments: *Arguments,
        timeout: float | None = None,
        reuse: bool = True,
        environment: Mapping[str, str] | None = None,
    ) -> Returned:
        result, seconds = super().call(
            _metered, function, arguments, timeout=timeout, reuse=reuse, environment=environment
        )
        self.spent.append(seconds)
        return result


def _metered(function: Callable[..., Returned], arguments: tuple[object, ...]) -> tuple[Returned, float]:
    import llvmlite.binding  # noqa: F401 - loading it is start-up, which a new worker must not be charged for

    started = time.process_time()
    return function(*arguments), time.process_time() - started


def _finished_children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
