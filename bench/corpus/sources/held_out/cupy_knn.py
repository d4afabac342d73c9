"""cupy-knn's search of a bounding volume hierarchy for 16 neighbours. nvcc stands in for its NVRTC."""

from collections.abc import Iterator

from bench.corpus import nvcc
from bench.corpus.packages import Form, Package, Store
from bench.corpus.source import Kernel, Source
from bench.corpus.split import split

PACKAGE = Package(
    "cupy-knn",
    "0.4.0",
    "MIT",
    Form.WHEEL,
    ("87a4e78ee3a0e6e69c56c295c9c2810ae1802bcfa9847116b9a2a65e36675818",),
    folder="cupy_knn/cuda",
)

_FLAGS = (nvcc.FAST_MATH, "--extra-device-vectorization", "--expt-relaxed-constexpr")
# Defined after the standard headers, in which K is a name.
_SOURCE = nvcc.includes("cuda/std/cmath", "cuda/std/limits") + "#define K 16\n"


def _compile(store: Store) -> Iterator[Kernel]:
    source = _SOURCE + nvcc.includes("query_knn_kernels.cu")
    yield from split(nvcc.compile_cuda(store, source, *_FLAGS, include=[store.unpacked(PACKAGE)]))


SOURCE = Source("cupy_knn", PACKAGE, kernel_count=1, compilers=nvcc.TOOLS, compile=_compile, held_out=True)
