"""Says what a file is that could not be read, for what people commonly give in place of IR or SPIR-V."""

import re

from regfuse.errors import InputError

HOW_TO_GET_IR = "Give the .cu file, or IR such as `clang -x cuda --cuda-device-only -S -emit-llvm` writes."
_CUDA_KERNEL = rb'^(?:[^;"\n]|"C")*?\b__global__\b'  # but not in a comment or a string of IR

_LOOKALIKES = (
    (rb"\A(?:\x7fELF|P\xedU\xba)", "machine code", HOW_TO_GET_IR),  # a cubin, an object file or a fatbin
    (rb"\A(?:\x1f\x8b|PK\x03\x04|\(\xb5/\xfd|\xfd7zXZ)", "compressed", "Unpack it first."),
    (rb"\Aversion https://git-lfs", "a Git LFS pointer", "Fetch the file itself with `git lfs pull`."),
    (
        rb"^(?:; )?__CLANG_OFFLOAD_BUNDLE__",
        "a bundle of several modules",
        "Compile with --cuda-device-only, one --offload-arch and --no-gpu-bundle-output.",
    ),
    (
        rb"^[ \t]*\.version[ \t]+\d",
        "PTX, which only `regfuse compare` takes",
        "Give the .cu file, or the LLVM IR that it came from (clang -emit-llvm, rustc --emit=llvm-ir).",
    ),
    (rb"^[ \t]*\.amdgcn_target\b", "AMD assembly, not LLVM IR", "Compile with -emit-llvm as well as -S."),
    (
        rb"^[ \t]*(?:#[ \t]*version[ \t]+\d|\[numthreads\(|@compute[ \t]+@)",
        "shader source",
        "Compile it to SPIR-V first, with glslc, dxc -spirv or slangc.",
    ),
    (
        rb"^[ \t]*(?:tt|gpu|func|llvm)\.func\b",
        "MLIR, not LLVM IR",
        'Translate it first. From Triton, give kernel.asm["llir"].',
    ),
    (_CUDA_KERNEL, "CUDA source", "End its name in .cu. From Python, give regfuse.CudaSource(source)."),
)
_SEARCHED_BYTES = 4 << 20


def is_cuda_source(data: bytes) -> bool:
    if b"__global__" not in data or re.search(rb"\0|^define |^[ \t]*\.version\b", data, re.MULTILINE):
        return False
    return re.search(_CUDA_KERNEL, data, re.MULTILINE) is not None


def lookalike(data: bytes) -> InputError | None:
    for pattern, kind, remedy in _LOOKALIKES:
        if re.search(pattern, data[:_SEARCHED_BYTES], re.MULTILINE):
            return InputError(f"this is {kind}", remedy)
    return None
