import pytest

from regfuse.runtime.vulkan.benchmark import open_benchmark
from regfuse.support.errors import CannotRunError
from tests.runtime.vulkan.shaders import compute, stage

CONSTANT = "layout(constant_id = 1) const uint STEP = 1; layout(push_constant) uniform P { uint trips; };"
LAUNCH = """grid = 16
push_constants = [{}]
specialization = {{ STEP = 3 }}
bindings = [{{ binding = 0, buffer = "u32", count = 128, random = true }}]"""


def walk(step="r * 5 + STEP"):
    """Each run changes its own input, so the outputs agree only if that is restored."""
    return compute(f"uint r = data[i]; for (uint n = 0; n < trips; n++) r = {step}; data[i] = r;", CONSTANT)


def test_candidates_are_timed_together_and_their_outputs_compared(workers, launch_file, device):
    benchmark = open_benchmark(workers, walk(), launch_file(LAUNCH.format(50)), None, device)
    assert (benchmark.kernel, benchmark.specialization) == ("main", {1: 3})
    assert ("llvmpipe" in benchmark.device_name) == (device == "cpu")
    same, wrong = walk("(r << 2) + r + 3"), walk("r * 5 + 1")
    results = benchmark.measure(walk(), [wrong, same], 3)
    assert [samples.failure for samples in results] == [None, "other results than the original's", None]
    assert all(len(samples.seconds) == 3 and min(samples.seconds) > 2e-9 for samples in results)
    assert benchmark.disagreement(walk(), same) is None
    assert benchmark.disagreement(walk(), wrong) == "other results than the original's"


def test_a_candidate_that_cannot_start_costs_only_itself(workers, launch_file, device):
    benchmark = open_benchmark(workers, walk(), launch_file(LAUNCH.format(5)), None, device)
    greedy = compute("data[i] = x[i];", "layout(push_constant) uniform P { uint x[9999]; };")
    _, refused, sound = benchmark.measure(walk(), [greedy, walk("r * 5 + 3")], 1)
    assert "bytes of push constants" in refused.failure
    assert (sound.failure, len(sound.seconds)) == (None, 1)


def test_a_candidate_that_hangs_costs_only_itself(workers, launch_file, monkeypatch):
    launch = LAUNCH.format(1).replace("grid = 16", "grid = 16384")
    benchmark = open_benchmark(workers, walk(), launch_file(launch), None, "cpu")
    monkeypatch.setattr(benchmark, "seconds_of", lambda _: 0.01)
    monkeypatch.setattr("regfuse.runtime.benchmark._LEAST_TIMEOUT_SECONDS", 0.5)
    _, hung = benchmark.measure(walk(), [walk("r * 5 + data[n--]")], 1)
    assert "ran for over 0.5 seconds" in hung.failure


@pytest.mark.parametrize(("trips", "message"), [(0, "writes nothing"), (70_000, "lavapipe's limit")])
def test_a_launch_that_shows_nothing_is_refused(workers, launch_file, trips, message):
    benchmark = open_benchmark(workers, walk(), launch_file(LAUNCH.format(trips)), None, "cpu")
    with pytest.raises(CannotRunError, match=message):
        benchmark.measure(walk(), [], 1)


def test_only_compute_shaders_are_timed(workers, launch_file):
    with pytest.raises(CannotRunError, match="compute shaders only"):
        open_benchmark(workers, stage("vert", "void main() {}"), launch_file("grid = 3"), None, "cpu")
