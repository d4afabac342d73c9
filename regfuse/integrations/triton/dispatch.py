"""Picks the build of a kernel for each launch, by its size class, for Triton's launcher and Inductor's.

A kernel with nothing to gain is told by its figures, without loading the search or starting a worker.
"""

import inspect
import logging
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from regfuse.integrations.acceptance import (
    MOST_SHORT_LAUNCHES,
    MOST_TIMINGS,
    TOO_SHORT,
    HostKernel,
    SizeClass,
    size_class,
)
from regfuse.integrations.fallback import falling_back
from regfuse.integrations.replay.errors import CannotTimeError
from regfuse.integrations.triton import settings
from regfuse.integrations.triton.compiled import TritonKernel, flattened
from regfuse.search.cost_model.nvidia import NvidiaCostModel
from regfuse.ssa.function import LaunchBounds
from regfuse.targets.backend import Resources
from regfuse.targets.nvidia.architectures import architecture

_LOG = logging.getLogger("regfuse")
_FAILED = "unchanged: regfuse could not work on it"
# While these run, a launch is one of many configurations on trial, and the caller is timing it.
_BENCHMARKING_MODULES = ("torch._inductor.runtime.benchmarking", "torch._inductor.autotune_process")
_BENCHMARKING_FUNCTIONS = (
    ("triton.runtime.autotuner", "benchmark"),
    ("triton.runtime.autotuner", "_bench"),
    ("torch._inductor.runtime.triton_heuristics", "bench"),
)


class BuildDispatcher(ABC):
    """Tunes on the first launch of each size class. A build is what `_load` returns; None is Triton's."""

    def __init__(self, compiled: TritonKernel, types: Sequence[Any]) -> None:
        self._compiled = compiled
        self._types = types
        self._lock = threading.Lock()
        self._by_size: dict[SizeClass, Any] = {}
        self._otherwise: Any = None
        self._is_searching = True
        self._launches = 0  # of sizes that have had their timing
        self.is_final = False  # whether every launch from now on gets the same build

    def screen(self, registers: int, stack_words: int) -> bool:
        """Whether to search at all, by the figures of the kernel as it was loaded."""
        if (current := settings.current()) and current.tune:
            return True
        compiled, summary = self._compiled, _FAILED
        with falling_back(compiled.name):
            cost_model = NvidiaCostModel(
                arch=architecture(compiled.arch),
                launch=LaunchBounds(exact=(compiled.threads, 1, 1)),
                shared_bytes=compiled.shared_bytes,
            )
            words = frozenset(re.findall(r"\w+", compiled.ptx) if stack_words else ())
            used = Resources(registers=registers, stack_bytes=4 * stack_words)
            if not (reason := HostKernel(cost_model, used, words).why_not_to_try):
                return True
            summary = f"unchanged: {reason}"
        self._report(summary)
        self._give_up()
        return False

    def for_launch(self, grid: tuple[int, int, int], stream: int, values: Sequence[Any]) -> Any:
        size = size_class(grid, _integers(values))
        if size in self._by_size:
            self._launches += 1
            if self._launches == MOST_SHORT_LAUNCHES and not any(self._by_size.values()):
                self._give_up()
        elif self._is_searching and all(grid) and not _is_autotuning():
            with self._lock:
                if self._is_searching and size not in self._by_size and (current := settings.current()):
                    self._choose(current, size, grid, stream, values)
        return self._by_size.get(size, self._otherwise)

    def _choose(
        self,
        current: settings.TritonSettings,
        size: SizeClass,
        grid: tuple[int, int, int],
        stream: int,
        values: Sequence[Any],
    ) -> None:
        build, summary = None, _FAILED
        with falling_back(self._compiled.name):
            from regfuse.integrations.triton.tuning import TritonLaunch, tuned_build

            launch = TritonLaunch(self._device(), stream, grid, flattened(self._types, values), size)
            try:
                if not (files := tuned_build(self._compiled, current, launch)):
                    return
                if files["cubin"].read_bytes() != self._compiled.cubin:
                    build = self._load(files, launch.device)
                summary = files["txt"].read_text()
            except CannotTimeError as obstacle:
                summary = f"unchanged: {obstacle.cause}"
                if current.tune:  # only then was a timing asked for
                    raise
        self._by_size[size] = build
        self._report(summary)
        if current.tune:
            self._otherwise, self._is_searching, self.is_final = build, False, True
        elif len(self._by_size) == MOST_TIMINGS or not (build or summary.endswith(TOO_SHORT)):
            self._give_up()

    def _give_up(self) -> None:
        self._is_searching, self.is_final = False, not any(self._by_size.values())

    def _report(self, summary: str) -> None:
        _LOG.info("%s: %s", self._compiled.name, summary)
        if not (summary.startswith("unchanged") and any(self._by_size.values())):
            self._describe(summary)

    @abstractmethod
    def _device(self) -> int: ...

    @abstractmethod
    def _load(self, files: Mapping[str, Path], device: int) -> Any: ...

    @abstractmethod
    def _describe(self, summary: str) -> None:
        """Leaves the summary where the kernel's user can read it."""


def _integers(values: Sequence[Any]) -> Iterator[int]:
    for value in values:
        if type(value) is int:
            yield value
        elif isinstance(value, tuple):
            yield from _integers(value)


def _is_autotuning() -> bool:
    frame = inspect.currentframe()
    while frame:
        module = frame.f_globals.get("__name__")
        if module in _BENCHMARKING_MODULES or (module, frame.f_code.co_name) in _BENCHMARKING_FUNCTIONS:
            return True
        frame = frame.f_back
    return False
