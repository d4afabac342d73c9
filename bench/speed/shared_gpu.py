"""One GPU, used in turns by several processes that spend most of their time compiling.

No two timings overlap, and compiling yields the processor to whichever is running.
"""

import fcntl
import os
import pickle
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Self, TypeVar, cast

from regfuse.runtime.cuda.benchmark import CudaBenchmark
from regfuse.runtime.cuda.driver import gpu_name
from regfuse.runtime.invocation import Invocation, Outputs
from regfuse.runtime.launch.model import Launch
from regfuse.runtime.signature.model import WritableVariable
from regfuse.runtime.timing import Timing
from regfuse.support.workers import Workers

Returned = TypeVar("Returned")

_NICENESS = 5
_MOST_SECONDS_A_RUN = 5.0  # every other kernel waits while one hangs


class SharedGpu:
    """Entering lowers the calling thread's priority for good, so it is meant for a process of its own."""

    def __init__(self, lock: Path) -> None:
        self._lock = lock
        self._workers = Workers()  # apart from those that compile, so that one CUDA context serves throughout
        self._thread = ThreadPoolExecutor(1)
        self._folder = tempfile.TemporaryDirectory()
        self._benchmarks: dict[object, CudaBenchmark] = {}
        self.seconds_held = 0.0

    def benchmark(self, _: Workers, launch: Launch, variables: Sequence[WritableVariable]) -> CudaBenchmark:
        """It is made once for each launch, and fills its buffers before it takes a turn."""
        key = launch.grid, tuple(getattr(each, "size", each) for each in launch.arguments)
        if key not in self._benchmarks:
            file = Path(self._folder.name, f"invocation{len(self._benchmarks)}")
            invocation = StoredInvocation.of(launch.invocation(), file)
            self._thread.submit(self._workers.call, _receive, invocation).result()
            launch = replace(launch, timeout=_MOST_SECONDS_A_RUN)
            self._benchmarks[key] = _BenchmarkInTurns(self._workers, launch, variables, invocation, self)
        return self._benchmarks[key]

    def in_turn(self, work: Callable[[], Returned]) -> Returned:
        with self._lock.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            started = time.monotonic()
            try:
                return self._thread.submit(work).result()
            finally:
                self.seconds_held += time.monotonic() - started

    def __enter__(self) -> Self:
        # On Linux a priority belongs to a thread and to what it starts, so the GPU's worker keeps its own.
        self._thread.submit(gpu_name, self._workers).result()
        os.nice(_NICENESS)
        return self

    def __exit__(self, *_: object) -> None:
        self._workers.close()
        self._thread.shutdown()
        self._folder.cleanup()


@dataclass(frozen=True, kw_only=True)
class StoredInvocation(Invocation):
    """Pickles as the name of a file, which a worker reads once. Its buffers would take most of each turn."""

    file: Path

    @staticmethod
    def of(invocation: Invocation, file: Path) -> "StoredInvocation":
        with file.open("wb") as stream:
            pickle.dump(invocation, stream)
        return StoredInvocation(**vars(invocation), file=file)

    def __reduce__(self) -> tuple[Callable[[Path], Invocation], tuple[Path]]:
        return _load, (self.file,)


@cache
def _load(file: Path) -> Invocation:
    with file.open("rb") as stream:
        return cast(Invocation, pickle.load(stream))


def _receive(_: Invocation) -> None:
    """Unpickling the argument is all the work."""


class _BenchmarkInTurns(CudaBenchmark):
    def __init__(
        self,
        workers: Workers,
        launch: Launch,
        variables: Sequence[WritableVariable],
        invocation: Invocation,
        gpu: SharedGpu,
    ) -> None:
        super().__init__(workers, launch, variables)
        self._invocation = invocation
        self._gpu = gpu

    def _time(self, cubins: Sequence[bytes], rounds: int, timeout: float) -> list[Timing]:
        return self._gpu.in_turn(partial(super()._time, cubins, rounds, timeout))

    def _run(self, cubin: bytes) -> Outputs:
        return self._gpu.in_turn(partial(super()._run, cubin))
