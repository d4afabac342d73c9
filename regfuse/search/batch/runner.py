"""Runs a task for each file, in a process pool or on the caller's executor. A failure costs one file."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from queue import SimpleQueue
from typing import Generic, TypeVar

from regfuse.search.batch.process_pool import ProcessPool
from regfuse.search.inputs import Input, Source, read_input
from regfuse.support.cores import check_jobs, limited_to, usable_cores
from regfuse.support.errors import CannotRunError, InputError, RegfuseError, as_user_error
from regfuse.support.workers import Workers

Returned = TypeVar("Returned")
FileProgress = Callable[[int, int], None]  # how many are done, and of how many

_MOST_SUBMITTED = 1024  # each holds its input in memory


@dataclass(frozen=True)
class FileTask(Generic[Returned]):
    """Reads one source and calls `work` on it.

    `work` must pickle, and touch none of the user's files: an executor may run it on another machine.
    """

    source: Source
    arch: str | None  # for CUDA source
    work: Callable[[Workers, Input], Returned]

    def __call__(self, workers: Workers) -> Returned:
        try:
            return self.work(workers, read_input(workers, self.source, self.arch))
        except Exception as error:
            raise as_user_error(error) from None


@dataclass(frozen=True, kw_only=True)
class BatchRunner:
    jobs: int | None = None
    executor: Executor | None = None
    progress: FileProgress | None = None

    def __post_init__(self) -> None:
        check_jobs(self.jobs)
        if self.jobs and self.executor:
            raise InputError("an executor decides how many jobs run at once", "Leave out one of the two.")
        if self.executor and not hasattr(self.executor, "submit"):
            raise InputError("this is not an executor", "Give a concurrent.futures.Executor.")

    def run(
        self, tasks: Sequence[FileTask[Returned]], receive: Callable[[int, Returned | RegfuseError], None]
    ) -> None:
        """Run them all. `receive` gets each task's number and outcome as it ends, in the calling thread."""
        report, waiting = self.progress or (lambda *_: None), list(enumerate(tasks))[::-1]
        running: dict[Future[Returned], int] = {}
        ended: SimpleQueue[Future[Returned]] = SimpleQueue()
        report(0, len(tasks))
        with self._submitter(len(tasks)) as submit:
            try:
                while waiting or running:
                    if waiting and len(running) < _MOST_SUBMITTED and ended.empty():
                        number, task = waiting.pop()
                        running[future := submit(task)] = number
                        future.add_done_callback(ended.put)
                    else:
                        future = ended.get()
                        receive(running.pop(future), _outcome(future))
                        report(len(tasks) - len(waiting) - len(running), len(tasks))
            finally:
                for future in running:
                    future.cancel()

    @contextmanager
    def _submitter(self, count: int) -> Iterator[Callable[[FileTask[Returned]], Future[Returned]]]:
        with ExitStack() as stack:
            if self.executor:
                yield partial(_send, self.executor, stack.enter_context(Workers()))
            else:
                processes = max(1, min(self.jobs or usable_cores(), count))
                yield stack.enter_context(ProcessPool(processes, max(1, usable_cores() // processes))).submit


def _send(executor: Executor, workers: Workers, task: FileTask[Returned]) -> Future[Returned]:
    """Files are read here, and nvcc runs here, where the headers are."""
    try:
        return executor.submit(_run_alone, replace(task, source=read_input(workers, task.source, task.arch)))
    except Exception as error:  # the executor's too, if it is broken
        failed: Future[Returned] = Future()
        failed.set_exception(error)
        return failed


def _run_alone(task: FileTask[Returned]) -> Returned:
    """An executor gives each task one core's worth, and must be left with no process of ours."""
    with limited_to(1), Workers() as workers:
        return task(workers)


def _outcome(future: Future[Returned]) -> Returned | RegfuseError:
    if future.cancelled():
        return CannotRunError("the executor cancelled this file")
    error = future.exception()
    if error is None:
        return future.result()
    if isinstance(error, RegfuseError):
        return error
    return CannotRunError(
        f"the job for this file failed ({type(error).__name__}: {error})",
        "Check that the executor's workers are alive, and have this release of regfuse.",
    )
