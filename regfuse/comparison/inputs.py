"""Reads OLD or NEW into modules that already have their figures, and sources that are yet to be built."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from pathlib import Path

from regfuse.comparison.figures import saved_reports
from regfuse.comparison.figures.binaries import (
    NO_DEVICE_CODE,
    is_wanted,
    linked_names,
    measure_binary,
    measure_log,
    without_relocatable,
)
from regfuse.comparison.model import BuildDiff, MeasuredModule
from regfuse.comparison.regressions import at_launch
from regfuse.search.batch.build_trees import UNLINKED_SUFFIXES, tree_of
from regfuse.search.batch.input_files import SOURCE_SUFFIXES, nothing_in
from regfuse.search.inputs import Source, blaming, is_cuda, is_machine_code, path_of, read_plain
from regfuse.search.options import Options
from regfuse.search.report import Report
from regfuse.support.errors import InputError, RegfuseError, as_user_error
from regfuse.support.processes import threads
from regfuse.support.reading import as_utf8, read_file
from regfuse.support.wording import listed
from regfuse.targets.nvidia.binaries.containers import is_binary
from regfuse.targets.nvidia.binaries.ptxas_log import is_log

_NO_REPORT = InputError("this log has no kernel", "Build with `-Xptxas -v`, and keep standard error too.")
_STALE = InputError("this source is newer than the binary beside it", "Build that again, or delete it.")


@dataclass(frozen=True)
class PendingSource:
    input: str | None
    source: Source


@dataclass(frozen=True)
class BuildInputs:
    """The files of OLD, or those of NEW."""

    names: list[str | None]  # of each file; in a folder, from there
    files: list[MeasuredModule | PendingSource]
    is_whole_build: bool  # a folder, or a report of several files


def read_build(source: Source, options: Options, jobs: int) -> BuildInputs:
    if (path := path_of(source)) and path.is_dir():
        files = _in_folder(source, path, options, jobs)
        return BuildInputs(list(files), _for_arch(list(files.values()), options), is_whole_build=True)
    modules = _for_arch(_in_file(source, path, options), options)
    return BuildInputs([each.input for each in modules], modules, is_whole_build=len(modules) > 1)


def _in_file(source: Source, path: Path | None, options: Options) -> list[MeasuredModule | PendingSource]:
    if isinstance(source, Report | BuildDiff | Mapping):
        return _saved(source if isinstance(source, Mapping) else source.to_json(), "the report", options)
    if is_cuda(source):
        return [PendingSource(str(path) if path else None, source)]
    if path and is_machine_code(path):  # by its path, since a library may be of any size
        return [_require_linked(_binary(str(path), path, options))]
    given = read_plain(source)  # once, for it may be a pipe
    suffix = path.suffix.lower() if path else ""
    if is_binary(given.data):
        return [_require_linked(_binary(given.name, given.data, options))]
    if saved_reports.is_json(given.data) or suffix == ".json":
        with blaming(given.name):
            return _saved(saved_reports.parsed(given.data), given.name or "the report", options)
    if is_log(given.data) or suffix == ".log":
        return [_attempt(given.name, partial(measure_log, given.name, given.data, options), _NO_REPORT)]
    return [PendingSource(given.name, given)]


def _saved(report: object, origin: str, options: Options) -> list[MeasuredModule | PendingSource]:
    size = prod(options.block) if options.block else None
    return [
        replace(module, kernels=tuple(at_launch(k, size, options.shared_bytes) for k in module.kernels))
        for module in saved_reports.modules_of(report, origin)
    ]


def _in_folder(
    source: Source, folder: Path, options: Options, jobs: int
) -> dict[str | None, MeasuredModule | PendingSource]:
    tree = tree_of(source)

    def log(path: Path) -> MeasuredModule:
        text = as_utf8(read_file(path))
        return measure_log(str(path), text, options) if is_log(text) else MeasuredModule(input=str(path))

    with threads(jobs) as pool:
        futures = {f.path: pool.submit(_binary, str(f.path), f.path, options) for f in tree.binaries}
        futures |= {
            f.path: pool.submit(_attempt, str(f.path), partial(log, f.path), _NO_REPORT) for f in tree.logs
        }
        built = {path: future.result() for path, future in futures.items()}
    programs = (module for path, module in built.items() if path.suffix not in UNLINKED_SUFFIXES)
    in_programs = {kernel.name for module in programs for kernel in module.kernels}
    built = {
        path: _require_linked(module)
        if module.has_link_time_ir and not _went_into(path, in_programs)
        else module
        for path, module in built.items()
    }
    if not tree.sources and not any(module.kernels or module.error for module in built.values()):
        raise nothing_in(folder, (*SOURCE_SUFFIXES, "binaries with CUDA kernels", "logs of `ptxas -v`"))
    linked = linked_names(kernel for module in built.values() for kernel in module.kernels)
    files: dict[Path, MeasuredModule | PendingSource] = {
        path: replace(module, kernels=tuple(without_relocatable(module.kernels, linked)))
        for path, module in built.items()
    }
    files |= {each.path: MeasuredModule.of_failure(str(each.path), _STALE) for each in tree.edited}
    files |= {
        each.path: MeasuredModule.of_no_kernel(str(each.path), NO_DEVICE_CODE) for each in tree.host_binaries
    }
    files |= {each.path: PendingSource(str(each.path), each.source) for each in tree.sources}
    return {str(path.relative_to(folder)): files[path] for path in sorted(files)}


def _binary(name: str | None, binary: Path | bytes, options: Options) -> MeasuredModule:
    return _attempt(name, partial(measure_binary, name, binary, options), NO_DEVICE_CODE)


def _went_into(unlinked: Path, kernels: set[str]) -> bool:
    """Whether programs with these kernels hold its own, which its host code names. Some may be dropped."""
    data = unlinked.read_bytes()
    return bool(kernels) and (b"__device_stub" not in data or any(name.encode() in data for name in kernels))


def _require_linked(module: MeasuredModule) -> MeasuredModule:
    """Make link-time IR an error, for a file that no program of its build was linked from."""
    return module.as_failure() if module.has_link_time_ir else module


def _attempt(
    name: str | None, measure: Callable[[], MeasuredModule], if_empty: RegfuseError
) -> MeasuredModule:
    try:
        module = measure()
    except Exception as error:
        return MeasuredModule.of_failure(name, as_user_error(error))
    return module if module.kernels or module.no_kernel else MeasuredModule.of_no_kernel(name, if_empty)


def _for_arch(
    files: list[MeasuredModule | PendingSource], options: Options
) -> list[MeasuredModule | PendingSource]:
    """Keep the built kernels that `--arch` selects. For a source, it says what to build instead."""
    archs = {
        k.arch for each in files if isinstance(each, MeasuredModule) for k in each.kernels if k.is_as_built
    }
    if archs and not any(is_wanted(arch, options) for arch in archs):
        raise InputError(f"nothing was built for {options.arch}", f"Choose one of {listed(sorted(archs))}.")
    return [
        replace(
            each, kernels=tuple(k for k in each.kernels if not k.is_as_built or is_wanted(k.arch, options))
        )
        if isinstance(each, MeasuredModule)
        else each
        for each in files
    ]
