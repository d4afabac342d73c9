"""Each finding, on a kernel written to have it."""

from regfuse import CudaSource
from regfuse.report.html.page import page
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
