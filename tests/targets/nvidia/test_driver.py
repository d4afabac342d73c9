from regfuse.support.workers import WorkerLostError, Workers
from regfuse.targets.nvidia.driver import local_arch


def test_without_a_visible_gpu_there_is_no_local_architecture(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with Workers() as workers:
        assert local_arch(workers) is None


def test_a_driver_that_crashes_counts_as_none():
    class Crashing:
        def call(self, function, *arguments, timeout):
            raise WorkerLostError("", -11, False)

    assert local_arch(Crashing()) is None
