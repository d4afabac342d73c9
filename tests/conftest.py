import fcntl
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from regfuse.cores import collect_garbage_rarely
from regfuse.targets.nvidia.driver import local_arch
from regfuse.workers import Workers

# Also for the commands that tests start: none may touch the user's cache, or pass because of it.
os.environ["REGFUSE_CACHE_MB"] = "0"
os.environ.pop("REGFUSE_TIMEOUT", None)

collect_garbage_rarely()

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def workers():
    with Workers() as pool:
        yield pool


@pytest.fixture(scope="session")
def gpu_arch(workers):
    return local_arch(workers)


@pytest.fixture(autouse=True)
def turn_on_gpu(request):
    """An H100 or H200 loses the device in a draw if another process is using it, so such tests run alone."""
    if not request.node.get_closest_marker("gpu"):
        yield
        return
    if request.getfixturevalue("gpu_arch") is None:
        pytest.skip("no NVIDIA GPU")
    with Path(tempfile.gettempdir(), f"regfuse-tests-{os.getuid()}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if request.node.get_closest_marker("draws") else fcntl.LOCK_SH)
        yield
