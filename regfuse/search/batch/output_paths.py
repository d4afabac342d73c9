"""Names each input's output. None replaces an input or another output, or is later taken for an input."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from regfuse.formats.registry import SUFFIXES, format_of
from regfuse.search.batch.input_files import OUTPUT_MARK, SOURCE_SUFFIXES, InputFile, paths_under
from regfuse.support import writing
from regfuse.support.errors import InputError
from regfuse.support.reading import as_utf8

_BESIDE = ".opt"
_SNIFFED_BYTES = 1 << 16  # assembly text may open with a long licence


def is_earlier_output(found: InputFile) -> bool:
    return found.folder is not None and Path(found.path.stem).suffix == _BESIDE


def destinations(inputs: Sequence[InputFile], output: str | os.PathLike[str] | None) -> list[Path]:
    """Beside each input, or under `output`. For one named file, `output` may be the file to write."""
    if output is None:
        return _checked(inputs, _beside([found.path for found in inputs]))
    if len(inputs) == 1 and not inputs[0].folder and not is_folder(output):
        return [Path(output)]
    return in_folder(inputs, Path(output))


def is_folder(output: str | os.PathLike[str]) -> bool:
    return Path(output).is_dir() or os.fspath(output).endswith(("/", os.sep))


def in_folder(inputs: Sequence[InputFile], folder: Path) -> list[Path]:
    """Creates the folder, once it is known to serve."""
    if not folder.is_dir() and (folder.exists() or folder.suffix.lower() in (*SUFFIXES, ".cubin")):
        raise InputError("several inputs can't be written to one file", "Give -o a folder.", str(folder))
    added = ["" if found.path.suffix.lower() in SUFFIXES else _natural_suffix(found.path) for found in inputs]
    paths = [folder / f"{found.relative}{suffix}" for found, suffix in zip(inputs, added, strict=True)]
    searched = {found.folder.resolve() for found in inputs if found.folder}
    needs_mark = any(map(folder.resolve().is_relative_to, searched)) and not (folder / OUTPUT_MARK).exists()
    if folder.resolve() in searched or (
        needs_mark and folder.is_dir() and paths_under(folder, SOURCE_SUFFIXES)
    ):
        raise InputError("outputs would be mixed with the inputs here", "Choose another folder.", str(folder))
    _checked(inputs, paths)
    make_folder(folder)
    if needs_mark:
        writing.write_file(folder / OUTPUT_MARK, b"regfuse wrote this folder, and doesn't search it.\n")
    return paths


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"can't create this folder: {error.strerror}", "Choose another.", str(path)
        ) from None


def _beside(sources: list[Path]) -> list[Path]:
    """`k.cu` and `k.ll` would share a name, so the one that isn't of that form keeps its whole name."""
    usual = [source.parent / f"{source.stem}{_BESIDE}{_natural_suffix(source)}" for source in sources]
    writers = Counter(usual)
    return [
        path.with_stem(source.name + _BESIDE) if writers[path] > 1 and source.suffix != path.suffix else path
        for source, path in zip(sources, usual, strict=True)
    ]


def _checked(inputs: Sequence[InputFile], paths: list[Path]) -> list[Path]:
    writers = Counter(map(os.path.realpath, paths))
    sources = {os.path.realpath(found.path) for found in inputs}
    for path in paths:
        if writers[os.path.realpath(path)] > 1:
            raise InputError("several inputs would be written here", "Optimize them separately.", str(path))
        if os.path.realpath(path) in sources:
            raise InputError(
                "an output would overwrite this input", "Choose another folder with -o.", str(path)
            )
    return paths


def _natural_suffix(source: Path) -> str:
    if source.suffix.lower() == ".cu":
        return ".ptx"
    if not source.is_file():
        return ".ll"  # reading it properly will say what is wrong
    try:
        with source.open("rb") as stream:
            return format_of(as_utf8(stream.read(_SNIFFED_BYTES))).suffixes[0]
    except OSError:
        return ".ll"
