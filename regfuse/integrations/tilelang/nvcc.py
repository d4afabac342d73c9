"""What nvcc's flags mean for clang and ptxas. A flag whose meaning can't be carried over is an error.

nvcc itself says what they come to, with `--dryrun`. That includes the macros by which TileLang's templates
choose their instructions, and which clang doesn't define.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from regfuse.errors import CannotRunError
from regfuse.workers.enclosure import run_program

_FOR_PTXAS = ("-Xptxas", "--ptxas-options")
_KNOWN_FLAG = re.compile(
    r"-[IDU].*|-O\d|--?(cubin|fatbin|arch|gencode|std|include|isystem|Xptxas|ptxas-options|maxrregcount|lineinfo"
    r"|generate-line-info|use_fast_math|fmad|ftz|prec-div|prec-sqrt|expt-relaxed-constexpr"
    r"|(expt-)?extended-lambda|w|disable-warnings|diag-suppress)(=.*)?"
)
_PREPROCESSOR_FLAG = re.compile(r"(-std=|-include|-isystem|-[IDU])(.*)", re.DOTALL)
# These would tell the headers that nvcc's built-ins are there, or are set by clang or the headers.
_NVCC_ONLY_MACRO = re.compile(r"__NVCC|__CUDACC(?!_VER_)|__CUDA_ARCH__|__CUDA_API_VER|CUDA_DOUBLE_MATH")


@dataclass(frozen=True, kw_only=True)
class Nvcc:
    arch: str
    preprocessor_flags: tuple[str, ...]
    ptxas: Path  # its own, since the user's driver may be too old for the cubins of regfuse's
    ptxas_flags: tuple[str, ...]
    fuses: bool
    flushes_denormals: bool
    has_precise_division: bool
    has_precise_root: bool
    has_fast_math: bool

    @property
    def limits_registers(self) -> bool:
        return any("maxrregcount" in flag for flag in self.ptxas_flags)


def read_flags(program: str, flags: Sequence[str]) -> Nvcc:
    for previous, flag in zip(["", *flags], flags, strict=False):
        if flag.startswith("-") and previous not in _FOR_PTXAS and not _KNOWN_FLAG.fullmatch(flag):
            raise CannotRunError(f"regfuse can't carry nvcc's flag {flag} over to clang")
    command = [program, "--dryrun", "-lineinfo", *flags, "kernel.cu"]
    printed = run_program(command, remedy="Reinstall nvcc.").stderr.decode(errors="replace")
    home = re.search(r"^#\$ _HERE_=(.+)", printed, re.MULTILINE)
    preprocessor, front_end, assembler = (
        [shlex.split(line) for line in re.findall(rf"^#\$ ({step}.*)", printed, re.MULTILINE)]
        for step in (r".* -D__CUDA_ARCH__=", r'\S*cicc"? ', "ptxas ")
    )
    if len(assembler) > 1:
        raise CannotRunError("it is built for several architectures, and regfuse makes one cubin")
    if not (home and preprocessor and front_end and assembler):
        raise CannotRunError(f"nvcc did not say what it would run: {printed.strip()[-200:]}")
    *ptxas_flags, _source, _, _output = assembler[0][1:]
    (arch,) = (flag for flag in ptxas_flags if flag.startswith("-arch="))
    if f"compute_{arch.removeprefix('-arch=sm_')}" not in front_end[0]:
        raise CannotRunError("its PTX and its machine code are for different architectures")
    return Nvcc(
        arch=arch.removeprefix("-arch="),
        preprocessor_flags=tuple(_for_clang(preprocessor[0])),
        ptxas=Path(home[1], "ptxas"),
        ptxas_flags=tuple(flag for flag in ptxas_flags if flag != arch),
        fuses="-fmad=0" not in front_end[0],
        flushes_denormals="-ftz=1" in front_end[0],
        has_precise_division="-prec_div=0" not in front_end[0],
        has_precise_root="-prec_sqrt=0" not in front_end[0],
        has_fast_math="-fast-math" in front_end[0],
    )


def _for_clang(command: list[str]) -> Iterator[str]:
    words = iter(command)
    for found in filter(None, map(_PREPROCESSOR_FLAG.fullmatch, words)):
        flag, value = found[1], found[2] or next(words)
        if not _is_nvccs_own(flag, value):
            yield from [flag + value] if flag in ("-D", "-std=") else [flag, value]


def _is_nvccs_own(flag: str, value: str) -> bool:
    """Its toolkit's headers count too: clang is given those that come with regfuse."""
    if flag in ("-I", "-isystem"):
        return any(Path(value, header).exists() for header in ("cuda_runtime.h", "../cuda_runtime.h"))
    return bool(_NVCC_ONLY_MACRO.match(value)) if flag == "-D" else value == "cuda_runtime.h"
