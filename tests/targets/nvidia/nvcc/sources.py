"""Small kernels, as regfuse and as nvcc build them."""

import re
import subprocess
from pathlib import Path

import regfuse
from regfuse.targets.nvidia.toolkit import find_program

K = 'extern "C" __global__ void k'
# Skips CUDA's headers, which take most of nvcc's time.
BARE = ["-D__CUDA_RUNTIME_H__", *(f"-D__{name}__=__attribute__(({name}))" for name in ("global", "device"))]
_FROM_HEADERS = re.compile(r"threadIdx|#include|\b(__\w+|atomic\w+|pow|sinf)\(|__constant__|__managed__")


def optimize(text, flags=(), **options):
    """With no search, unless the options ask for one."""
    options = {"arch": "sm_90", "effort": "low", "passes": ["loops"], **options}
    flags = [*flags, *([] if _FROM_HEADERS.search(text) else BARE)]
    return regfuse.optimize(regfuse.CudaSource(text, flags=flags), **options)


def nvcc(*arguments):
    subprocess.run([find_program("nvcc"), "-arch=sm_90", *arguments, "-o", "built"], check=True)
    return Path("built").read_bytes()


def remarks(result):
    return "\n".join(remark for kernel in result.report.kernels for remark in kernel.remarks)
