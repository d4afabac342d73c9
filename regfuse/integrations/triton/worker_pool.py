"""The worker processes that all of a program's kernels share, for as long as it keeps compiling."""

import atexit
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from regfuse.support.workers import Arguments, Returned, Workers

_IDLE_SECONDS = 20.0
_MOST_AT_ONCE = 8  # each one loads Triton's LLVM


class _BoundedWorkers(Workers):
    def __init__(self) -> None:
        super().__init__()
        self._slots = threading.Semaphore(_MOST_AT_ONCE)

    def call(
        self, function: Callable[[*Arguments], Returned], *arguments: *Arguments, **how: Any
    ) -> Returned:
        with self._slots:
            return super().call(function, *arguments, **how)


class _Pool:
    def __init__(self) -> None:
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)  # the parent's pipes are not the child's

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._workers: Workers | None = None
        self._idle_timer: threading.Timer | None = None
        self._borrowers = 0

    @contextmanager
    def borrowed(self) -> Iterator[Workers]:
        with self._lock:
            self._workers = workers = self._workers or _BoundedWorkers()
            self._borrowers += 1
            if self._idle_timer:
                self._idle_timer.cancel()
        try:
            yield workers
        finally:
            with self._lock:
                self._borrowers -= 1
                if not self._borrowers:
                    self._idle_timer = threading.Timer(_IDLE_SECONDS, self.close_if_idle)
                    self._idle_timer.daemon = True
                    self._idle_timer.start()

    def close_if_idle(self) -> None:
        with self._lock:
            if self._workers and not self._borrowers:
                self._workers.close()
                self._workers = None


POOL = _Pool()
atexit.register(POOL.close_if_idle)
