"""gpusw's sequence alignment, a pair to a thread. It writes CUDA for each scoring scheme, for NVRTC."""

import runpy
from collections.abc import Iterator

from bench.corpus import nvcc
from bench.corpus.packages import Form, Package, Store
from bench.corpus.source import Kernel, Source
from bench.corpus.split import split

PACKAGE = Package(
    "gpusw",
    "0.2.0",
    "MIT",
    Form.WHEEL,
    ("966cb39d9194d996e3341a21349f730c47cc2d78f00d9d3f765e7e133e12f961",),
    folder="gpusw",
)

_LONGEST_QUERY = 128  # the least that it compiles for
_SCHEMES = {  # its BLOSUM62 and its DNA_GLOBAL
    "sw_cross": {"mode": "local", "gap_open": -11, "gap_extend": -1, "ns": 25},
    "sw_pairs": {"mode": "global", "gap_open": -5, "gap_extend": -2, "ns": 5},
}


def _compile(store: Store) -> Iterator[Kernel]:
    render = runpy.run_path(str(store.unpacked(PACKAGE) / "kernel.py"))["render_source"]
    for kernel, scheme in _SCHEMES.items():
        source = render({**scheme, "free_q": True, "free_r": True}, _LONGEST_QUERY, "int16")
        yield from split(nvcc.compile_cuda(store, source), matching=kernel)


SOURCE = Source("gpusw", PACKAGE, kernel_count=2, compilers=nvcc.TOOLS, compile=_compile, held_out=True)
