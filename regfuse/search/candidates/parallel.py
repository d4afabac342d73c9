"""Runs one kernel's pipelines in worker processes, each of which has its own copy of the pass manager.

Only a candidate's text and its effective pipeline come back. The winner's passes run again in this process.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from functools import lru_cache

from regfuse.search.candidates.builder import CandidateBuilder
from regfuse.search.candidates.candidate import Candidate
from regfuse.search.candidates.pass_manager import PassManager
from regfuse.search.candidates.pipeline import Pipeline
from regfuse.ssa.pickling import pickled, unpickled
from regfuse.support.cores import collect_garbage_rarely, usable_cores
from regfuse.support.processes import threads
from regfuse.support.workers import WorkerLostError

_LEAST_CORES = 4  # fewer are kept busy by the back end
_MOST_PROCESSES = 8  # each reads the module, and runs the passes that pipelines start with, for itself
_LEAST_WORK = 30_000  # operations times pipelines: about as long as a worker takes to start
# numpy would start a thread for each core. This also sets these workers apart from those that hold a GPU.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1"}


class ParallelRunner:
    def __init__(self, passes: PassManager, kernel: str, builder: CandidateBuilder) -> None:
        self._passes = passes
        self._kernel = kernel
        self._builder = builder
        functions = map(passes.prepared.function, passes.scope.owned[kernel])
        self._size = sum(len(block.operations) for function in functions for block in function.blocks)
        self._pickled = b""

    def is_worthwhile(self, pipelines: int) -> bool:
        """Whether a round of this many can be run here, and is likely to end sooner for it."""
        is_possible = self._builder.baseline.format.can_pickle_programs and not self._passes.options.prove
        is_enough = pipelines > 1 if self._pickled else pipelines * self._size >= _LEAST_WORK
        return is_possible and is_enough and usable_cores() >= _LEAST_CORES

    @contextmanager
    def executor(self) -> Iterator[Executor]:
        """The threads to call `run` in."""
        passes = self._passes
        self._pickled = self._pickled or pickled(
            (passes.prepared, passes.scope, passes.options, passes.assumptions)
        )
        with threads(min(usable_cores(), _MOST_PROCESSES)) as executor:
            yield executor

    def run(self, candidate: Candidate) -> Candidate:
        """Fills the candidate in. If its worker is lost, as when memory is short, it stays as it was."""
        request = self._pickled, self._kernel, candidate.pipeline
        with self._builder.cores, suppress(WorkerLostError):
            parts = self._builder.workers.call(_run_in_worker, *request, environment=_ENVIRONMENT)
            candidate.excerpt, candidate.text, candidate.effective = parts
        return candidate


def _run_in_worker(passes: bytes, kernel: str, pipeline: Pipeline) -> tuple[bytes, bytes, Pipeline]:
    candidate = Candidate(_pass_manager(passes), kernel, pipeline)
    return candidate.excerpt, candidate.text, candidate.effective


@lru_cache(maxsize=1)
def _pass_manager(data: bytes) -> PassManager:
    collect_garbage_rarely()
    prepared, scope, options, assumptions = unpickled(data)
    return PassManager(prepared, scope, options, assumptions, checker=None)
