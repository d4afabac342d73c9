import pytest

from tests.faults.scene import Scene


@pytest.fixture
def scene(tmp_path, monkeypatch):
    scene = Scene(tmp_path.resolve(), monkeypatch)
    yield scene
    for stray in scene.processes():  # only after a failure
        stray.kill()
