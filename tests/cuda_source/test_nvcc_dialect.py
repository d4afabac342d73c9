"""Each kernel here came out of plain clang doing something other than nvcc's build does."""

import re

import pytest

import regfuse
from regfuse import CudaSource, InputError
from regfuse.cuda_source.clang import unoptimized_ir
from regfuse.cuda_source.nvcc_dialect import flags
from regfuse.targets.nvidia.toolkit import find_libdevice
from tests.cuda_source.test_clang import BARE, GLOBAL

# One module, since CUDA's headers take most of a compile.
KERNELS = """
#define KERNEL extern "C" __global__ void
KERNEL leader(int *count, int *out) {
  int first;
  if (threadIdx.x % 32 == 0) first = atomicAdd(count, 32);
  out[threadIdx.x] = __shfl_sync(~0u, first, 0);
}
KERNEL pun(int *word, float *number, int *out) { *word = 1; *number = 2; *out = *word; }
__device__ int mark(int *out, int n) { if (n) return 1; out[0] = 77; }
KERNEL forgetful(int *out, int n) { mark(out, n); }
__device__ void put(float *to, float4 value) { *(float4 *)to = value; }
KERNEL aligned(float4 *in, float *out, int n) {
  extern __shared__ float tile[];
  float own[8];
  put(own + 4 * n, in[0]);
  tile[n] = out[0] = own[n];
}
template <int N> __global__ void __maxnreg__(2 * N) limited() {}
template __global__ void limited<20>();
KERNEL __cluster_dims__(2) __maxnreg__(64) paired() {}
KERNEL __cluster_dims__() clustered() {}
KERNEL root(float *x) { x[0] = sqrtf(x[1]); }
KERNEL vector_atomics(float4 *wide, float2 *narrow) {
  atomicAdd(wide, wide[1]);
  atomicAdd(narrow, narrow[1]);
  atomicAdd(narrow, narrow[1]);
}
static_assert(__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10 == CUDART_VERSION);
static_assert(__CUDA_ARCH_LIST__ == 900);
"""


def test_each_kernel_means_what_it_does_to_nvcc():
    ptx = regfuse.optimize(CudaSource(KERNELS), arch="sm_90", passes=[]).ptx
    kernels = dict(re.findall(r"(?s)\.entry (\w+)(.*?)\n\}", re.sub("//.*", "", ptx)))
    expected = {
        "leader": r"@!?%p\d+ bra.*atom\.",
        "pun": r"ld\.global",
        "forgetful": r"st\.global.*77",
        "aligned": r"\.local \.align 16",
        "_Z7limitedILi20EEvv": r"\.maxnreg 40",
        "paired": r"\.maxnreg 64.*\.reqnctapercluster 2, 1, 1",
        "clustered": r"\.explicitcluster\s*\{",
        "root": r"sqrt\.rn",
        "vector_atomics": r"atom\.add\.v4\.f32(.*atom\.add\.v2\.f32){2}",
    }
    assert [name for name, mark in expected.items() if not re.search(mark, kernels[name], re.DOTALL)] == []
    assert ".extern .shared .align 16" in ptx


def test_fast_math_approximates_a_square_root():
    source = CudaSource("__global__ void k(float *x) { x[0] = sqrtf(x[1]); }", flags=["-ffast-math"])
    assert "sqrt.approx" in regfuse.optimize(source, arch="sm_90", passes=[]).ptx


@pytest.mark.parametrize(
    ("arch", "macros"),
    [
        ("sm_86", "LIST__=860"),
        ("sm_100f", "LIST__=1000 FAMILY_SPECIFIC__=1000"),
        ("sm_90a", "LIST__=900 FAMILY_SPECIFIC__=900 SPECIFIC__=900"),
    ],
)
def test_an_architecture_has_nvccs_macros(arch, macros):
    assert (
        re.findall(r"-D__CUDA_ARCH_(\S+)", " ".join(flags(find_libdevice().parents[2], arch)))
        == macros.split()
    )


def test_an_attribute_that_cannot_be_honoured_is_an_error():
    with pytest.raises(InputError, match=r"kernel\.cu:2: clang has no __block_size__"):
        unoptimized_ir(
            CudaSource(f"\n{GLOBAL} void __block_size__((32, 1, 1)) k() {{}}", flags=BARE), "sm_90"
        )
