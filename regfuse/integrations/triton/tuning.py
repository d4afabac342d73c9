"""Tunes a kernel on a copy of a real launch, and keeps the choice in Triton's cache for later processes.

The key covers the kernel, the settings, the GPU and, unless `tune` is set, the launch's size class.
"""

import fcntl
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from triton import knobs
from triton.runtime.cache import get_cache_manager

from regfuse.integrations.acceptance import SizeClass, why_not_to_time
from regfuse.integrations.replay.benchmark import replaying
from regfuse.integrations.replay.device import UsersGpu, visible_alone
from regfuse.integrations.triton import optimizer
from regfuse.integrations.triton.compiled import TritonKernel, TypedArgument
from regfuse.integrations.triton.settings import TritonSettings
from regfuse.integrations.triton.snapshot import take_snapshot
from regfuse.runtime.invocation import Dimensions

Files = dict[str, Path]  # a choice in Triton's cache, by suffix

_FORMS = ("llir", "ptx", "cubin", "txt")
_GROUP = "regfuse.json"


@dataclass(frozen=True)
class TritonLaunch:
    device: int
    stream: int
    grid: Dimensions
    arguments: Sequence[TypedArgument]
    size: SizeClass


def tuned_build(compiled: TritonKernel, settings: TritonSettings, launch: TritonLaunch) -> Files | None:
    """The files of the build to run on this launch. None while a CUDA graph captures it: ask again later."""
    with UsersGpu(launch.device) as gpu:
        # The kernel's hash covers its source and options, Triton and ptxas.
        parts = compiled.metadata["hash"], settings.key, gpu.name, settings.tune or launch.size
        key = hashlib.sha256(repr(parts).encode()).hexdigest()
        if (files := _recall(key)) or gpu.is_capturing(launch.stream):
            return files
        gpu.finish(launch.stream)
        invocation = take_snapshot(gpu, compiled, launch.grid, launch.arguments)
    with replaying(
        invocation, launch.device, partial(gpu_lock, launch.device), is_patient=settings.tune
    ) as benchmark:
        seconds = benchmark.seconds_of(compiled.cubin)  # before anything is compiled in vain
        if reason := not settings.tune and why_not_to_time(seconds):
            return _store(key, optimizer.ChosenBuild.unchanged(compiled, reason))
        return _store(key, optimizer.tuned(compiled, settings, benchmark))


@contextmanager
def gpu_lock(ordinal: int) -> Iterator[None]:
    """A file lock, so that processes that share Triton's cache and a GPU time one at a time."""
    folder = Path(knobs.cache.dir)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"regfuse-{visible_alone(ordinal).replace('/', '-')}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _recall(key: str) -> Files | None:
    """The cached choice, unless it is missing or damaged: Triton's cache has no checksums of its own."""
    with suppress(OSError, ValueError, AttributeError):
        group = get_cache_manager(key).get_group(_GROUP) or {}
        files = {Path(name).suffix[1:]: Path(path) for name, path in group.items()}
        if files.keys() == set(_FORMS) and files["cubin"].stem == _stem(files["cubin"].read_bytes()):
            return files
    return None


def _stem(cubin: bytes) -> str:
    return hashlib.sha256(cubin).hexdigest()[:16]


def _store(key: str, choice: optimizer.ChosenBuild) -> Files:
    cache = get_cache_manager(key)
    # Processes that tune at the same time must not mix their files.
    stem = _stem(choice.cubin)
    contents = zip(_FORMS, (choice.ir, choice.ptx, choice.cubin, choice.summary), strict=True)
    group = {f"{stem}.{form}": cache.put(content, f"{stem}.{form}") for form, content in contents}
    cache.put_group(_GROUP, group)
    return {form: Path(group[f"{stem}.{form}"]) for form in _FORMS}
