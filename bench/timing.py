"""Times builds of one kernel against its plain build, on the GPU, as a launch file says.

The builds take turns on the same memory, so a ratio holds however the clocks drift.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from regfuse.runtime.cuda.driver import call_in_worker
from regfuse.runtime.cuda.timing import time_in_process
from regfuse.runtime.launch.file import LaunchFile
from regfuse.runtime.launch.model import Launch
from regfuse.runtime.signature.llvm import read_interface
from regfuse.runtime.timing import Timing
from regfuse.support.workers import Workers

ROUNDS = 21
HOW_TIMED = f"Speed is the ratio of medians over {ROUNDS} interleaved rounds, with the rounds' quartiles."


@dataclass(frozen=True, kw_only=True)
class Speed:
    plain_seconds: float
    seconds: float
    ratio: float
    quartiles: tuple[float, float]  # of the ratio in each round
    same_bytes: bool  # as the plain build, which did write some

    @staticmethod
    def between(plain: Timing, other: Timing) -> "Speed":
        ratios = [old / new for old, new in zip(plain.samples, other.samples, strict=True)]
        lower, _, upper = statistics.quantiles(ratios)
        return Speed(
            plain_seconds=plain.median,
            seconds=other.median,
            ratio=plain.median / other.median,
            quartiles=(lower, upper),
            same_bytes=bool(plain.written) and plain.digest == other.digest,
        )

    def __str__(self) -> str:
        return "{:.3f}x ({:.3f}-{:.3f})".format(self.ratio, *self.quartiles)


def read_launch(workers: Workers, module: str, launch_file: Path) -> Launch:
    """`module` holds one kernel, which the launch is checked against."""
    (signature,) = read_interface(workers, module).kernels.values()
    return LaunchFile(launch_file).launch(signature)


def speeds(workers: Workers, launch: Launch, plain: bytes, others: Sequence[bytes]) -> list[Speed]:
    """One for each of the other cubins. Raises `KernelFaultError` or `CannotRunError`."""
    cubins = [plain, *others]
    first, *rest = call_in_worker(workers, partial(_time, launch, cubins), launch.timeout * len(cubins))
    return [Speed.between(first, timing) for timing in rest]


def _time(launch: Launch, cubins: Sequence[bytes]) -> list[Timing]:
    # Filling the buffers here spares copying hundreds of megabytes to the worker.
    return time_in_process(cubins, launch.invocation(), repeats=ROUNDS, timeout=launch.timeout)
