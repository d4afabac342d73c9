"""Reads whatever a verb takes as a source into an `Input`: bytes that no longer depend on any file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path

from regfuse.formats.llvm.format import LLVM
from regfuse.formats.ptx.format import PTX
from regfuse.formats.ptx.outline import Outline
from regfuse.formats.registry import format_of
from regfuse.formats.spirv.tools.assembly import is_spirv
from regfuse.formats.unsupported_inputs import is_cuda_source, unsupported_input
from regfuse.support import limits
from regfuse.support.errors import InputError, RegfuseError
from regfuse.support.reading import as_text, as_utf8, read_file, too_large
from regfuse.support.remarks import Level, Remark
from regfuse.support.workers import Workers
from regfuse.targets.amd.architectures import is_amd
from regfuse.targets.nvidia.arch_selection import candidate_archs, starting_arch
from regfuse.targets.nvidia.architectures import ARCHITECTURES
from regfuse.targets.nvidia.binaries import containers
from regfuse.targets.nvidia.nvcc.compilation import Compilation, compile_source, names_arch, steps_for
from regfuse.targets.nvidia.nvcc.source import TEXT_NAME, CudaSource

# Text, bytes, a path, CUDA source, or an llvmlite module; llvmlite has no types to name here.
Source = str | bytes | os.PathLike[str] | CudaSource | object


@dataclass(frozen=True)
class Input:
    """A module that has been read, and compiled if it was CUDA source. It can go to another machine."""

    data: bytes  # a binary as it was given, or text as `as_utf8` makes it
    name: str | None = None  # None for what was given in memory
    remarks: tuple[str, ...] = ()
    cuda: Compilation | None = None  # where `data` is nvcc's PTX for CUDA source
    ptxas_flags: tuple[str, ...] = ()  # where it is PTX that came with flags for nvcc


class NoKernelError(InputError):
    """The source has no kernel. For one file of a whole build, that is no fault."""


def read_input(workers: Workers, source: Source, arch: str | None) -> Input:
    """CUDA source becomes nvcc's PTX for `arch`. Anything else is read as it is."""
    if not (cuda := _as_cuda(source)):
        return read_plain(source)
    if cuda.path and cuda.path.suffix.lower() == ".ptx":
        return _with_flags(read_plain(cuda.path), cuda, arch)
    return _compiled(workers, cuda, arch)


def read_plain(source: Source) -> Input:
    """Read a path, text, bytes or an llvmlite module, without compiling anything."""
    if isinstance(source, Input):
        return source
    name = None
    if path := path_of(source):
        data, name = read_file(path), source if isinstance(source, str) else str(path)
    elif isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
    elif isinstance(source, str) or type(source).__module__.startswith("llvmlite."):
        data = str(source).encode(errors="replace")
    else:
        raise InputError(
            f"can't read IR from {type(source).__name__}", "Give text, bytes, a path or an llvmlite module."
        )
    with blaming(name):
        return Input(_normalized(data, path.suffix.lower() if path else ""), name)


def read_pipe(path: Path) -> Input | CudaSource:
    """Read a pipe now, since that can be done only once. Its contents must show whether it is CUDA."""
    given = read_plain(path)
    if format_of(given.data) is LLVM and is_cuda_source(given.data):  # LLVM IR is the format of last resort
        # One line with no end, such as an #include, would be taken for a path.
        return CudaSource(as_text(given.data).removesuffix("\n") + "\n")
    return given


def read_pair(workers: Workers, old: Source, new: Source, arch: str | None) -> tuple[Input, Input]:
    """Read two modules for one architecture: CUDA source takes the other's, for its `__CUDA_ARCH__`."""
    if is_cuda(old) and not is_cuda(new):
        second = read_input(workers, new, arch)
        return read_input(workers, old, arch or _nvidia_arch(second)), second
    first = read_input(workers, old, arch)
    return first, read_input(workers, new, arch or _nvidia_arch(first))


def declared_arch(data: bytes) -> str | None:
    """The architecture that LLVM text or PTX names."""
    return format_of(data).declared_arch(data)


def ptx_outline(data: bytes) -> Outline | None:
    """The outline of PTX. None for another format, or for damaged PTX: building that will say how."""
    with suppress(InputError):
        return Outline(data.decode(errors="replace")) if PTX.recognizes(data) else None
    return None


def is_cuda(source: Source) -> bool:
    return _as_cuda(source) is not None


