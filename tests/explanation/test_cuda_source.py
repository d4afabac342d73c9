"""PTX has no names, and CUDA source reaches `explain` as PTX."""

import pytest

from regfuse import CudaSource
from regfuse.search.inputs import Input, read_input
from tests.explanation.sources import printed
from tests.helpers.examples import IR

TABLES = """
static __device__ __noinline__ void stir(unsigned *state) { state[state[0] & 3] += 1; }
static __device__ float pick(const float *x, int at) {
  float table[32];
  for (int i = 0; i < 32; i++) table[i] = x[i];
  table[at & 31] = 0;
  return table[threadIdx.x & 31];
}
extern "C" __global__ void inlined(float *x, int at) {
  do {
    x[0] = pick(x, at) + pick(x + 32, at) + pick(x + 64, at);
  } while (x[0] > x[1]);
}
extern "C" __global__ void passed(unsigned *x) {
  unsigned first = x[0], words[4] = {first, 1, 2, 3};
  stir(words);
  x[0] = words[1];
}
"""


def test_source_has_its_variables_and_the_loops_that_nvcc_unrolled(explain):
    (kernel,) = explain(IR / "dense_layer.cu", arch="sm_90", effort="low").kernels
    assert kernel.peak.loops == ("dense_layer.cu:12", "dense_layer.cu:13")
    assert [(each.kind, each.name) for each in kernel.peak.live] == [
        ("accumulators", "sums"),
        ("loaded values", "weights[]"),
    ]
    loops = {loop.place.line: (loop.in_ir, loop.copies) for loop in kernel.loops}
    assert (loops[12], loops[13], loops[5]) == (("unrolled", 5), ("unrolled fully", 50), ("rolled", 1))


def test_an_array_is_named_where_it_is_declared_and_listed_once(explain):
    inlined, passed = explain(CudaSource(TABLES), arch="sm_90", effort="low").kernels
    (table,), (words,) = inlined.arrays, passed.arrays
    assert (table.name, table.bytes, str(table.declared_at)) == ("table", 128, "kernel.cu:4")
    assert {index.text: index.range for index in table.indices} == {
        "table[at & 31]": (0, 31),
        "table[threadIdx.x & 31]": (0, 31),
    }
    assert "kernel.cu:10" in inlined.peak.loops
    assert (words.name, str(words.declared_at)) == ("words", "kernel.cu:15")
    assert [(str(index.place), index.cause) for index in words.indices] == [
        ("kernel.cu:16", "is passed to a function")
    ]


@pytest.mark.parametrize(
    ("flags", "array", "loop", "said"),
    [
        ([], "%__local_depot0", "%$L__BB0_2", "-lineinfo"),
        (["-lineinfo"], "deck", "shuffle_deck.cu:6", "| u32 i ="),
    ],
)
def test_ptx_is_explained_by_its_line_table_or_by_its_own_names(explain, workers, flags, array, loop, said):
    ptx = read_input(workers, CudaSource(IR / "shuffle_deck.cu", flags=flags), "sm_90").data
    explanation = explain(Input(ptx), effort="low")
    (kernel,) = explanation.kernels
    assert [(each.name, each.bytes, each.in_local_memory) for each in kernel.arrays] == [(array, 64, True)]
    assert (kernel.peak.loops, kernel.suggestions[0].after.stack_bytes) == ((loop,), 0)
    assert said in printed(explanation)
