"""Makes CUDA source mean to clang what it means to nvcc, where the two would silently differ.

Kernels are written and tested against nvcc, so they count on what it lets pass and on the macros it defines.
"""

import re
from pathlib import Path

_LOCAL_ARRAY = re.compile(rb"^(  %\S+ = alloca \[.*, align )[1248]\b", re.MULTILINE)
_DYNAMIC_SHARED = re.compile(rb"^(@\S+ = external .*addrspace\(3\) global .*, align )[1248]\b", re.MULTILINE)
_ANNOTATIONS = re.compile(rb"^@llvm\.global\.annotations = .*\n", re.MULTILINE)
_ANNOTATION = re.compile(rb"\{ ptr [^@{]*(@[^\s,]+), ptr [^@]*(@[^\s,]+)[^{}]*?, i32 \d+, ptr ([^{}]*) \}")


def flags(toolkit: Path, arch: str) -> list[str]:
    return [
        # nvcc lets a pointer to any type reach any object, as casts of shared memory and vector loads need.
        "-fno-strict-aliasing",
        # A shuffle is often passed a variable that only one lane has set. clang would take that for proof
        # that every lane took the branch which sets it.
        *("-Xclang", "-no-enable-noundef-analysis"),
        "-fno-strict-return",  # or a path that forgets its `return` is deleted, with all that it does
        *("-include", str(Path(__file__).with_name("include") / "regfuse_attributes.h")),
        *(f"-D{name}={value}" for name, value in (_version(toolkit) | _architecture(arch)).items()),
    ]


def repaired(ir: bytes) -> bytes:
    # Sources cast these arrays to vectors of up to 16 bytes, and nvcc aligns them for that unasked.
    for array in _LOCAL_ARRAY, _DYNAMIC_SHARED:
        ir = array.sub(rb"\g<1>16", ir)
    return _with_attributes(ir)


def _version(toolkit: Path) -> dict[str, int]:
    """The headers' own. Left undefined it reads as 0, and `#if` picks the code for the oldest toolkits."""
    header = (toolkit / "include/cuda_runtime_api.h").read_bytes()
    found = re.search(rb"#define CUDART_VERSION\s+(\d+)(\d\d)\d\b", header)
    parts = zip(("MAJOR", "MINOR", "BUILD"), (*found.groups(), 0), strict=True) if found else ()
    return {f"__CUDACC_VER_{part}__": int(number) for part, number in parts}


def _architecture(arch: str) -> dict[str, int]:
    if not (found := re.fullmatch(r"sm_(\d+)([af]?)", arch)):
        return {}  # clang will say what is wrong with it
    kinds = {"": ["LIST"], "f": ["LIST", "FAMILY_SPECIFIC"], "a": ["LIST", "FAMILY_SPECIFIC", "SPECIFIC"]}
    return {f"__CUDA_ARCH_{kind}__": 10 * int(found[1]) for kind in kinds[found[2]]}


def _with_attributes(ir: bytes) -> bytes:
    """Turns what regfuse_attributes.h left into the attributes that LLVM reads."""

    def initializer(reference: bytes) -> bytes:
        name = re.search(rb"@[^\s,]+", reference)
        found = name and re.search(rb"^%b = .*? constant (.*)" % re.escape(name[0]), ir, re.MULTILINE)
        return found[1] if found else b""

    for function, text, arguments in _ANNOTATION.findall(b"".join(_ANNOTATIONS.findall(ir))):
        if name := re.search(rb'c("nvvm\.\w+)\\00"', initializer(text)):
            values = re.findall(rb"i\d+ (\d+)", initializer(arguments))
            if b"cluster" in name[1]:  # zeros leave its size to the launch
                values = [*values, b"1", b"1"][:3] if values else [b"0"] * 3
            header = rb"^(define [^@\n]*%b\(.*\) #\d+)" % re.escape(function)
            ir = re.sub(header, rb'\1 %b"="%b"' % (name[1], b",".join(values)), ir, flags=re.MULTILINE)
    return _ANNOTATIONS.sub(b"", ir)
