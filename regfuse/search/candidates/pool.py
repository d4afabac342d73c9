"""One kernel's candidates, deduplicated: pipelines that give the same code make one candidate."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from itertools import islice

from regfuse.search.candidates.candidate import Candidate
from regfuse.search.candidates.parallel import ParallelRunner
from regfuse.search.candidates.pass_manager import PassManager
from regfuse.search.candidates.pipeline import Pipeline


class CandidatePool:
    def __init__(self, passes: PassManager, kernel: str, runner: ParallelRunner | None = None) -> None:
        self._passes = passes
        self._kernel = kernel
        self._runner = runner
        self.start = Candidate(passes, kernel, Pipeline())
        self.by_pipeline = {Pipeline(): self.start}  # every pipeline that has run
        self._by_text = {self.start.excerpt: self.start}  # the first that gave each

    def __len__(self) -> int:
        """How many candidates there are, besides the starting point."""
        return len(self._by_text) - 1

    def add(self, pipelines: Iterable[Pipeline], most: int) -> Iterator[Candidate]:
        """Run pipelines until `most` have given code that is new to the pool, and yield those as they come.

        The same ones run, with the same result, on any number of cores.
        """
        untried, full = self._untried(pipelines), len(self) + most
        if not (self._runner and self._runner.is_worthwhile(most)):
            yield from islice(filter(self._admit, untried), most)
            return
        with self._runner.executor() as executor:
            started = (executor.submit(self._runner.run, candidate) for candidate in untried)
            running = deque[Future[Candidate]]()
            while running := running + deque(islice(started, full - len(self) - len(running))):
                if self._admit(candidate := running.popleft().result()):
                    yield candidate

    def _untried(self, pipelines: Iterable[Pipeline]) -> Iterator[Candidate]:
        for pipeline in (each.allowed_by(self._passes.options) for each in pipelines):
            if pipeline not in self.by_pipeline:
                self.by_pipeline[pipeline] = Candidate(self._passes, self._kernel, pipeline)
                yield self.by_pipeline[pipeline]

    def _admit(self, candidate: Candidate) -> bool:
        """Whether its code is new. If not, its pipeline stands for the candidate that has that code."""
        first = self.by_pipeline[candidate.pipeline] = self._by_text.setdefault(candidate.excerpt, candidate)
        return first is candidate
