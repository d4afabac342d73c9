"""What a toolchain needs in order to time a kernel, and what it sets up for the tuner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from regfuse.runtime.benchmark import Benchmark
from regfuse.runtime.cuda.benchmark import CudaBenchmark
from regfuse.runtime.launch.model import Launch
from regfuse.runtime.signature.model import WritableVariable
from regfuse.search.toolchains.job import Job
from regfuse.support.workers import Workers


@dataclass(frozen=True, kw_only=True)
class Devices:
    """Where candidates are timed."""

    cuda: Callable[[Workers, Launch, Sequence[WritableVariable]], CudaBenchmark] = CudaBenchmark
    vulkan: Literal["cpu", "gpu"] = "gpu"


@dataclass(frozen=True, kw_only=True)
class TimingSetup:
    job: Job  # with the launch's kernel, block size and constants
    benchmark: Benchmark
    gpu: str
    launches: Sequence[Launch] = ()  # to take facts from
    is_tied_to_arch: bool = True  # whether its tuning replays only for the architecture that was timed
