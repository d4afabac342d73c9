"""What regfuse can't fix, and `explain` has to name."""

import pytest

from regfuse import CudaSource
from tests.explanation.sources import printed

SUMS = """
extern "C" __global__ void BOUND k(unsigned *x, int n) {
  unsigned sum[COUNT] = {};
#pragma unroll 1
  for (int i = 0; i < n; i++) {
    unsigned power = x[i + threadIdx.x];
#pragma unroll
    for (int k = 0; k < COUNT; k++) sum[k] += power *= power + 1;
  }
#pragma unroll
  for (int k = 0; k < COUNT; k++) x[threadIdx.x + 1024 * k] = sum[k];
}
"""
LIBRARY = """
extern "C" __global__ void single(float *x) { x[0] = tanf(x[0]); }
extern "C" __global__ void twice(double *x) { x[0] = cos(x[0]); }
extern "C" __global__ void says(int n) { printf("%d", n); }
extern "C" __global__ void own(float *x, int n) {
  float cells[64];
  for (int i = 0; i < n; i++) cells[i & 63] = x[i];
  x[0] = sinpif(cells[n & 63]);
}
"""


@pytest.mark.parametrize(
    ("bound", "count", "registers", "looser"),
    [
        ("__launch_bounds__(256, 8)", 36, 32, "__launch_bounds__(256, 5)"),
        ("__maxnreg__(32)", 36, 32, "__maxnreg__(48)"),
        ("__launch_bounds__(1024)", 70, 64, None),
    ],
)
def test_the_bound_that_spills_is_named_with_one_that_does_not(explain, bound, count, registers, looser):
    source = CudaSource(SUMS.replace("BOUND", bound).replace("COUNT", str(count)))
    explanation = explain(source, arch="sm_90", effort="low")
    cap = explanation.kernels[0].register_cap
    assert (cap.cause, cap.registers, cap.looser and cap.looser.in_source) == (bound, registers, looser)
    assert not looser or cap.looser.after.spill_bytes == 0
    assert f"{bound} allows {registers} registers" in printed(explanation)


def test_the_librarys_stack_is_told_from_the_kernels_own(explain):
    explanation = explain(CudaSource(LIBRARY), arch="sm_90", effort="low")
    assert {each.name: [array.library_use for array in each.arrays] for each in explanation.kernels} == {
        "single": ["trigonometry"],
        "twice": ["trigonometry"],
        "says": ["printf"],
        "own": [None],
    }
    assert not any(kernel.register_cap for kernel in explanation.kernels)
    assert "8 bytes are for the arguments of printf, at kernel.cu:4" in printed(explanation)
