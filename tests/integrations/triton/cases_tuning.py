"""`enable(tune=True)` with each release of Triton, on the stand-in GPU."""

import functools
from pathlib import Path

import numpy as np
import pytest
import triton
from triton import knobs

from examples.triton_kernel import decayed_sum
from regfuse.integrations import RegfuseWarning
from regfuse.integrations.replay import snapshot
from regfuse.integrations.replay.device import visible_alone
from regfuse.integrations.triton import disable, enable, optimizer
from regfuse.search.strategies import tuner
from tests.integrations.triton import kernels
from tests.integrations.triton.kernels import Tensor, decay, fresh
from tests.integrations.triton.stand_in import figures


@pytest.fixture(autouse=True)
def few_candidates(monkeypatch):
    monkeypatch.setitem(tuner._ROUNDS_AT_EFFORT, "normal", (4,))
    enable(tune=True)


@pytest.fixture
def tunings(monkeypatch):
    """Replaces the search by a choice that is easy to tell from the original."""
    benchmarks = []

    def tuned(compiled, settings, benchmark):
        benchmarks.append(benchmark)
        return optimizer.ChosenBuild(ir=compiled.ir, ptx="tuned", cubin=b"tuned", summary="tuned")

    monkeypatch.setattr(optimizer, "tuned", tuned)
    return benchmarks


def scale(kernel, grid=(1,), **options):
    floats = Tensor(np.ones(64, np.float32))
    return kernel[grid](floats, floats, 2.0, **{"size": 64} | options)


def test_the_fastest_that_works_is_launched_and_remembered(gpu, launches):
    def seconds(build):
        """The first candidate faults, and each later one is faster than the last."""
        place = list(gpu.builds).index(build.cubin)
        return None if place == faulty else 1 / (1 + place)

    faulty, gpu.seconds = 1, seconds
    function, arguments = fresh(decayed_sum), kernels.decay_arguments()
    before = [tensor.array.copy() for tensor in arguments[:3]]
    kernel = function[(2,)](*arguments, **kernels.SMALL_TILE)

    assert len(gpu.builds) > 2
    ir, winner = list(gpu.builds.values())[-1]
    assert [launch.cubin for launch in launches] == [winner.cubin]
    assert (kernel.asm["llir"], kernel.asm["cubin"]) == (ir, winner.cubin)
    assert f"to {figures(winner).registers} registers" in kernel.metadata.regfuse
    assert all(np.array_equal(old, new.array) for old, new in zip(before, arguments, strict=False))
    # What was compared is this call, run by the original and by the winner.
    x, gates, _ = before
    weights = np.exp([gates[1] + gates[2], gates[2], 0])[:, None]
    region, offset = gpu.measurements[0].pointers[2]
    assert len(gpu.runs) == 2
    for outcome in gpu.runs:
        result = np.frombuffer(outcome.buffers[region], np.float32, 1024, offset)
        np.testing.assert_allclose(result, (x.reshape(2, 3, 512) * weights).sum(1).ravel(), rtol=1e-5)

    measurements, calls = len(gpu.measurements), len(gpu.calls)
    decay(function)
    assert len(gpu.calls) == calls
    decay()
    assert [launch.cubin for launch in launches] == [winner.cubin] * 3 and len(
        gpu.measurements
    ) == measurements
    disable()
    decay(function)
    assert launches[-1].cubin == next(iter(gpu.builds))


def test_the_copy_keeps_aliases_views_and_scalars(gpu, tunings):
    memory, out = np.arange(200, dtype=np.float32), np.zeros(128, np.float32)
    state, source = memory[3:67], memory[101:165]  # the kernel also reads the element before `source`
    arguments = Tensor(state), (Tensor(source), Tensor(out[::2])), None, 5 << 32, True, 0.5
    kernel = fresh(kernels.mixed)[(1,)](*arguments, size=64, num_warps=1)

    (benchmark,) = tunings
    call = gpu.measurements[0]
    gpu.builds[b"tuned"] = kernel.asm["llir"], None
    outcome = benchmark._run(b"tuned")

    def seen_through(position, count):
        region, offset = call.pointers[position]
        return np.frombuffer(outcome.buffers[region], np.float32, count, offset)

    assert len(call.regions) == 2 and call.pointers[0][1] % 256 == state.ctypes.data % 256
    expected = state + memory[100:164] * 0.5
    assert np.array_equal(seen_through(0, 64), expected)
    assert np.array_equal(seen_through(2, 127)[::2], expected + 5)
    assert seen_through(2, 127)[1::2].tobytes() == b"\xa5" * 4 * 63
    assert np.array_equal(memory, np.arange(200)) and not out.any()


def test_an_output_that_is_also_an_input_keeps_its_contents(gpu, tunings):
    scale(fresh(kernels.scale))
    (region,) = gpu.measurements[0].regions
    assert region.data.endswith(np.ones(64, np.float32).tobytes())


