"""The files that a path stands for, in an order that doesn't depend on the file system."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from regfuse.formats.registry import SUFFIXES
from regfuse.search.inputs import Source, path_of
from regfuse.support.errors import InputError
from regfuse.targets.nvidia.nvcc.source import CudaSource

SOURCE_SUFFIXES = (*SUFFIXES, ".cu")
OUTPUT_MARK = ".regfuse-output"  # a file of this name keeps its folder out of a search from above


@dataclass(frozen=True)
class InputFile:
    source: Path | CudaSource
    path: Path
    relative: Path  # to the folder that was searched; a file that was named has only its name
    folder: Path | None = None


def files_of(source: Source, suffixes: Collection[str] | None) -> list[InputFile]:
    """A file stands for itself, and a folder for all in and under it, or all with these suffixes."""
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
    """Hidden names and links to folders are passed over. A folder that can't be read is an error."""
    paths = []
    for parent, folders, names in os.walk(folder, onerror=_refuse):
        folders[:] = [f for f in folders if f[0] != "." and not os.path.lexists(Path(parent, f, OUTPUT_MARK))]
        shown = (Path(parent, name) for name in names if name[0] != ".")
        paths += [path for path in shown if suffixes is None or path.suffix.lower() in suffixes]
    return sorted(paths, key=lambda path: path.parts)


def nothing_in(folder: Path | None, suffixes: Collection[str]) -> InputError:
    return InputError("this folder has no input", f"regfuse looks for {', '.join(suffixes)}.", str(folder))


def _refuse(error: OSError) -> NoReturn:
    raise InputError(f"can't read this folder: {error.strerror}", "Check its permissions.", error.filename)
