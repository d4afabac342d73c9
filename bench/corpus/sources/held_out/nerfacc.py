"""nerfacc's kernels for radiance fields: rays through an occupancy grid, resampling, and lens correction."""

from collections.abc import Iterator

from bench.corpus import nvcc
from bench.corpus.excerpts import definitions, without_includes
from bench.corpus.packages import Form, Package, Store
from bench.corpus.source import Kernel, Source
from bench.corpus.split import split

PACKAGE = Package(
    "nerfacc",
    "0.5.3",
    "MIT",
    Form.WHEEL,
    ("bcf9ecc85f2dc3439491f11f6103de9d5a0dfd2e9fe6ba4cade608443d7c6d2f",),
    folder="nerfacc/cuda/csrc",
)

_HEADERS = ("data_spec_packed.cuh", "utils_grid.cuh", "utils_camera.cuh")
# Each file's kernel, after the functions that it calls.
_DEFINITIONS = {
    "grid.cu": ("_calc_dt", "traverse_grids_kernel"),
    "pdf.cu": ("upper_bound", "binary_search_chunk_id", "searchsorted_kernel"),
    "camera.cu": ("opencv_lens_undistortion",),
}
# What a constructor on the host takes from PyTorch. Declarations suffice: no host code is emitted.
_PRELUDE = """\
#include <cstdint>
#include "utils_contraction.cuh"
struct Tensor {
  bool defined();
  int64_t dim(), numel(), size(int);
  template <class T> T* data_ptr();
};
struct RaySegmentsSpec { Tensor vals, chunk_starts, chunk_cnts, ray_indices, is_left, is_right, is_valid; };
"""


def _compile(store: Store) -> Iterator[Kernel]:
    root = store.unpacked(PACKAGE)
    headers = "".join(without_includes((root / "include" / name).read_text("utf-8")) for name in _HEADERS)
    code = "".join(
        definitions((root / file).read_text("utf-8"), *names) for file, names in _DEFINITIONS.items()
    )
    kernels = nvcc.instantiate(names[-1] for names in _DEFINITIONS.values())
    source = f"{_PRELUDE}{headers}using namespace device;\n{code}{kernels}"
    yield from split(nvcc.compile_cuda(store, source, include=[root / "include"]))


SOURCE = Source("nerfacc", PACKAGE, kernel_count=3, compilers=nvcc.TOOLS, compile=_compile, held_out=True)
