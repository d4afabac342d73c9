import pytest

from regfuse.runtime.vulkan.race import open_track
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
    track = open_track(workers, walk(), launch_file(LAUNCH.format(50)), None, device)
    assert (track.kernel, track.specialization) == ("main", {1: 3})
    assert ("llvmpipe" in track.device_name) == (device == "cpu")
    same, wrong = walk("(r << 2) + r + 3"), walk("r * 5 + 1")
    laps = track.race(walk(), [wrong, same], 3)
    assert [lap.failure for lap in laps] == [None, "other results than the original's", None]
    assert all(len(lap.samples) == 3 and min(lap.samples) > 2e-9 for lap in laps)
    assert track.disagreement(walk(), same) is None
    assert track.disagreement(walk(), wrong) == "other results than the original's"


def test_a_candidate_that_cannot_start_costs_only_itself(workers, launch_file, device):
    track = open_track(workers, walk(), launch_file(LAUNCH.format(5)), None, device)
    greedy = compute("data[i] = x[i];", "layout(push_constant) uniform P { uint x[9999]; };")
    _, refused, sound = track.race(walk(), [greedy, walk("r * 5 + 3")], 1)
    assert "bytes of push constants" in refused.failure
    assert (sound.failure, len(sound.samples)) == (None, 1)


def test_a_candidate_that_hangs_costs_only_itself(workers, launch_file):
    launch = LAUNCH.format(1).replace("grid = 16", "grid = 16384")
    track = open_track(workers, walk(), launch_file(launch), None, "cpu")
    track._patience = 0.5
    _, hung = track.race(walk(), [walk("r * 5 + data[n--]")], 1)
    assert "ran for over 0.5 seconds" in hung.failure


@pytest.mark.parametrize(("trips", "message"), [(0, "writes nothing"), (70_000, "lavapipe's limit")])
def test_a_launch_that_shows_nothing_is_refused(workers, launch_file, trips, message):
    track = open_track(workers, walk(), launch_file(LAUNCH.format(trips)), None, "cpu")
    with pytest.raises(CannotRunError, match=message):
        track.race(walk(), [], 1)


def test_only_compute_shaders_are_timed(workers, launch_file):
    with pytest.raises(CannotRunError, match="compute shaders only"):
        open_track(workers, stage("vert", "void main() {}"), launch_file("grid = 3"), None, "cpu")
