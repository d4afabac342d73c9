import os
import sysconfig
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from regfuse.support.cores import collect_garbage_rarely
from regfuse.support.workers import Workers
from regfuse.targets.nvidia.driver import local_arch

# Also for the commands that tests start: none may touch the user's cache, or pass because of it.
os.environ["REGFUSE_CACHE_MB"] = "0"
os.environ.pop("REGFUSE_TIMEOUT", None)
# Figures are those of the wheels' nvcc and ptxas, whatever toolkit the machine has.
if (wheels := Path(sysconfig.get_path("purelib"), "nvidia", "cu13")).joinpath("bin", "nvcc").exists():
    os.environ["CUDA_HOME"] = str(wheels)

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
def skip_without_gpu(request):
    if not request.node.get_closest_marker("gpu"):
        return
    if request.getfixturevalue("gpu_arch") is None:
        pytest.skip("no NVIDIA GPU")
    if request.node.get_closest_marker("draws") and "PYTEST_XDIST_WORKER" in os.environ:
        pytest.skip("an H100 or H200 hangs in a draw if other processes hold it: run this with -n 0")
