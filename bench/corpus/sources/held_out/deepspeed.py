"""DeepSpeed's kernels for the parts of a transformer between its matrix products, on halves."""

from collections.abc import Iterator

from bench.corpus import nvcc
from bench.corpus.excerpts import definitions
from bench.corpus.packages import Form, Package, Store
from bench.corpus.source import Kernel, Source
from bench.corpus.split import split

PACKAGE = Package(
    "deepspeed",
    "0.19.8",
    "Apache-2.0",
    Form.SDIST,
    ("9e491abd0827ea5c389dd702e15e11e13d83d904bac4a20d6c2a4cb37207a9af",),
    folder="deepspeed-0.19.8/csrc",
)

_INFERENCE = "transformer/inference"
# Each file's kernel, after the definitions that it needs.
_KERNELS = {
    f"{_INFERENCE}/csrc/softmax.cu": ("attn_softmax_v2<__half, 1>",),
    f"{_INFERENCE}/csrc/layer_norm.cu": ("ln", "fused_residual_ln<__half, 2, 256, 256, false>"),
    f"{_INFERENCE}/csrc/apply_rotary_pos_emb.cu": ("rot_half", "apply_rotary_pos_half<__half, 16, 16>"),
    f"{_INFERENCE}/csrc/gelu.cu": ("old_gelu", "fused_geglu", "silu", "fused_gate_activation<__half, false>"),
    "quantization/quantize.cu": ("cached_quantization<8, quantize::Type::Symmetric, 1, 2, 256, 256>",),
}
_PRELUDE = (
    nvcc.includes("inference_cuda_layers.h", "quantization_utils.h")
    + "namespace cg = cooperative_groups;\nusing rop = reduce::ROpType;\n"
)


def _compile(store: Store) -> Iterator[Kernel]:
    root = store.unpacked(PACKAGE)
    code = "".join(
        definitions((root / file).read_text(encoding="utf-8"), *(name.partition("<")[0] for name in names))
        for file, names in _KERNELS.items()
    )
    source = _PRELUDE + code + nvcc.instantiate(names[-1] for names in _KERNELS.values())
    include = [root / "includes", root / _INFERENCE / "includes"]
    yield from split(nvcc.compile_cuda(store, source, nvcc.FAST_MATH, "-std=c++20", include=include))


SOURCE = Source("deepspeed", PACKAGE, kernel_count=5, compilers=nvcc.TOOLS, compile=_compile, held_out=True)
