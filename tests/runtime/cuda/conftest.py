import pytest

from regfuse.targets.nvidia.backend import LlvmBackend
from regfuse.targets.nvidia.driver import local_arch


@pytest.fixture(scope="session")
def cubin(workers):
    backend, arch = LlvmBackend(workers), local_arch(workers) or "sm_90"
    return lambda ir: backend.compile(ir, arch).cubin