def test_neighbouring_allocations_are_copied_one_by_one(gpu, tunings):
    memory = bytearray(np.arange(128, dtype=np.float32).tobytes())
    first, second = (Tensor(np.frombuffer(memory, np.float32, 64, n)[:]) for n in (0, 256))
    fresh(kernels.scale)[(1,)](second, first, 2.0, size=64)
    call = gpu.measurements[0]
    assert gpu.calls.count("cuMemcpyDtoH") == 2
    assert [call.pointers[position][0] for position in (0, 1)] == [1, 0]


def test_a_view_of_a_huge_tensor_is_copied_alone(gpu, tunings, monkeypatch):
    monkeypatch.setattr(snapshot, "MOST_BYTES", 1000)
    view = Tensor(np.ones(10_000, np.float32)[5000:5064])
    fresh(kernels.scale)[(1,)](view, view, 2.0, size=64)
    assert len(gpu.measurements[0].regions[0].data) < 512


def test_only_the_autotuners_winner_is_tuned(gpu, tunings, launches):
    def bench(launch, quantiles):
        launch()
        assert not gpu.calls
        return [1 / len(launches)] * 3

    configs = [triton.Config({}, num_warps=warps) for warps in (1, 2)]
    scale(triton.autotune(configs, key=[], do_bench=bench)(fresh(kernels.scale)))
    assert [launch.cubin == b"tuned" for launch in launches] == [False, False, True]
    assert len(tunings) == 1 and gpu.measurements[0].block == (64, 1, 1)


def test_a_captured_or_empty_launch_leaves_tuning_to_a_later_one(gpu, tunings, launches):
    kernel = fresh(kernels.scale)
    scale(kernel, grid=(0,))
    gpu.is_capturing = True
    scale(kernel)
    assert not {"cuStreamSynchronize", "cuMemcpyDtoH"} & {*gpu.calls}
    gpu.is_capturing = False
    scale(kernel)
    gpu.is_capturing = True
    scale(fresh(kernel))  # a choice that is remembered needs no timing
    assert [launch.cubin == b"tuned" for launch in launches] == [False, False, True, True]
    assert gpu.calls.count("cuCtxPushCurrent") == gpu.calls.count("cuCtxPopCurrent")


def test_a_choice_serves_one_kind_of_gpu_and_a_damaged_one_is_made_again(gpu, tunings):
    scale(fresh(kernels.scale))
    gpu.name = b"Another"
    scale(fresh(kernels.scale))
    for file in Path(knobs.cache.dir).glob("*/*.txt"):
        file.unlink()
    scale(fresh(kernels.scale))
    assert len(tunings) == 3
    for file in Path(knobs.cache.dir).glob("*/*.txt"):
        file.with_suffix(".cubin").write_bytes(b"tunes")
    assert scale(fresh(kernels.scale)).asm["cubin"] == b"tuned"


def rewriting_ptx(old, new, *arguments):
    if not arguments:
        return "rewriting", "rewriting"
    stages, make_ptx = arguments[1], arguments[1]["ptx"]
    stages["ptx"] = lambda ir, metadata: make_ptx(ir, metadata).replace(old, new)
    return None


@pytest.mark.parametrize(
    "cause", ["differ from one run", "MiB", "cooperative", "changed its PTX", "variables"]
)
def test_a_kernel_that_cannot_be_tuned_runs_as_it_is_with_one_warning(gpu, launches, monkeypatch, cause):
    gpu.is_deterministic = cause != "differ from one run"
    if cause == "MiB":
        monkeypatch.setattr(snapshot, "MOST_BYTES", 100)
    if cause == "changed its PTX":
        hook = functools.partial(rewriting_ptx, "mul.f32", "add.f32")
        monkeypatch.setattr(knobs.runtime.add_stages_inspection_hook, "previous", hook)
    if cause == "variables":
        hook = functools.partial(
            rewriting_ptx, ".visible .entry", ".visible .const .b32 rank;\n.visible .entry"
        )
        monkeypatch.setattr(knobs.runtime.add_stages_inspection_hook, "previous", hook)
    launch = functools.partial(scale, fresh(kernels.scale), launch_cooperative_grid=cause == "cooperative")
    with pytest.warns(RegfuseWarning, match=f"left scale unchanged: .*{cause}") as caught:
        kernel, calls = launch(), len(gpu.calls)
        launch()
    assert len(caught) == 1 and len(gpu.calls) == calls
    assert [each.cubin for each in launches] == [kernel.asm["cubin"]] * 2
    assert kernel.metadata.regfuse.startswith("unchanged")


@pytest.mark.parametrize(("visible", "expected"), [(None, "1"), ("3, GPU-ab", "GPU-ab")])
def test_candidates_run_on_the_callers_gpu(monkeypatch, visible, expected):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert visible_alone(1) == expected
