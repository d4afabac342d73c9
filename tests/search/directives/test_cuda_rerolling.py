"""nvcc is asked again with loops kept rolled, only where that provably keeps every rounding."""

import json
import struct
from pathlib import Path
from random import Random

import pytest

from regfuse.formats.ptx.program import PtxProgram
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.search.directives.full_contraction import is_fully_contracted, may_fold_if_unrolled
from tests.passes.ptx_kernels import kernel
from tests.targets.nvidia.nvcc.sources import K, optimize, remarks

TWO_PASSES = """float top = 0, sum = 0;
  for (int i = 0; i < 48; i++) top = top > in[i * 64] ? top : in[i * 64];
  for (int i = 0; i < 48; i++) sum += (in[i * 64] - top) * scale;
  *out = sum;"""


def source(body):
    start = 'int t; asm("mov.u32 %0, %%tid.x;" : "=r"(t)); in += t; out += t;'
    return f"{K}(const float *in, float *out, float scale) {{ {start}\n{body} }}"


def rerolled(text, **options):
    stored = {"format": "regfuse-tuning", "version": 1, "kernel": "k", "recipe": [{"step": "reroll"}]}
    stored |= {"arch": "sm_90", "block": [64, 1, 1], "shared_bytes": 0, "output_digest": "", "gpu": ""}
    Path("k.json").write_text(json.dumps({**stored, "speedup": 1}))
    return optimize(text, tuning="k.json", **options)


def test_a_tuning_replays_it_with_the_same_bytes_in_fewer_registers(workers):
    text = source(TWO_PASSES)
    result = rerolled(text)
    (report,) = result.report.kernels
    assert report.after.registers <= 32 < 48 < report.before.registers
    data = struct.pack("<4096f", *(Random(n).uniform(-1, 1) for n in range(4096)))
    runs = [Invocation("k", (1, 1, 1), (64, 1, 1), 0, (Buffer(data), Buffer(bytes(256)), data[:4]))]
    assert run_on_cpu(workers, result.ptx, runs) == run_on_cpu(workers, optimize(text, passes=[]).ptx, runs)


def test_a_loop_that_indexes_an_array_or_has_a_pragma_is_left_unrolled():
    result = rerolled(
        source(f"""float a[4];
          for (int i = 0; i < 4; i++) a[i] = in[i + 1];
          _Pragma("unroll") for (int i = 0; i < 4; i++) out[i * 64 + 64] = a[3 - i];
          {TWO_PASSES}""")
    )
    assert (result.ptx.count("nounroll"), ".local" in result.ptx) == (2, False)


@pytest.mark.parametrize(
    "body",
    [
        "float s = 0, p = 0; for (int i = 0; i < 8; i++) { s += p; p = in[i] * in[i + 8]; } *out = s;",
        "for (int i = 0; i < 8; i++) out[i * 64] = i * 0.1f + in[i];",
    ],
    ids=["fused only if unrolled", "folded only if unrolled"],
)
def test_a_loop_that_would_round_otherwise_stays(body):
    assert "compiled again" not in remarks(rerolled(source(body)))


def test_a_kernel_with_tags_keeps_its_packed_body():
    tagged = 'int a = t & 3, b = t >> 2 & 3; asm volatile("// regfuse.pack 2 g %0" :: "r"(a));'
    tagged += 'asm volatile("// regfuse.pack 2 g %0" :: "r"(b));'
    said = remarks(rerolled(source(f"{tagged} {TWO_PASSES} out[64] = in[a] - in[b];")))
    assert "compiled again" not in said


def function(lines):
    return PtxProgram(
        kernel(f"ld.global.v2.u32 {{%r2, %r3}}, [%p]; {lines} st.global.u32 [%p], %r9;")
    ).functions["k"]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("fma.rn.f32 %r9, %r4, %r2, %r3;", True),
        ("fma.rn.f32 %r9, %r2, 0f40400000, %r4;", False),
        ("neg.f32 %r5, %r4; add.rn.f32 %r9, %r5, %r3;", False),
        ("st.global.u32 [%p+8], %r4; ld.global.u32 %r5, [%p+8]; add.rn.f32 %r9, %r5, %r3;", False),
        ("ld.global.u32 %r5, [%p+8]; st.global.u32 [%p+8], %r4; add.rn.f32 %r9, %r5, %r3;", True),
        ("fma.rn.f32 %r5, %r2, %r3, 0f80000000; add.rn.f32 %r9, %r5, %r3;", False),
    ],
)
def test_a_rounded_product_must_not_reach_a_sum(lines, expected):
    assert is_fully_contracted(function(f"mul.rn.f32 %r4, %r2, %r3; {lines}")) == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("ex2.approx.f32 %r9, %r5;", True),
        ("mul.lo.u32 %r6, %r4, %n; cvt.rn.f32.u32 %r6, %r6; mul.rn.f32 %r9, %r2, %r6;", True),
        ("add.u32 %r6, %r4, %n; cvt.rn.f32.u32 %r6, %r6; mul.rn.f32 %r9, %r2, %r6;", False),
        ("fma.rn.f32 %r9, %r2, %r3, %r5;", False),
    ],
)
def test_a_counter_must_not_decide_a_factor(lines, expected):
    loop = f"""mov.u32 %r4, 0; $Again: cvt.rn.f32.u32 %r5, %r4; {lines}
    add.u32 %r4, %r4, 1; setp.lt.u32 %c, %r4, 4; @%c bra $Again;"""
    assert may_fold_if_unrolled(function(loop)) == expected
