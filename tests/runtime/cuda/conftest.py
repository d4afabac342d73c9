import pytest

from regfuse.targets.nvidia.driver import local_arch
from regfuse.targets.nvidia.llvm_backend import NvptxBackend


@pytest.fixture(scope="session")
def cubin(workers):
    backend, arch = NvptxBackend(workers), local_arch(workers) or "sm_90"
    return lambda ir: backend.compile(ir, arch).cubin
