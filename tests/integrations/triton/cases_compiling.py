"""`enable()` with each release of Triton."""

import numpy as np
import pytest
import triton
from triton import knobs

from examples import triton_kernel as example
from regfuse import CannotRunError, InputError
from regfuse.analysis.manager import Analyses
from regfuse.formats.llvm.program import LlvmProgram
from regfuse.integrations import RegfuseWarning, acceptance
from regfuse.integrations.triton import backend, disable, dispatch, enable, settings
from regfuse.integrations.triton.backend import TritonBackend
from regfuse.integrations.triton.compiled import TritonKernel
from regfuse.integrations.triton.ir_translation import IrTranslator
from regfuse.integrations.triton.worker_pool import POOL
from regfuse.runtime.cuda.benchmark import CudaBenchmark
from regfuse.search.strategies import tuner
from tests.integrations.triton import kernels
from tests.integrations.triton.kernels import Tensor, fresh
from tests.integrations.triton.stand_in import TARGET, figures, registers_of

FLOATS = Tensor(np.zeros(64, np.float32))


@pytest.fixture
def workers():
    with POOL.borrowed() as borrowed:
        yield borrowed


def scale(kernel, **options):
    return kernel[(1,)](FLOATS, FLOATS, 2.0, size=64, **options)


def compile_ahead_of_time():
    types = ["*fp32"] * 3 + ["i32"] * 3 + ["constexpr"] * 2
    source = triton.compiler.ASTSource(
        example.decayed_sum, dict(zip(example.decayed_sum.arg_names, types, strict=True)), example.TILE
    )
    return triton.compile(source, target=TARGET)


def crowded(kernel, programs=2):
    """Its registers limit its occupancy."""
    x, gates, out = (Tensor(np.ones(size, np.float32)) for size in (4096 * 2, 1, 4096 * 2))
    return kernel[(programs,)](x, gates, out, 1, 64, 2, **example.TILE)


@pytest.fixture
def two_candidates(monkeypatch):
    monkeypatch.setitem(tuner._SHORTLIST_AT_EFFORT, "normal", 2)
    monkeypatch.setattr(CudaBenchmark, "disagreement", lambda *_: None)


@pytest.mark.parametrize(("speed", "is_kept"), [(0.48, False), (1.01, False), (1.1, True)])
def test_a_build_is_kept_only_if_it_was_timed_and_is_faster(gpu, launches, two_candidates, speed, is_kept):
    plain = crowded(fresh(example.decayed_sum)).asm["cubin"]
    gpu.seconds = lambda build: 0.001 if build.cubin == plain else 0.001 / speed
    enable()
    function = fresh(example.decayed_sum)
    kernel = crowded(function)
    assert len(gpu.builds) == 3 and min(figures(b).registers for _, b in gpu.builds.values()) < registers_of(
        plain
    )
    assert (launches[-1].cubin != plain) == is_kept == kernel.metadata.regfuse.endswith("1.10x")
    measurements = len(gpu.measurements)
    crowded(function), crowded(fresh(function))
    assert {launch.cubin for launch in launches[1:]} == {kernel.asm["cubin"]} and len(
        gpu.measurements
    ) == measurements


@pytest.mark.parametrize("obstacle", ["ahead of time", "capture", "atomics", "short", "long"])
def test_without_a_timing_the_build_is_tritons_own_and_nothing_warns(gpu, launches, obstacle):
    gpu.is_capturing, gpu.is_deterministic = obstacle == "capture", obstacle != "atomics"
    gpu.first_seconds = {"short": 1e-6, "long": 1.0}.get(obstacle, 0.001)

    def build():
        is_launched = obstacle != "ahead of time"
        return crowded(fresh(example.decayed_sum)) if is_launched else compile_ahead_of_time()

    plain = build()
    enable()
    kernel = build()
    assert kernel.asm["cubin"] == plain.asm["cubin"] and kernel.metadata.regfuse.startswith("unchanged")
    assert len({launch.cubin for launch in launches}) <= 1 and not gpu.builds


