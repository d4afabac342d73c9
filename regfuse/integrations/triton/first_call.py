"""Tunes a kernel on its first real call, or recalls what an earlier process chose.

The user's memory is only read. Candidates run in a worker, where a fault can't reach the user's context.
"""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from triton.runtime.cache import get_cache_manager

from regfuse.execute.gpu.driver import gpu_name
from regfuse.execute.gpu.race import Racetrack
from regfuse.execute.invocation import Dimensions
from regfuse.execute.race import Lap
from regfuse.integrations.triton import settings
from regfuse.integrations.triton.blueprint import Argument, Blueprint
from regfuse.integrations.triton.device import UsersGpu, turn_on, visible_alone
from regfuse.integrations.triton.pool import WorkersWith
from regfuse.integrations.triton.snapshot import Snapshot, take_snapshot
from regfuse.workers import Workers

Files = dict[str, Path]  # a choice in Triton's cache, by suffix

_FORMS = ("llir", "ptx", "cubin", "txt")
_GROUP = "regfuse.json"


@dataclass(frozen=True)
class Call:
    device: int
    stream: int
    grid: Dimensions
    arguments: Sequence[Argument]


def settle(blueprint: Blueprint, call: Call, adopt: Callable[[Files], None]) -> bool:
    """Has `adopt` load the chosen build. Returns False to leave the matter to a later call."""
    current = settings.current()
    if not current:
        return False
    with UsersGpu(call.device) as gpu:
        # The kernel's hash covers its source and options, Triton, ptxas, and regfuse's version and settings.
        key = hashlib.sha256(f"{blueprint.metadata['hash']}-{gpu.name}".encode()).hexdigest()
        if not (files := _recall(key)):
            if gpu.is_capturing(call.stream):
                return False
            gpu.finish(call.stream)
            snapshot = take_snapshot(gpu, blueprint, call.grid, call.arguments)
            files = _tune(key, blueprint, current.effort, snapshot, call.device)
        adopt(files)
    return True


def _recall(key: str) -> Files | None:
    """Triton's cache has no checksums. A damaged choice is made again."""
    with suppress(OSError, ValueError, AttributeError):
        group = get_cache_manager(key).get_group(_GROUP) or {}
        files = {Path(name).suffix[1:]: Path(path) for name, path in group.items()}
        if files.keys() == set(_FORMS) and files["cubin"].stem == _stem(files["cubin"].read_bytes()):
            return files
    return None


def _stem(cubin: bytes) -> str:
    return hashlib.sha256(cubin).hexdigest()[:16]


def _tune(key: str, blueprint: Blueprint, effort: str, snapshot: Snapshot, device: int) -> Files:
    from regfuse.integrations.triton.choosing import tuned

    with WorkersWith({"CUDA_VISIBLE_DEVICES": visible_alone(device)}) as workers:
        track = _TrackInTurns(workers, snapshot, device)
        track.qualify(blueprint.cubin)  # before anything is compiled in vain
        choice = tuned(blueprint, effort, track)
    cache = get_cache_manager(key)
    # Processes that tune at the same time must not mix their files.
    stem = _stem(choice.cubin)
    contents = zip(_FORMS, (choice.ir, choice.ptx, choice.cubin, choice.summary), strict=True)
    group = {f"{stem}.{form}": cache.put(content, f"{stem}.{form}") for form, content in contents}
    cache.put_group(_GROUP, group)
    return {form: Path(group[f"{stem}.{form}"]) for form in _FORMS}


class _TrackInTurns(Racetrack):
    def __init__(self, workers: Workers, snapshot: Snapshot, device: int) -> None:
        super().__init__(workers, snapshot, ())
        self._device = device

    def qualify(self, original: bytes) -> None:
        gpu_name(self._workers)  # starts the worker while nobody waits for it
        self.race(original, [], 1)

    def race(self, original: bytes, binaries: Sequence[bytes], laps: int) -> list[Lap]:
        with turn_on(self._device):
            return super().race(original, binaries, laps)

    def disagreement(self, original: bytes, binary: bytes) -> str | None:
        with turn_on(self._device):
            return super().disagreement(original, binary)
