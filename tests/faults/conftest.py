import pytest

from tests.faults.sandbox import Sandbox


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    sandbox = Sandbox(tmp_path.resolve(), monkeypatch)
    yield sandbox
    for stray in sandbox.processes():  # only after a failure
        stray.kill()
