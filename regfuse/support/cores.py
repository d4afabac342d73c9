"""How a job uses the processor. It may keep every core busy, unless it is one of several in a batch."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_share: ContextVar[int | None] = ContextVar("regfuse.support.cores", default=None)


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _share.get() or allowed or 1


@contextmanager
def limited_to(cores: int) -> Iterator[None]:
    """For the calling thread only."""
    token = _share.set(cores)
    try:
        yield
    finally:
        _share.reset(token)


def collect_garbage_rarely() -> None:
    """Passes allocate fast and free little: at the usual rate, nearly half of their time is collection."""
    gc.set_threshold(200_000)
