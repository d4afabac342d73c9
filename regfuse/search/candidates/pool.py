"""One kernel's candidates, deduplicated: pipelines that give the same code make one candidate."""

from collections.abc import Iterable
from dataclasses import dataclass

from regfuse.search.candidates.pass_manager import PassManager
from regfuse.search.candidates.pipeline import Pipeline
from regfuse.search.candidates.rewrite import Rewrite


@dataclass(frozen=True, eq=False)
class Candidate:
    pipeline: Pipeline  # the first that gave this code
    rewrite: Rewrite


class CandidatePool:
    def __init__(self, passes: PassManager, kernel: str) -> None:
        self._passes = passes
        self._names = passes.scope.owned[kernel]
        self.start = Candidate(Pipeline(), passes.start.owned[kernel])
        self.by_pipeline = {Pipeline(): self.start}  # every pipeline that has run
        self._by_text = {passes.program.excerpt(passes.run(Pipeline(), self._names).functions): self.start}

    def __len__(self) -> int:
        """How many candidates there are, besides the starting point."""
        return len(self._by_text) - 1

    def add(self, pipelines: Iterable[Pipeline], most: int) -> list[Candidate]:
        """Run pipelines until `most` have given code that is new to the pool, and return those."""
        passes, added = self._passes, list[Candidate]()
        for pipeline in (each.allowed_by(passes.options) for each in pipelines):
            if pipeline in self.by_pipeline:
                continue
            candidate = Candidate(pipeline, passes.run(pipeline, self._names))
            text = passes.program.excerpt(candidate.rewrite.functions)
            self.by_pipeline[pipeline] = self._by_text.setdefault(text, candidate)
            if self.by_pipeline[pipeline] is candidate:
                added.append(candidate)
            if len(added) == most:
                break
        return added
