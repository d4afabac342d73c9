"""Reads a report that `optimize`, `tune` or `compare` saved, as the build that it ended with.

Every report of schema 1 must open for good: a field that was added later is optional, and unknown ones
are ignored.
"""

from collections.abc import Mapping
from typing import Any

from regfuse.comparison.model import MeasuredKernel, MeasuredModule
from regfuse.search.report import AMD_FIGURE_NAMES, FIGURE_NAMES, SCHEMA
from regfuse.search.results import Figures
from regfuse.support.errors import InputError
from regfuse.support.reading import parse_json

_SAVE_ONE = "Save one with `regfuse optimize --json` or `regfuse compare --json`."
_GUESSED_BLOCK = 256


def is_json(data: bytes) -> bool:
    return data[:4096].lstrip().startswith(b"{")


def parsed(data: bytes) -> object:
    return parse_json(data, _SAVE_ONE)


def modules_of(report: object, origin: str) -> list[MeasuredModule]:
    if _field(report, "schema", int) > SCHEMA:
        raise InputError("a later release of regfuse wrote this report", "Upgrade regfuse.")
    is_comparison = _field(report, "kind", str | None) == "compare"
    modules = [_module(file, is_comparison, origin) for file in _field(report, "files", list)]
    if not (modules := [module for module in modules if module.kernels or module.unmeasured or module.error]):
        raise InputError("this report has no kernel", _SAVE_ONE)
    return modules


def _module(file: object, is_comparison: bool, origin: str) -> MeasuredModule:
    name = _field(file, "input", str | None)
    if error := _field(file, "error", str | None):
        return MeasuredModule.of_failure(name, InputError(f"the report holds an error: {error}", file=origin))
    kernels, unmeasured = [], {}
    for kernel in _field(file, "kernels", list):
        if _field(kernel, "estimated", bool | None):
            unmeasured[_field(kernel, "name", str)] = "the report holds only an estimate"
        elif not is_comparison or _field(kernel, "after", object):
            kernels.append(kernel)
        elif _field(kernel, "change", str | None) == "unchecked":  # any other was only on its old side
            unmeasured[_field(kernel, "name", str)] = "the report holds no figures"
    for kernel in kernels:
        if _field(_field(kernel, "after", Mapping), "registers", int | None) is None and not _unknown(kernel):
            cause = f"no back end measured {_field(kernel, 'name', str)}"
            return MeasuredModule.of_failure(
                name, InputError(cause, "Save the report where there is one.", origin)
            )
    return MeasuredModule(
        input=name,
        kernels=tuple(_measured(kernel, file) for kernel in kernels),
        unmeasured=unmeasured,
        file_hash=_field(file, "file_hash", str | None),
        backend=_field(file, "backend", str | None),
        compile_seconds=_field(file, "compile_seconds", int | float | None),
    )


def _measured(kernel: object, file: object) -> MeasuredKernel:
    after = _field(kernel, "after", Mapping)
    figures = {
        name: 0
        if name in _unknown(kernel)
        else _field(after, name, int | float if name == "occupancy" else int)
        for name in FIGURE_NAMES
    }
    figures |= {name: _field(after, name, int | None) for name in AMD_FIGURE_NAMES}
    threads = _field(kernel, "block_threads", int | None) or None
    is_assumed = bool(_field(kernel, "block_assumed", bool | None))
    shared = (_field(holder, "dynamic_shared_bytes", int | None) for holder in (kernel, file))
    return MeasuredKernel(
        name=_field(kernel, "name", str),
        input=_field(file, "input", str | None),
        figures=Figures(**figures, limited_by=(), barriers=_field(kernel, "barriers", int | None)),
        arch=_field(kernel, "arch", str),
        backend=_field(file, "backend", str | None),
        block_threads=threads,
        block_assumed=is_assumed,
        block_guessed=is_assumed and threads == _GUESSED_BLOCK,
        dynamic_shared_bytes=next((size for size in shared if size is not None), None),
        code_hash=_field(kernel, "code_hash", str | None),
        unknown=_unknown(kernel),
        incomplete=_field(kernel, "incomplete", str | None),
    )


def _unknown(kernel: object) -> tuple[str, ...]:
    return tuple(
        name for name in sorted(FIGURE_NAMES) if name in (_field(kernel, "unknown", list | None) or ())
    )


def _field(holder: object, name: str, kind: Any) -> Any:
    value = holder.get(name) if isinstance(holder, Mapping) else None
    # A NaN would pass every threshold.
    is_absurd = isinstance(value, int | float) and not 0 <= value < 2**63
    if not isinstance(holder, Mapping) or not isinstance(value, kind) or is_absurd:
        raise InputError(f"this is not a report of figures: '{name}' is missing or malformed", _SAVE_ONE)
    return value
