"""ExLlamaV2's decoders of quantized weights and of its quantized cache. Its matrix products use atomics."""

from collections.abc import Iterator

from bench.corpus import nvcc
from bench.corpus.excerpts import definitions
from bench.corpus.packages import Form, Package, Store
from bench.corpus.source import Kernel, Source
from bench.corpus.split import split

PACKAGE = Package(
    "exllamav2",
    "0.3.2",
    "MIT",
    Form.WHEEL,
    ("7cd61ae4bf1d8d12034595ab9731f0f43bac415d6394fbb273d4383293d6079e",),
    folder="exllamav2/exllamav2_ext",
)

_HEADERS = ("cstdint", "matrix_view.cuh", *(f"quant/qdq_{bits}.cuh" for bits in (2, 3, 4, 5, 6, 8)))


def _compile(store: Store) -> Iterator[Kernel]:
    root = store.unpacked(PACKAGE) / "cuda"
    matrix, cache = ((root / file).read_text(encoding="utf-8") for file in ("q_matrix.cu", "cache.cu"))
    parts = (
        nvcc.includes(*_HEADERS),
        definitions(matrix, "reconstruct_kernel", "reconstruct_gptq_kernel"),
        definitions((root / "util.cuh").read_text(encoding="utf-8"), "clamp"),
        definitions(cache),  # the constants that the next header needs
        nvcc.includes("cache_q.cuh"),
        definitions(cache, "q_to_fp16_kv_paged_kernel"),
        nvcc.instantiate(["q_to_fp16_kv_paged_kernel<4, 4>"]),
    )
    yield from split(nvcc.compile_cuda(store, "".join(parts), include=[root]))


SOURCE = Source("exllamav2", PACKAGE, kernel_count=3, compilers=nvcc.TOOLS, compile=_compile, held_out=True)
