"""Finds the input files under the paths that the user named, in an order that no file system changes."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from regfuse.formats.registry import SUFFIXES
from regfuse.search.inputs import Source, path_of
from regfuse.support.errors import InputError
from regfuse.targets.nvidia.nvcc.source import CudaSource

SOURCE_SUFFIXES = (*SUFFIXES, ".cu")
OUTPUT_INFIX = ".opt"  # of an output beside its input, as in k.opt.ptx
OUTPUT_MARK = ".regfuse-output"  # a file of this name keeps its folder out of a search from above


@dataclass(frozen=True)
class InputFile:
    source: Path | CudaSource
    path: Path
    relative: Path  # to the folder that was searched; a file that was named has only its name
    folder: Path | None = None


def find_inputs(sources: Iterable[Source]) -> list[InputFile]:
    """The modules to optimize. What an earlier run wrote into a folder is not among them."""
    inputs = []
    for source in sources:
        if not (
            found := [each for each in files_of(source, SOURCE_SUFFIXES) if not _is_earlier_output(each)]
        ):
            raise nothing_in(path_of(source), SOURCE_SUFFIXES)
        inputs += found
    if not inputs:
        raise InputError("there is no input", "Name files or folders.")
    return inputs


def files_of(source: Source, suffixes: Collection[str] | None) -> list[InputFile]:
    """The file that `source` names, or those under its folder that have one of the suffixes (None: any)."""
    if (given := path_of(source)) is None:
        raise InputError("this is not a path", "Name files or folders.")
    if not given.is_dir():
        return [InputFile(source if isinstance(source, CudaSource) else given, given, Path(given.name))]
    found = []
    for path in paths_under(given, suffixes):
        cuda = (
            replace(source, source=path)
            if isinstance(source, CudaSource) and path.suffix.lower() == ".cu"
            else None
        )
        found.append(InputFile(cuda or path, path, path.relative_to(given), given))
    return found


def paths_under(folder: Path, suffixes: Collection[str] | None) -> list[Path]:
    """Walk a folder, past hidden names, links to folders and output folders. It must all be readable."""
    paths = []
    for parent, folders, names in os.walk(folder, onerror=_refuse):
        folders[:] = [f for f in folders if f[0] != "." and not os.path.lexists(Path(parent, f, OUTPUT_MARK))]
        shown = (Path(parent, name) for name in names if name[0] != ".")
        paths += [path for path in shown if suffixes is None or path.suffix.lower() in suffixes]
    return sorted(paths, key=lambda path: path.parts)


def nothing_in(folder: Path | None, suffixes: Collection[str]) -> InputError:
    return InputError("this folder has no input", f"regfuse looks for {', '.join(suffixes)}.", str(folder))


def _is_earlier_output(file: InputFile) -> bool:
    return file.folder is not None and Path(file.path.stem).suffix == OUTPUT_INFIX


def _refuse(error: OSError) -> NoReturn:
    raise InputError(f"can't read this folder: {error.strerror}", "Check its permissions.", error.filename)
