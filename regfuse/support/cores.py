"""How a job uses the processor. It may keep every core busy, unless it is one of several in a batch."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from regfuse.support.errors import InputError

_share: ContextVar[int | None] = ContextVar("regfuse.support.cores", default=None)


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _share.get() or allowed or 1


def check_jobs(jobs: object) -> None:
    """Refuse a count of parallel jobs that is neither None nor 1 or more."""
    if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
        raise InputError(f"can't run {jobs!r} jobs at once", "Give 1 or more.")


@contextmanager
def limited_to(cores: int) -> Iterator[None]:
    """Limits `usable_cores` within the block, for the calling thread only."""
    token = _share.set(cores)
    try:
        yield
    finally:
        _share.reset(token)


def collect_garbage_rarely() -> None:
    """Raises the collector's threshold. At the usual one, passes spend nearly half their time collecting."""
    gc.set_threshold(200_000)
