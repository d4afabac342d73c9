"""Times builds on a copied launch. They run in a worker, where a fault can't reach the user's context."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from regfuse.integrations.replay.device import visible_alone
from regfuse.integrations.replay.errors import CannotTimeError
from regfuse.integrations.replay.snapshot import AliasingInvocation, Snapshot
from regfuse.runtime.benchmark import Samples
from regfuse.runtime.cuda.benchmark import CudaBenchmark
from regfuse.support.errors import CannotRunError
from regfuse.support.workers import Arguments, Returned, Workers

GpuLock = Callable[[], AbstractContextManager[None]]  # keeps other processes from timing meanwhile

_TIMEOUT_SECONDS, _PATIENT_TIMEOUT_SECONDS = 2.0, 60.0  # a kernel that waits for another never ends here


class ReplayBenchmark(CudaBenchmark):
    def __init__(self, workers: Workers, snapshot: Snapshot, lock: GpuLock) -> None:
        super().__init__(workers, snapshot, ())
        self._lock = lock

    def seconds_of(self, original: bytes) -> float:
        """Its rough time. Raises CannotTimeError if other builds can't be compared with it."""
        try:
            return super().seconds_of(original)
        except CannotRunError as error:
            raise CannotTimeError(error.cause) from None

    def measure(self, original: bytes, binaries: Sequence[bytes], rounds: int) -> list[Samples]:
        with self._lock():
            return super().measure(original, binaries, rounds)


@contextmanager
def replaying(
    call: AliasingInvocation, device: int, lock: GpuLock = nullcontext, is_patient: bool = False
) -> Iterator[ReplayBenchmark]:
    """A benchmark of the launch. Its worker ends with the block, which gives the GPU memory back."""
    timeout = _PATIENT_TIMEOUT_SECONDS if is_patient else _TIMEOUT_SECONDS
    with _WorkersWith({"CUDA_VISIBLE_DEVICES": visible_alone(device)}) as workers:
        yield ReplayBenchmark(workers, Snapshot(kernel=call.kernel, timeout=timeout, call=call), lock)


class _WorkersWith(Workers):
    """Workers that all start with these variables."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        super().__init__()
        self._environment = environment

    def call(
        self, function: Callable[[*Arguments], Returned], *arguments: *Arguments, **how: Any
    ) -> Returned:
        return super().call(function, *arguments, **{**how, "environment": self._environment})
