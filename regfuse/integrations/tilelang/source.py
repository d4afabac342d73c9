"""TileLang's CUDA as unoptimized IR that means what the source means to nvcc."""

import re

from regfuse.cuda_source.clang import unoptimized_ir
from regfuse.cuda_source.source import CudaSource
from regfuse.integrations.tilelang.fragments import with_fragment_loops_unrolled
from regfuse.integrations.tilelang.nvcc import Nvcc

# --use_fast_math replaces these. clang's own flag for that leaves out most of them.
_FAST_FUNCTIONS = (
    "sinf",
    "cosf",
    "tanf",
    "sincosf",
    "logf",
    "log2f",
    "log10f",
    "expf",
    "exp10f",
    "powf",
    "tanhf",
)
_EXPORTED_HELPER = re.compile(r"^define dso_local (?!ptx_kernel )", re.MULTILINE)


def ir_of(code: str, nvcc: Nvcc) -> bytes:
    wanted = {
        "-ffp-contract=off": not nvcc.fuses,
        "-fgpu-flush-denormals-to-zero": nvcc.flushes_denormals,
        **{f"-D__nv_{name}=__nv_fast_{name}": nvcc.has_fast_math for name in _FAST_FUNCTIONS},
        "-fapprox-func": nvcc.has_fast_math and not (nvcc.has_precise_division or nvcc.has_precise_root),
    }
    flags = [*nvcc.preprocessor_flags, *(flag for flag, is_wanted in wanted.items() if is_wanted)]
    precision = {"__CUDA_PREC_SQRT": nvcc.has_precise_root, "__CUDA_PREC_DIV": nvcc.has_precise_division}
    source = CudaSource(with_fragment_loops_unrolled(code), flags=flags)
    text = unoptimized_ir(source, nvcc.arch, precision).decode()
    # Nothing is linked to the cubin, so the headers' unused functions can go.
    return _EXPORTED_HELPER.sub("define internal ", text).encode()
