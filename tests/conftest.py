import os

import pytest
from hypothesis import HealthCheck, settings

from regfuse.targets.nvidia.driver import local_arch
from regfuse.workers import Workers

# Also for the commands that tests start: none may touch the user's cache, or pass because of it.
os.environ["REGFUSE_CACHE_MB"] = "0"
os.environ.pop("REGFUSE_TIMEOUT", None)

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
def skip_without_gpu(request):
    if request.node.get_closest_marker("gpu") and request.getfixturevalue("gpu_arch") is None:
        pytest.skip("no NVIDIA GPU")
