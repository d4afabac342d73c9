import math

import numpy as np
import pytest
from numba import cuda, float32, float64
from numba.cuda.cudadrv import libs

from regfuse.errors import RegfuseError
from regfuse.formats.llvm import toolchain
from regfuse.integrations.numba import ptx
from regfuse.integrations.numba.decision import KeepOriginalError
from regfuse.integrations.numba.original import Original
from regfuse.integrations.numba.source import read_source
from regfuse.targets.nvidia.codegen import emit_ptx
from tests.integrations.numba.running import by_ptx, compiled


@pytest.fixture
def launched(gpu):
    """Numba's build of a kernel with this body, a launch of it, and the array that it writes."""

    def launch(*body, **options):
        lines = ["t = cuda.grid(1)", "x, y = xs[t], ys[t]", "a, b, c, d = x[0], x[1], x[2], x[3]", *body]
        namespace = {"cuda": cuda, "math": math, "float32": float32, "float64": float64, "__name__": __name__}
        exec("def kernel(ys, xs, n):\n" + "".join(f" {line}\n" for line in lines), namespace)
        kernel = cuda.jit(namespace["kernel"], **options)
        xs, ys = np.random.default_rng(0).standard_normal((16, 8), np.float32), np.zeros((16, 8), np.float32)
        kernel[1, 16](gpu.to_device(ys), gpu.to_device(xs), 7)
        return Original(compiled(kernel), gpu.launches[-1].function), gpu.launches[-1], ys, xs

    return launch


def test_where_fusing_is_certain_the_bits_are_numbas(launched, workers):
    original, launch, ys, _ = launched(
        "y[0], y[1], y[2] = a * b + c, c + a * 0.1, (b - d) * (b - d) + a",
        "total, wide = float32(0), 0.0",
        "for i in range(n): total += x[i] * x[i + 1]; wide += x[i] * d",
        "y[3], y[4] = total, wide",
        "y[5] = math.exp(a) + math.sqrt(abs(b)) / c",
        "y[6] = cuda.libdevice.fmul_rn(b, c) + d",
        "y[7] = (t + 2**62) * 4 > 0",
    )
    text = toolchain.run_o3(workers, read_source(original).text, "sm_90")
    ours, _ = workers.call(emit_ptx, text, "sm_90", 80)
    assert ptx.difference(original.ptx, ours) is None
    assert by_ptx(ours, launch, ys) == by_ptx(original.ptx, launch, ys)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (["y[0] = a * b + c * d"], "either of two products"),
        (["for i in range(n): c += a; a = x[i] * b", "y[0] = c"], "may or may not reach"),
        (["for i in range(4): y[i] = x[i] * a", "y[7] = y[n & 3] + b"], "may or may not reach"),
        (["y[0] = c - a * b"], "subtraction"),
        (["for i in range(4): y[i] = float32(i) * float32(0.1) + x[i]"], "folded before"),
        (["for i in range(n): y[i] = x[i] + a * b"], "ptxas decides"),
    ],
)
def test_where_it_is_in_doubt_numbas_build_stays(launched, body, cause):
    with pytest.raises(KeepOriginalError, match=cause):
        read_source(launched(*body, lto=False)[0])


def test_each_branch_keeps_its_own_active_mask(launched, workers):
    original = launched("if a > 0: y[0] = cuda.activemask()", "else: y[1] = cuda.activemask()", lto=False)[0]
    ours, _ = workers.call(
        emit_ptx, toolchain.run_o3(workers, read_source(original).text, "sm_90"), "sm_90", 80
    )
    assert ours.count("activemask") == original.ptx.count("activemask") == 2


def test_the_math_library_is_the_one_that_numba_used(launched, monkeypatch, tmp_path):
    original = launched("y[0] = math.exp(a)", lto=False)[0]
    (other := tmp_path / "libdevice.bc").write_text("of another release")
    monkeypatch.setattr(libs, "get_libdevice", lambda: str(other))
    with pytest.raises(RegfuseError, match="libdevice"):
        read_source(original)


def test_fastmath_in_single_precision_stays_numbas(launched):
    with pytest.raises(KeepOriginalError, match="fastmath"):
        read_source(launched("y[0] = a + b", fastmath=True, lto=False)[0])


@pytest.mark.parametrize(
    ("ours", "complaint"),
    [
        ("div.rn.f32 %r1, %r2, %r3;\n atom.relaxed.gpu.global.cas.b32 %r1, [%rd1], 1, 2;", None),
        ("div.full.f32 %r1, %r2, %r3;", "div.full.f32"),
        ("fence.sc.sys;", "fence.sc.sys"),
        ("atom.relaxed.sys.global.cas.b32 %r1, [%rd1], 1, 2;", "atom.sys.global.cas.b32"),
        ("mul.f32 %r1, %r2, %r2;\n @%p1 mov.b32 %r3, %r1;\n sub.f32 %r4, %r2, %r3;", "ptxas would decide"),
        (
            "mul.f32 %a, %x, %x;\n cvt.f64.f32 %b, %a;\n add.f64 %c, %b, %y;\n cvt.rn.f32.f64 %d, %c;",
            "ptxas would decide",
        ),
    ],
)
def test_ptx_that_could_act_otherwise_is_refused(ours, complaint):
    header = ".entry k(.param .u64 k_0) {\n"
    theirs = header + "div.rn.f32 %f1, %f2, %f3;\n atom.global.cas.b32 %r1, [%rd1], 1, 2;"
    found = ptx.difference(theirs, header + ours)
    assert complaint in found if complaint else found is None
    assert "parameters" in ptx.difference(theirs, header.replace("u64", "u32") + ours)
