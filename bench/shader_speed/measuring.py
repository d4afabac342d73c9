"""Builds, counts and times one shader. Whatever fails costs only its own figures."""

import json
import statistics
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

import regfuse
from bench.shader_examples import ARCH, Example
from regfuse.runtime.benchmark import Samples
from regfuse.runtime.vulkan.benchmark import open_benchmark
from regfuse.search.inputs import Input
from regfuse.search.options import checked_options
from regfuse.search.session import tune
from regfuse.search.toolchains.job import Job
from regfuse.search.toolchains.timing import Devices
from regfuse.support.errors import CannotRunError
from regfuse.support.workers import WorkerLostError, Workers
from regfuse.targets.backend import Resources

Returned = TypeVar("Returned")
DeviceName = Literal["cpu", "gpu"]

BUILDS = ("original", "optimize", "tune")
ROUNDS = 15
_MOST_RESULTS = 1 << 23  # words: more take longer to compare than to compute
_WORKGROUP = 64
_READ_PAST_LAST_THREAD = 256  # words, by the table walks


@dataclass(frozen=True, kw_only=True)
class Time:
    seconds: float
    speed: float  # the ratio of medians
    quartiles: tuple[float, float]  # of the ratio in each round
    is_rewritten: bool


@dataclass
class Row:
    """Each mapping is by build, and lacks those that failed."""

    name: str
    threads: int
    times: dict[str, Time] = field(default_factory=dict)
    resources: dict[str, Resources] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def attempt(self, what: str, work: Callable[[], Returned]) -> Returned | None:
        try:
            return work()
        except WorkerLostError as lost:
            self.problems.append(f"{what} {'ran out of time' if lost.timed_out else 'crashed'}")
        except Exception as error:
            self.problems.append(f"{what} failed: {type(error).__name__}: {error}")
        return None


def optimized(example: Example) -> bytes:
    result = regfuse.optimize(example.module, arch=ARCH)
    if result.report.kernels[0].estimated:
        raise CannotRunError(
            f"no driver here compiles for {ARCH}", "Run --prepare FOLDER where Mesa is, and name it here."
        )
    assert isinstance(result.ir, bytes)
    return result.ir


def enlarged_launch(example: Example, threads: int) -> tuple[int, str]:
    """The example's own launch file, with about so many threads."""
    launch = tomllib.loads(example.launch_file.read_text(encoding="utf-8"))
    inputs, results = launch["bindings"]
    results_each = results["count"] // (launch["grid"] * _WORKGROUP)
    grid = max(1, min(threads, _MOST_RESULTS // results_each) // _WORKGROUP)
    threads = grid * _WORKGROUP
    inputs["count"] = max(inputs["count"], threads + _READ_PAST_LAST_THREAD)
    results["count"] = threads * results_each
    return threads, f"grid = {grid}\nbindings = [{_toml(inputs)}, {_toml(results)}]\n"


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + " }"
    return json.dumps(value)


def time_builds(
    workers: Workers, row: Row, modules: dict[str, bytes], launch: Path, device: DeviceName
) -> None:
    original, *others = modules.values()
    results = open_benchmark(workers, original, launch, None, device).measure(original, others, ROUNDS)
    for (build, module), samples in zip(modules.items(), results, strict=True):
        if samples.failure:
            row.problems.append(f"{build}'s output: {samples.failure}")
        else:
            row.times[build] = _time(results[0], samples, is_rewritten=module != original)


def _time(original: Samples, samples: Samples, is_rewritten: bool) -> Time:
    ratios = [old / new for old, new in zip(original.seconds, samples.seconds, strict=True)]
    lower, _, upper = statistics.quantiles(ratios)
    speed = original.median / samples.median
    return Time(seconds=samples.median, speed=speed, quartiles=(lower, upper), is_rewritten=is_rewritten)


def _tuned(module: Path, launch: Path, device: DeviceName) -> bytes:
    with Workers() as workers:
        options = checked_options(effort="low")
        job = Job(workers=workers, given=Input(module.read_bytes()), options=options)
        tuned = tune(job, [launch], Devices(vulkan=device))
    assert isinstance(tuned.optimized.ir, bytes)
    return tuned.optimized.ir


@dataclass(frozen=True, kw_only=True)
class ShaderSettings:
    device: DeviceName
    threads: int
    tune_seconds: float  # 0 leaves `tune` out
    prepared: Path | None  # a folder with `optimize`'s outputs


class ShaderBenchmark:
    """Builds one shader in each way, and then counts and times the builds."""

    def __init__(self, workers: Workers, example: Example, settings: ShaderSettings, scratch: Path) -> None:
        self._workers, self._example, self._settings = workers, example, settings
        threads, text = enlarged_launch(example, settings.threads)
        self.row, self._launch = Row(example.name, threads), scratch / f"{example.name}.toml"
        self._launch.write_text(text, encoding="utf-8")
        self._modules = {"original": example.module.read_bytes()}

    def build(self) -> None:
        example, settings = self._example, self._settings
        makers: dict[str, Callable[[], bytes]] = {"optimize": partial(optimized, example)}
        if settings.prepared:
            makers["optimize"] = (settings.prepared / example.module.name).read_bytes
        if settings.tune_seconds > 0:
            work = partial(_tuned, example.module, self._launch, settings.device)
            makers["tune"] = partial(self._workers.call, work, timeout=settings.tune_seconds, reuse=False)
        for build, make in makers.items():
            if module := self.row.attempt(build, make):
                self._modules[build] = module

    def count(self, backend: regfuse.Backend, arch: str) -> None:
        for build, module in self._modules.items():
            if built := self.row.attempt(f"counting {build}", partial(backend.compile, module, arch)):
                (self.row.resources[build],) = built.kernels.values()

    def time(self) -> None:
        arguments = self._workers, self.row, self._modules, self._launch, self._settings.device
        self.row.attempt("timing", partial(time_builds, *arguments))