def is_machine_code(path: Path) -> bool:
    """Whether this is a cubin, or a binary that may hold some. A pipe is not opened."""
    try:
        with path.open("rb") if path.is_file() else BytesIO() as file:
            return containers.is_binary(file.read(containers.HEADER_BYTES))
    except OSError:
        return False  # reading it will say what is wrong


def path_of(source: Source) -> Path | None:
    """The file or folder that a source names. None for one that is in memory."""
    if isinstance(source, CudaSource):
        return source.path
    # IR with a function in it has a brace, and nearly always several lines; a path has neither.
    if isinstance(source, os.PathLike) or (isinstance(source, str) and source and not {*"\n{\0"} & {*source}):
        return Path(source)
    return None


@contextmanager
def blaming(name: str | None) -> Iterator[None]:
    """Give this file's name to any error that names no file."""
    try:
        yield
    except RegfuseError as error:
        raise (error.in_file(name) if name else error) from None


def _normalized(data: bytes, suffix: str) -> bytes:
    if len(data) > limits.INPUT_BYTES:
        raise too_large(limits.INPUT_BYTES)
    if format_of(data).is_binary(data) or containers.is_binary(data):
        return data
    text = as_utf8(data)
    if not text or text.isspace():
        raise InputError("the input is empty", "Check that the step which makes it succeeded.")
    if format_of(text).is_binary(text) or (text.startswith(b"BC") and b"\0" in text):
        raise InputError(
            "this binary file was damaged by being saved as text",
            "Write it again with the compiler's -o, not through PowerShell's > or an editor.",
        )
    if suffix in (".spv", ".spvasm") and not (is_spirv(text) or b"define " in text):
        raise unsupported_input(text) or InputError(
            "this is not SPIR-V", "Check the file and the tool that wrote it."
        )
    return text


def _as_cuda(source: Source) -> CudaSource | None:
    if isinstance(source, CudaSource):
        return source
    path = path_of(source)
    return CudaSource(path) if path and path.suffix.lower() == ".cu" else None


def _nvidia_arch(given: Input) -> str | None:
    return arch if (arch := declared_arch(given.data)) in ARCHITECTURES else None


def _with_flags(ptx: Input, cuda: CudaSource, arch: str | None) -> Input:
    """PTX doesn't record ptxas's flags, which decide its roundings and registers."""
    with blaming(ptx.name):
        if cuda.include or cuda.define or names_arch(cuda):
            raise InputError(
                "PTX takes only the flags that nvcc passes to ptxas",
                "Leave out -I and -D, and name an architecture with --arch.",
            )
        if not (declared := _nvidia_arch(ptx)):
            return ptx  # building it will say what is wrong
        flags = steps_for(cuda, arch if arch in ARCHITECTURES else declared, TEXT_NAME).ptxas_flags
        if cuda.flags and not flags:
            raise InputError(
                "none of these flags for nvcc reaches ptxas", "Leave them out, or give the .cu file."
            )
        return replace(ptx, ptxas_flags=flags)


def _compiled(workers: Workers, cuda: CudaSource, requested: str | None) -> Input:
    with blaming(str(cuda.path or TEXT_NAME)):
        if is_amd(requested):
            raise InputError(
                f"CUDA source is compiled for NVIDIA GPUs, and {requested} is AMD's",
                f"Give the IR from `clang -x hip --offload-arch={requested} --cuda-device-only -emit-llvm`.",
            )
        is_decided = requested is None and names_arch(cuda)
        arch, remarks = (None, []) if is_decided else starting_arch(workers, requested, None)
        compilation = compile_source(cuda, arch)
        if arch and not requested and (needed := candidate_archs(arch, compilation.ptx)[0]) != arch:
            remarks = [f"compiled for {needed}, since the source has instructions that {arch} lacks"]
            compilation = compile_source(cuda, needed)
        if not Outline(compilation.ptx).kernels:
            raise NoKernelError(
                "there is no kernel in this source",
                "Give it a __global__ function. Instantiate one that is a template: "
                "`template __global__ void k<4>(float*);`.",
            )
        return Input(
            compilation.ptx.encode(),
            str(cuda.path) if cuda.path else None,
            tuple(
                Remark(re.sub("the .* names no architecture and ", "", remark), Level.CONDITION)
                for remark in remarks
            ),
            compilation,
        )
