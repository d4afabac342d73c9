"""Standard input and output in place of files. Either is written `-`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import typer

from regfuse.formats.llvm.format import LLVM
from regfuse.formats.registry import format_of
from regfuse.formats.unsupported_inputs import is_cuda_source
from regfuse.jobs import in_form
from regfuse.search.inputs import Input, path_of, read_plain
from regfuse.search.results import Optimized
from regfuse.support.errors import InputError
from regfuse.support.reading import STANDARD_INPUT, as_text
from regfuse.support.workers import Workers
from regfuse.targets.nvidia.nvcc.source import CudaSource

Given = Path | CudaSource | Input

_DASH = Path("-")
_PIPE_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))  # where a shell's <(...) leads


def read_streams(paths: Sequence[Path]) -> list[Given]:
    """A pipe can be read only once, and only by this process. It has no suffix to say that it is CUDA."""
    if paths.count(_DASH) > 1:
        raise _used_twice()
    sources: list[Given] = []
    for path in paths:
        if path != _DASH and (path.parent not in _PIPE_FOLDERS or path.is_dir()):
            sources.append(path)
            continue
        given = read_plain(STANDARD_INPUT if path == _DASH else path)
        # What no other format recognizes is taken for LLVM IR.
        is_cuda = format_of(given.data) is LLVM and is_cuda_source(given.data)
        # One line with no end, such as an #include, would be taken for a path.
        sources.append(CudaSource(as_text(given.data).removesuffix("\n") + "\n") if is_cuda else given)
    return sources


def stream_name(source: Given) -> str | None:
    """None for a file or a folder."""
    if isinstance(source, Input):
        return source.name
    return None if path_of(source) else str(STANDARD_INPUT)


def settings_path(path: Path, sources: Sequence[Given]) -> Path:
    """Of a launch file or a tuning file."""
    if path != _DASH:
        return path
    if str(STANDARD_INPUT) in map(stream_name, sources):
        raise _used_twice()
    return STANDARD_INPUT


def print_module(workers: Workers, optimized: Optimized) -> None:
    suffix = optimized.format.text_suffix if sys.stdout.isatty() else optimized.format.suffixes[0]
    typer.echo(in_form(workers, optimized, suffix), nl=False)


def _used_twice() -> InputError:
    return InputError("standard input can stand for only one file", "Name a file for the other.")
