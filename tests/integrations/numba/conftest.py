import contextlib

import pytest
from numba.cuda.core import config

from regfuse.integrations import fallback
from regfuse.integrations.numba import optimizer
from regfuse.search.strategies import tuner
from tests.integrations.numba.stand_in import StandIn


@pytest.fixture(autouse=True)
def quiet_numba(monkeypatch):
    monkeypatch.setattr(config, "DISABLE_PERFORMANCE_WARNINGS", 1)
    monkeypatch.setattr(fallback, "_warned", set())


@pytest.fixture
def gpu(monkeypatch, workers):
    # Starting workers is much of a build's time.
    monkeypatch.setattr(optimizer, "Workers", lambda: contextlib.nullcontext(workers))
    monkeypatch.setitem(tuner._SHORTLIST_AT_EFFORT, "normal", 3)
    return StandIn(monkeypatch)