def test_a_timing_serves_only_grids_of_about_its_size(gpu, searches, launches):
    def is_changed(programs):
        kernel[(programs,)](FLOATS, FLOATS, 2.0, size=64)
        return launches[-1].cubin == b"normal"

    enable()
    kernel, gpu.first_seconds = fresh(kernels.scale), 1e-6
    assert not is_changed(1)  # a warm-up
    gpu.first_seconds = 0.001
    assert is_changed(200) and is_changed(500) and len(searches) == 1
    gpu.is_deterministic = False
    assert [is_changed(programs) for programs in (1, 9000, 200)] == [False, False, True]


def test_a_timing_serves_only_integers_of_about_its_size(gpu, searches, launches, monkeypatch):
    def is_changed(steps):
        kernel[(200,)](FLOATS, FLOATS, steps)
        return launches[-1].cubin == b"normal"

    monkeypatch.setattr(dispatch, "MOST_TIMINGS", 2)
    enable()
    kernel, gpu.first_seconds = fresh(kernels.carried_product), 0.001
    assert is_changed(20) and is_changed(60) and len(searches) == 1
    assert is_changed(2) and len(searches) == 2
    assert not is_changed(300) and is_changed(21)


def test_a_kernel_that_is_always_short_gets_tritons_launcher_back(gpu, searches, monkeypatch):
    monkeypatch.setattr(dispatch, "MOST_SHORT_LAUNCHES", 2)
    kernel, gpu.first_seconds = fresh(kernels.scale), 1e-6
    plain = type(scale(kernel).run)
    enable()
    assert [type(scale(kernel).run) is plain for _ in range(3)] == [False, False, True]


def test_a_kernel_that_follows_pointers_is_not_replayed(gpu, searches):
    enable()
    kernel = fresh(kernels.through_table)[(1,)](Tensor(np.zeros(1, np.int64)), FLOATS, size=64)
    assert "follows pointers" in kernel.metadata.regfuse and not gpu.measurements


def test_a_kernel_with_nothing_to_gain_is_tritons_own_at_no_cost(gpu):
    plain = scale(fresh(kernels.scale))
    enable()
    kernel = scale(fresh(kernels.scale))
    assert (kernel.asm["llir"], kernel.asm["cubin"]) == (plain.asm["llir"], plain.asm["cubin"])
    assert "would gain nothing" in kernel.metadata.regfuse
    assert not gpu.calls and not gpu.builds and type(kernel.run) is type(plain.run)


def test_ir_that_went_through_regfuses_llvm_compiles_to_the_same_cubin(workers):
    types = {"a": "*bf16", "b": "*bf16", "out": "*bf16", "steps": "i32", "size": "constexpr"}
    source = triton.compiler.ASTSource(kernels.matmul_softmax, types, {"size": 64})
    kernel = triton.compile(source, target=TARGET, options={"num_stages": 1})
    compiled = kernel_of(kernel)
    assert "wgmma" in compiled.ir and compiled.shared_bytes > 0
    translator = IrTranslator(workers, compiled)
    build = TritonBackend(workers, compiled).compile(translator.for_triton(translator.text), compiled.arch)
    assert build.cubin == kernel.asm["cubin"]


def kernel_of(kernel):
    ptxas = triton.backends.nvidia.compiler.get_ptxas(TARGET.arch).path
    return TritonKernel(kernel.asm["llir"], kernel.metadata._asdict() | {settings.PTXAS_FIELD: ptxas})


@pytest.mark.parametrize("fuses", [True, False])
def test_regfuse_knows_where_triton_may_fuse(workers, fuses):
    kernel = fresh(kernels.carried_product)[(1,)](FLOATS, FLOATS, 5, enable_fp_fusion=fuses)
    translator = IrTranslator(workers, kernel_of(kernel))
    assert (
        bool(Analyses(LlvmProgram(translator.text).functions[kernel.name]).rounding_sensitive_loops) == fuses
    )
    assert "contract" not in translator.for_triton(translator.text)


