"""Compiles candidates with the back end, in parallel, and caches the builds by their text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from threading import Semaphore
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
        self.workers = workers
        self.backend = backend
        self.arch = arch
        self.baseline = baseline
        self.progress = progress
        self.cores = Semaphore(usable_cores())  # one is held for each step of the search that is under way
        self._built = {baseline.format.as_written(baseline.ir): baseline}

    def build(self, text: bytes) -> BuiltModule:
        if text not in self._built:
            format = self.baseline.format
            ir = format.verified(self.workers, text)
            self._built[text] = BuiltModule(format, ir, self.backend.compile(ir, self.arch))
        return self._built[text]

    def try_all(self, texts: Iterable[bytes]) -> list[BuiltModule | Exception]:
        """Each text's build, or why the back end refused it. Builds start as the texts are made."""

        def attempt(text: bytes) -> BuiltModule | Exception:
            try:
                with self.cores:
                    return self.build(text)
            except Exception as error:  # a host's back end has exceptions of its own
                return error

        results = []
        with threads(usable_cores()) as pool:
            with self.cores:
                pending = [pool.submit(attempt, text) for text in texts]
            for number, build in enumerate(pending, 1):
                self.progress(f"compiling candidate {number} of {len(pending)}")
                results.append(build.result())
        return results
