"""How long a user waits for `optimize`, as a multiple of what ptxas takes. Python's start-up is left out.

These are times by the clock, so they need an idle machine and one kernel at a time.
"""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import regfuse
from bench.builds import ARCH, plain_build
from regfuse.support.cores import collect_garbage_rarely, usable_cores
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas

# By effort, as the corpus's median on 2 cores.
MOST_TIMES_A_COMPILE: dict[Literal["normal", "low"], int] = {"normal": 12, "low": 4}


@dataclass(frozen=True, kw_only=True)
class WallTime:
    kernel: str
    compile_seconds: float
    optimize_seconds: dict[str, float]  # by effort
    cores: int


def measure(kernel: str, source: Path) -> WallTime:
    collect_garbage_rarely()  # as the command does
    optimize = partial(regfuse.optimize, source, arch=ARCH, backend=Ptxas())  # which has no cache
    return WallTime(
        kernel=kernel,
        compile_seconds=_seconds(partial(plain_build, source, ARCH)),
        optimize_seconds={each: _seconds(partial(optimize, effort=each)) for each in MOST_TIMES_A_COMPILE},
        cores=usable_cores(),
    )


def median_ratio(times: Sequence[WallTime], effort: str) -> float:
    return statistics.median(each.optimize_seconds[effort] / each.compile_seconds for each in times)


def notes(times: Sequence[WallTime]) -> Iterator[str]:
    for effort, most in MOST_TIMES_A_COMPILE.items() if times else ():
        yield (
            f"At {effort} effort optimize takes {median_ratio(times, effort):.1f}x a plain compile, "
            f"as the median of {len(times)} kernels on {times[0].cores} cores (target: {most}x on 2)."
        )


def misses(times: Sequence[WallTime]) -> Iterator[str]:
    for effort, most in MOST_TIMES_A_COMPILE.items() if times else ():
        if (ratio := median_ratio(times, effort)) > most:
            yield f"at {effort} effort optimize takes {ratio:.1f}x a plain compile, over {most}x"


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
