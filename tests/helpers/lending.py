"""For tests of what a verb finds, and not of how it starts and ends its workers."""

import pytest

from regfuse.support.workers import Workers


@pytest.fixture(autouse=True)
def lent_workers(monkeypatch, workers):
    """Starting a worker and loading LLVM in it is most of a small build."""
    monkeypatch.setattr(Workers, "__enter__", lambda _: workers)
