"""Turns drafts into verified modules and builds, several at a time, never the same text twice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from regfuse.formats.program import Program
from regfuse.search.candidates.rewrite import Rewrite
from regfuse.support.cores import usable_cores
from regfuse.support.processes import threads
from regfuse.targets.backend import Backend, Build

Progress = Callable[[str], None]


@dataclass(frozen=True)
class BuiltModule:
    ir: str | bytes  # LLVM text, or a SPIR-V binary
    build: Build

    @property
    def code(self) -> bytes:
        """What a device is given to run."""
        return self.ir if isinstance(self.ir, bytes) else self.build.cubin or b""


class CandidateBuilder:
    def __init__(
        self,
        verified: Callable[[bytes], str | bytes],
        backend: Backend,
        arch: str,
        baseline: BuiltModule,
        progress: Progress,
    ) -> None:
        """`verified` takes a module as it was written, and returns it as the back end takes it, or raises."""
        self._verified = verified
        self.backend = backend
        self.arch = arch
        self.baseline = baseline
        self._progress = progress
        self._built = {baseline.ir.encode() if isinstance(baseline.ir, str) else baseline.ir: baseline}

    def build(self, program: Program, draft: Rewrite) -> BuiltModule:
        return self._build(program.write(draft.functions))

    def try_all(self, program: Program, drafts: Sequence[Rewrite]) -> list[BuiltModule | Exception]:
        """A candidate that the back end refuses costs only itself."""

        def attempt(text: bytes) -> BuiltModule | Exception:
            try:
                return self._build(text)
            except Exception as error:  # a host's back end has exceptions of its own
                return error

        texts = [program.write(draft.functions) for draft in drafts]
        unique, results = list(dict.fromkeys(texts)), dict[bytes, BuiltModule | Exception]()
        with threads(usable_cores()) as pool:
            pending = pool.map(attempt, unique)
            for number, text in enumerate(unique, 1):
                self._progress(f"compiling candidate {number} of {len(unique)}")
                results[text] = next(pending)
        return [results[text] for text in texts]

    def _build(self, text: bytes) -> BuiltModule:
        if text not in self._built:
            ir = self._verified(text)
            self._built[text] = BuiltModule(ir, self.backend.compile(ir, self.arch))
        return self._built[text]
