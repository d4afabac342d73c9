"""Each finding, on a kernel written to have it."""

from dataclasses import replace

import pytest

from regfuse import CudaSource
from regfuse.explanation.findings.occupancy import next_step
from regfuse.explanation.source import source_text
from regfuse.formats.demangling import demangled, short_name
from regfuse.report.html.page import page
from regfuse.search.cost_model.nvidia import NvidiaCostModel
from regfuse.ssa.function import LaunchBounds
from regfuse.targets.backend import Resources
from regfuse.targets.nvidia.architectures import architecture
from tests.explanation.sources import cuda, printed, registers_by_kind

HEADER = """DEVICE float scaled(float x, float by) { return x * by; }
DEVICE float total(const float *row, u32 start, int n) {
  float sum = 0, other = 0;
  ROLLED for (u32 k = start; k < 40; k++) {
    sum += scaled(row[k], row[k + n]);
    other += row[k + 2 * n];
  }
  return sum * other;
}
"""


def test_inlined_code_counts_for_its_caller_unless_it_has_a_loop(explain, tmp_path):
    (tmp_path / "rows.h").write_text(HEADER)
    source = """
#include "rows.h"
namespace space { template <int N> __attribute__((global)) void sums(const float *in, float *out, int n) {
  float early = scaled(in[global_id()], in[global_id() + N]);
  out[0] = early;
  float late = total(in, thread_id(), n);
  out[global_id()] = late * early;
} }
template __attribute__((global)) void space::sums<7>(const float *, float *, int);
"""
    explanation = explain(cuda(tmp_path, source), effort="low")
    peak = explanation.kernels[0].peak
    assert peak.loops == ("rows.h:4",)
    assert (peak.place.function, str(peak.place.inlined_at)) == ("total", "k.cu:6")
    live = {values.name: (values.kind, str(values.defined_at)) for values in peak.live}
    assert live["early"] == ("kept for later", "k.cu:4")
    assert (live["sum"], live["k"]) == (("accumulators", "rows.h:5"), ("counters", "rows.h:4"))
    assert printed(explanation).startswith("space::sums<7> (sm_90)")


def test_addresses_that_differ_by_a_constant_count_once(explain, tmp_path):
    source = """
KERNEL void k(float *out, int n) {
  SHARED float tile[4096];
  u32 t = thread_id() & 15;
  float sum = 0;
  ROLLED for (int k = 0; k < n; k++) {
    barrier();
    UNROLL for (int i = 0; i < 64; i++) sum += tile[t + 16 * i];
    tile[t] = sum;
  }
  *out = sum;
}"""
    peak = explain(cuda(tmp_path, source), effort="low").kernels[0].peak
    assert registers_by_kind(peak)["hoisted addresses"] <= 2  # LLVM computes the last in another way


def test_an_array_that_a_rolled_loop_indexes_is_freed_by_unrolling(explain, tmp_path):
    source = """
KERNEL void k(float *data, int n) {
  float window[24];
  ROLLED for (int i = 0; i < 24; i++) window[i] = data[global_id() + i * n];
  barrier();
  UNROLL for (int i = 0; i < 24; i++) data[global_id() * 24 + i] = window[23 - i];
}"""
    (kernel,) = explain(cuda(tmp_path, source, "-O0", "-g"), effort="low").kernels
    assert [(index.text, index.loop) for index in kernel.arrays[0].indices] == [("window[i]", "k.cu:4")]
    (advice,) = (change for change in kernel.suggestions + kernel.rejected if "window" in change.what)
    assert (advice.before.stack_bytes, advice.after.stack_bytes, advice.in_source) == (
        96,
        0,
        "#pragma unroll",
    )
    assert advice.command.endswith("--loop=k.cu:4=full")


def test_repeated_lines_of_an_inner_loop_are_not_taken_for_copies_of_the_outer(explain, tmp_path):
    source = """
KERNEL void k(const float *in, float *out, int n) {
  ROLLED for (int i = thread_id() * 4; i < n; i += 1024)
    UNROLL for (int j = 0; j < 4; j++) out[i + j] = in[i + j] * 2;
}"""
    module = cuda(tmp_path, source)
    loops = explain(module, effort="low").kernels[0].loops
    assert {loop.name: (loop.in_ir, loop.copies) for loop in loops} == {
        "k.cu:3": ("rolled", 1),
        "k.cu:4": ("unrolled fully", 4),
    }
    (tmp_path / "k.cu").unlink()
    assert [(loop.name, loop.copies) for loop in explain(module, effort="low").kernels[0].loops] == [
        ("k.cu:3", 1)
    ]


