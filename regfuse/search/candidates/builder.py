"""Compiles candidates with the back end, in parallel, and caches the builds by their text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from regfuse.formats.format import Format
from regfuse.support.cores import usable_cores
from regfuse.support.processes import threads
from regfuse.support.workers import Workers
from regfuse.targets.backend import Backend, Build

Progress = Callable[[str], None]


@dataclass(frozen=True)
class BuiltModule:
    format: Format[Any]
    ir: str | bytes  # PTX, LLVM text, or a SPIR-V binary
    build: Build

    @property
    def code(self) -> bytes:
        """What a device is given to run."""
        return self.format.executable(self.ir, self.build.cubin)


class CandidateBuilder:
    def __init__(
        self,
        workers: Workers,
        backend: Backend,
        arch: str,
        baseline: BuiltModule,
        progress: Progress,
    ) -> None:
        self._workers = workers
        self.backend = backend
        self.arch = arch
        self.baseline = baseline
        self.progress = progress
        self._built = {baseline.format.as_written(baseline.ir): baseline}

    def build(self, text: bytes) -> BuiltModule:
        if text not in self._built:
            format = self.baseline.format
            ir = format.verified(self._workers, text)
            self._built[text] = BuiltModule(format, ir, self.backend.compile(ir, self.arch))
        return self._built[text]

    def try_all(self, texts: Sequence[bytes]) -> list[BuiltModule | Exception]:
        """Each text's build, or why the back end refused it."""

        def attempt(text: bytes) -> BuiltModule | Exception:
            try:
                return self.build(text)
            except Exception as error:  # a host's back end has exceptions of its own
                return error

        results = []
        with threads(usable_cores()) as pool:
            pending = pool.map(attempt, texts)
            for number in range(1, len(texts) + 1):
                self.progress(f"compiling candidate {number} of {len(texts)}")
                results.append(next(pending))
        return results
