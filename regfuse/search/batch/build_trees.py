"""Sorts the files of a build tree into binaries, logs, and the sources that are still to be built.

A binary stands for the source and the PTX of its name, and in a CMake tree for every CUDA source.
"""

import re
from dataclasses import dataclass
from math import inf
from pathlib import Path

from regfuse.search.batch.input_files import SOURCE_SUFFIXES, InputFile, files_of
from regfuse.search.inputs import Source, is_machine_code
from regfuse.targets.nvidia.binaries.containers import holds_device_code
from regfuse.targets.nvidia.nvcc.source import CudaSource

UNLINKED_SUFFIXES = (".cubin", ".fatbin", ".o", ".a")
LOG_SUFFIXES = (".log", ".txt", ".out", ".err")

_CMAKE_CACHE = "CMakeCache.txt"
# CMake's own trial builds, and the sources that it fetched.
_CMAKES_OWN = re.compile(r"(?:^|/)(?:CMakeFiles/(?:\d[\w.-]*|CMakeScratch|CMakeTmp)|_deps/[^/]*-src)/")
_FORMS = re.compile(r"(?:\.(?:cu|(?:compute|sm)_\w+))*$")  # as in k.compute_90.ptx and k.cu.o
_SECONDS_OF_COPYING = 2  # a copy or a checkout writes a source and its binary in any order


@dataclass(frozen=True)
class BuildTree:
    binaries: list[InputFile]  # with device code
    host_binaries: list[InputFile]  # without any, which matters if the other side's has some
    sources: list[InputFile]
    edited: list[InputFile]  # sources that changed after the binary of their name was built
    ptx: list[InputFile]  # all of it, also where a binary stands for it
    logs: list[InputFile]  # by their suffix; only where there is no binary


def tree_of(folder: Source) -> BuildTree:
    files = [each for each in files_of(folder, None) if not _CMAKES_OWN.search(each.relative.as_posix())]
    sources = [each for each in files if _suffix(each) in SOURCE_SUFFIXES]
    others = [each for each in files if _suffix(each) not in SOURCE_SUFFIXES and each.path.is_file()]
    binaries = [each for each in others if _may_hold_kernels(each.path)]
    paths = {each.path for each in binaries}
    stems = {_stem(path): path.stat().st_mtime for path in sorted(paths, key=lambda p: p.stat().st_mtime)}
    cmake_trees = {each.path.parent for each in others if each.path.name == _CMAKE_CACHE}

    def is_built(each: InputFile) -> bool:
        """Whether a binary stands for it. Building it anew loses the build's flags, unless some are given."""
        if _suffix(each) == ".cu" and not isinstance(each.source, CudaSource):
            return _stem(each.path) in stems or not cmake_trees.isdisjoint(each.path.parents)
        return _suffix(each) == ".ptx" and _stem(each.path) in stems

    def is_edited(each: InputFile) -> bool:
        built_at = stems.get(_stem(each.path), inf)  # by the newest binary of that name
        return each.path.exists() and each.path.stat().st_mtime > built_at + _SECONDS_OF_COPYING

    return BuildTree(
        binaries=binaries,
        host_binaries=[f for f in others if f.path not in paths and _is_host_binary(f)],
        sources=[each for each in sources if not is_built(each)],
        edited=[each for each in sources if is_built(each) and is_edited(each)],
        ptx=[each for each in sources if _suffix(each) == ".ptx"],
        logs=[] if binaries else [each for each in others if _suffix(each) in LOG_SUFFIXES],
    )


def _may_hold_kernels(path: Path) -> bool:
    try:
        return path.suffix.lower() in (".cubin", ".fatbin") or holds_device_code(path)
    except OSError:
        return True  # reading it will say what is wrong


def _is_host_binary(found: InputFile) -> bool:
    """One that a failed link left empty has only its name to go by."""
    return _suffix(found) in (".so", ".o", ".a", "") or is_machine_code(found.path)


def _suffix(found: InputFile) -> str:
    return found.path.suffix.lower()


def _stem(path: Path) -> Path:
    return path.parent / _FORMS.sub("", path.stem)