def test_source_that_is_given_as_text_is_quoted(explain):
    line = "__global__ void k(float *x) { x[threadIdx.x] *= x[0]; }"
    assert f"| {line}" in printed(explain(CudaSource(f"\n{line}\n"), arch="sm_90", effort="low"))


@pytest.mark.parametrize(
    ("registers", "shared", "dynamic", "expected"),
    [
        (93, 0, 0, (0.375, 80, 0)),
        (32, 0, 0, None),
        (32, 0, 100_000, (0.375, 32, 100_000 - 76_800)),
        (128, 40_000, 60_000, (0.375, 80, 100_000 - 76_800)),
    ],
)
def test_the_next_step_needs_fewer_registers_or_less_shared_memory(registers, shared, dynamic, expected):
    judge = NvidiaCostModel(
        arch=architecture("sm_90"), launch=LaunchBounds(exact=(256, 1, 1)), shared_bytes=dynamic
    )
    used = Resources(registers=registers, shared_bytes=shared)
    step = next_step(judge, used, dynamic)
    assert (step and (step.occupancy, step.registers, step.shared_bytes_to_free)) == expected
    if step and step.shared_bytes_to_free:
        short = replace(used, registers=step.registers, shared_bytes=shared - step.shared_bytes_to_free + 1)
        assert judge.occupancy(short).fraction < step.occupancy


def test_names_are_demangled(workers):
    expected = {
        "_ZN5space1kILi4EEEvPf": "space::k<4>",
        "_ZN12_GLOBAL__N_11kEPFviE": "(anonymous namespace)::k",
        "_ZN7kernels3add17h0123456789abcdefE": "kernels::add",
        "_ZN29_$LT$a..B$u20$as$u20$c..D$GT$1f17h0123456789abcdefE": "<a::B as c::D>::f",
        "_RNvCs1234_7kernels3add": "kernels::add",
        "_Znot mangled": "_Znot mangled",
        "f": "f",
    }
    assert {symbol: short_name(name) for symbol, name in demangled(workers, expected).items()} == expected
    assert short_name(f"void k<a<{'int, ' * 30}int>, 2>(int)") == "k<a<...>, 2>"


@pytest.mark.parametrize(
    ("marked", "target"),
    [
        ("acc[i][j[0]] += a ^* b;", "acc"),
        ("u32 i = x >> 28, j = y ^& 15, k = 0;", "j"),
        ("for (int i = 0; i < n; k^++) s = 1;", "k"),
        ("for (;; ^++k) s = 1;", "k"),
        ("state.x = y ^+ 1;", "state"),
        ("x = 1; if (a ^== b) f();", None),
        ("/* y = */ f(a ^+ b);", None),
    ],
)
def test_a_column_leads_to_the_variable_that_is_assigned(marked, target):
    assert source_text.assigned_at(marked.replace("^", ""), marked.index("^") + 1) == target


def test_loops_are_found_in_any_style():
    lines = [
        "for (;;)  // while (this) is no loop",
        "{",
        "#pragma unroll",
        "  do {",
        "    wait_for(x);",
        "  } while (x);",
        "}",
        "for k in range(4):",
        "    x += k",
        "",
        "done()",
    ]
    extents = {first: source_text.last_line_of_loop(lines, first) for first in source_text.loop_lines(lines)}
    assert extents == {1: 6, 4: 6, 8: 9}


def test_each_kernel_is_explained_and_a_peak_may_lie_in_a_call(explain, tmp_path):
    source = """
static __attribute__((device, noinline)) float wide(const float *x, int n) {
  float sums[12] = {}, all = 1;
  ROLLED for (int k = 0; k < n; k++)
    UNROLL for (int i = 0; i < 12; i++) sums[i] += x[k * 12 + i];
  UNROLL for (int i = 0; i < 12; i++) all *= sums[i];
  return all;
}
KERNEL void caller(float *x, int n) { x[global_id()] = wide(x + thread_id(), n); }
KERNEL void small(float *x, int n) { for (int k = 0; k < n; k++) x[k * 1024 + thread_id()] += 1; }
KERNEL void empty() {}"""
    explanation = explain(cuda(tmp_path, source), effort="low")
    caller, small, empty = explanation.kernels
    assert (caller.peak.function, caller.peak.loops) == ("wide(float const*, int)", ("k.cu:4", "k.cu:5"))
    assert "in the call to wide" in printed(explanation)
    assert any("--kernel" in remark for remark in small.remarks)
    assert (empty.peak.estimated_registers, empty.peak.live) == (0, ())
    assert page([explanation]).count("<article") == 3
