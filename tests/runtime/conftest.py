import pytest

from regfuse.runtime.verify.verifier import verify_modules


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def launch_file(tmp_path):
    def write(text):
        path = tmp_path / "launch.toml"
        path.write_text(text)
        return path

    return write


@pytest.fixture
def verify(workers, launch_file):
    def run(old, new, launch=None, device="cpu"):
        path = launch_file(launch) if launch else None
        (result,) = verify_modules(workers, old, new, launch=path, device=device).kernels
        return result

    return run
