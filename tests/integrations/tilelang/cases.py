"""Cases against the real TileLang. test_host.py starts them."""

import contextlib
import importlib
import inspect
import logging
import pickle
import re
from pathlib import Path

import pytest
import tilelang
import tilelang.language as T  # noqa: N812
from tilelang.autotuner import AutoTuner
from tilelang.contrib import nvcc

from regfuse.integrations import RegfuseWarning
from regfuse.integrations.tilelang import builder, disable, enable
from regfuse.integrations.tilelang.settings import Launch, Settings
from regfuse.workers import Workers

pytestmark = pytest.mark.filterwarnings("error::regfuse.integrations.RegfuseWarning")
HOPPER = {"kind": "cuda", "arch": "sm_90a"}


@pytest.fixture(scope="module")
def workers():
    with Workers() as pool:
        yield pool


@pytest.fixture(autouse=True)
def searches(monkeypatch, caplog, workers):
    """The build that each search came to."""
    found, search = [], builder._Contest._search
    monkeypatch.setattr(builder._Contest, "_search", lambda self: found.append(search(self)) or found[-1])
    monkeypatch.setattr(builder, "Workers", lambda: contextlib.nullcontext(workers))
    caplog.set_level(logging.INFO, "regfuse")
    yield found
    disable()


@pytest.fixture
def without_templates():
    """They take most of each compile. The example in the docs is built with those that all kernels get."""

    def drop(names):
        unused = re.compile(rf"#include <tl_templates/cuda/({names}).*")
        tilelang.register_cuda_postproc(lambda code, _: unused.sub("", code))

    yield drop
    tilelang.register_cuda_postproc(lambda code, _: code)


@pytest.fixture
def no_templates(without_templates):
    without_templates(".*")


def polynomial():
    @T.prim_func
    def polynomial(x: T.Tensor((32, 128), "float32"), out: T.Tensor((128,), "float32")):
        with T.Kernel(1, threads=128):
            thread, terms = T.get_thread_binding(), T.alloc_local((32,), "float32")
            for i in T.unroll(32, explicit=True):
                terms[i] = T.sqrt(x[i, thread])
            for i in T.unroll(24, unroll_factor=3):
                terms[T.cast(x[i, thread], "int32") & 31] += T.exp(x[i, thread]) * 3
            out[thread] = terms[thread & 31]

    return polynomial


def holds(kernel, cubin):
    return cubin in Path(kernel._tilelang_cache_path, "executable.so").read_bytes()


def test_a_pipelined_gemm_keeps_its_tma_and_its_register_annotations(searches, without_templates):
    without_templates("reduce|scan|debug|ldsm|threadblock_swizzle|cuda_bf16")

    @T.prim_func
    def gemm(
        a: T.Tensor((64, 256), "float16"), b: T.Tensor((256, 64), "float16"), c: T.Tensor((64, 64), "float32")
    ):
        with T.Kernel(1, threads=128):
            left, right = T.alloc_shared((64, 64), "float16"), T.alloc_shared((64, 64), "float16")
            total = T.alloc_fragment((64, 64), "float32")
            T.clear(total)
            for k in T.Pipelined(4, num_stages=2):
                T.copy(a[0, k * 64], left)
                T.copy(b[k * 64, 0], right)
                T.gemm(left, right, total)
            T.copy(total, c)

    enable(always=True, effort="low")
    kernel = tilelang.compile(gemm, target=HOPPER)
    (ours,) = searches
    assert holds(kernel, ours.cubin)
    assert ours.kernels["gemm_kernel"].stack_bytes == 0
    for needed in ("wgmma.mma_async", "cp.async.bulk.tensor", "setmaxnreg.inc", ".minnctapersm 1"):
        assert needed in ours.ptx
    assert re.search(r"\.(max|req)ntid 256\b", ours.ptx)


def test_fast_math_and_an_unroll_factor_are_respected(searches, no_templates):
    enable(always=True, effort="low")
    tilelang.compile(polynomial(), target=HOPPER, pass_configs={"tl.enable_fast_math": True})
    (ours,) = searches
    assert ours.ptx.count("sqrt.approx.ftz.f32") == 32
    assert ours.ptx.count("ex2.approx.ftz.f32") == 3
    assert "fma.rm" not in ours.ptx  # the precise expf has one


def test_a_build_that_could_round_differently_is_not_tried(searches, no_templates, caplog):
    enable()
    tilelang.compile(polynomial(), target=HOPPER)
    assert "kept nvcc's build: another build could fuse" in caplog.text
    assert not searches


def test_a_failure_gives_nvccs_build_and_one_warning(no_templates, monkeypatch):
    monkeypatch.setenv("REGFUSE_CLANG", "no-such-clang")
    enable(always=True)
    with pytest.warns(RegfuseWarning, match="polynomial_kernel unchanged: CUDA source needs clang") as caught:
        kernel = tilelang.compile(polynomial(), target=HOPPER)
    assert [each.category for each in caught].count(RegfuseWarning) == 1
    assert holds(kernel, b".text.polynomial_kernel")


def test_each_setting_has_its_own_place_in_the_caches(monkeypatch):
    orders = []
    monkeypatch.setattr(
        builder, "build", lambda *given: orders.append(given) or f"cubin {len(orders)}".encode()
    )
    jitted = tilelang.jit(target=HOPPER, compile_flags=["-DCACHES"])(polynomial)
    tuner = AutoTuner(polynomial, configs=[{}])
    parameters = inspect.signature(polynomial).parameters
    keys = {tuner.generate_cache_key(parameters, {})}
    for effort, cubin in ("low", b"cubin 1"), ("high", b"cubin 2"), ("low", b"cubin 1"):
        enable(effort=effort)
        assert holds(jitted(), cubin)
        keys.add(tuner.generate_cache_key(parameters, {}))
    assert (len(orders), len(keys)) == (2, 3)
    assert orders[0][0].launches == {"polynomial_kernel": Launch(block=(128, 1, 1), shared_bytes=0)}
    task = pickle.loads(pickle.dumps(importlib.import_module("tilelang.jit")._compile_in_process))
    assert task.args == (Settings(always=False, effort="low"),)
    disable()
    assert "regfuse" not in nvcc.toolchain_stamp()


def test_another_execution_back_end_gets_a_warning():
    enable()
    with pytest.raises(RegfuseWarning, match="cython execution back end"):  # which here ends the compile
        tilelang.compile(polynomial(), target=HOPPER, execution_backend="cython")
