import pytest

from regfuse.targets.nvidia.llvm_backend import NvptxBackend


@pytest.fixture(scope="session")
def backend(workers):
    return NvptxBackend(workers)