def test_no_cache_serves_a_kernel_built_under_other_settings(searches, launches, monkeypatch):
    kernel, cubins = fresh(kernels.scale), {}
    states = [None, "low", "normal"]
    for function in (kernel, kernel, fresh(kernel)):  # built, then from memory, then from disk
        for state in states:
            enable(effort=state) if state else disable()
            scale(function)
            assert cubins.setdefault(state, launches[-1].cubin) == launches[-1].cubin
    assert len(set(cubins.values())) == len(states)
    assert searches == ["low", "normal"]
    monkeypatch.setattr(settings, "__version__", "99")
    enable(effort="low")
    scale(kernel)
    assert searches == ["low", "normal", "low"]


def recording_hook(seen, previous=None):
    def hook(*arguments):
        if previous:
            previous(*arguments)
        if not arguments:
            return "recording", "recording"
        stages, make_ptx = arguments[1], arguments[1]["ptx"]
        stages["ptx"] = lambda ir, metadata: seen.append(ir) or make_ptx(ir, metadata)
        return None

    return hook


def test_a_hook_that_was_there_still_runs_and_is_put_back(searches, monkeypatch):
    seen = []
    monkeypatch.setattr(knobs.runtime, "add_stages_inspection_hook", hook := recording_hook(seen))
    enable()
    enable()
    scale(fresh(kernels.scale))
    disable()
    assert searches == ["normal"] and len(seen) == 1
    assert knobs.runtime.add_stages_inspection_hook is hook


def test_a_hook_that_came_later_is_left_in_place(searches, monkeypatch):
    seen = []
    monkeypatch.setattr(knobs.runtime, "add_stages_inspection_hook", None)
    enable()
    later = recording_hook(seen, knobs.runtime.add_stages_inspection_hook)
    knobs.runtime.add_stages_inspection_hook = later
    disable()
    assert knobs.runtime.add_stages_inspection_hook is later
    scale(fresh(kernels.scale))
    enable()
    scale(fresh(kernels.scale))
    assert searches == ["normal"] and len(seen) == 2


def test_a_hook_that_shuts_regfuse_out_leaves_nothing_under_its_key(searches, monkeypatch):
    monkeypatch.setattr(knobs.runtime, "add_stages_inspection_hook", None)
    enable()
    knobs.runtime.add_stages_inspection_hook = None
    assert scale(fresh(kernels.scale)).asm["cubin"] != b"normal"
    enable()
    assert scale(fresh(kernels.scale)).asm["cubin"] == b"normal"


def test_ir_that_aborts_tritons_llvm_is_only_an_error(workers):
    compiled = kernel_of(scale(fresh(kernels.scale)))
    with pytest.raises(CannotRunError, match="Triton's"):
        TritonBackend(workers, compiled).compile("define void @k() { nonsense }", compiled.arch)


def test_a_failure_leaves_tritons_build_and_one_warning(gpu, launches, monkeypatch):
    monkeypatch.setattr(acceptance.HostKernel, "why_not_to_try", None)
    monkeypatch.setattr(backend, "_compile", kernels.abort)
    kernel = fresh(kernels.scale)
    plain = [scale(kernel, num_warps=warps).asm["cubin"] for warps in (1, 2)]
    enable()
    with pytest.warns(RegfuseWarning, match="left scale unchanged: Triton's LLVM stopped") as caught:
        for warps in (1, 2):
            scale(kernel, num_warps=warps)
    assert len(caught) == 1
    assert [launch.cubin for launch in launches[2:]] == plain


def test_an_unknown_effort_is_refused():
    with pytest.raises(InputError, match="unknown effort"):
        enable(effort="all")
    assert knobs.runtime.add_stages_inspection_hook is None
