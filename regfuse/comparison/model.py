"""A comparison as plain data, and its JSON.

The JSON extends `optimize`'s report, with the new build as `after`, so one reader serves for both.
"""

from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from math import isfinite
from typing import Any, Literal

from regfuse.search.report import SCHEMA, FileReport, figures_json
from regfuse.search.results import Figures
from regfuse.support.errors import InputError, RegfuseError
from regfuse.targets.backend import without_path

Change = Literal["regressed", "unlike", "unchecked", "changed", "improved", "added", "removed", "same"]
BUILT_BY = "the build's own CUDA"  # the back end of a binary or a log, before its release


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """How much worse a kernel may get. None allows any amount."""

    max_spill_increase: float | None = 0  # bytes
    max_stack_increase: float | None = 0  # bytes
    max_occupancy_drop: float | None = 0  # percentage points
    max_register_increase: float | None = None

    def __post_init__(self) -> None:
        for name in (each.name for each in fields(self)):
            limit = getattr(self, name)
            if limit is not None and not (isinstance(limit, int | float) and isfinite(limit) and limit >= 0):
                raise InputError(f"{name.replace('_', ' ')} can't be {limit!r}", "Give 0 or more.")


@dataclass(frozen=True, kw_only=True)
class MeasuredKernel:
    """One kernel's figures, with all that they depend on."""

    name: str
    input: str | None
    figures: Figures
    arch: str
    backend: str | None
    block_threads: int | None
    block_assumed: bool
    block_guessed: bool  # not even launch bounds hint at it, so any other size would do as well
    dynamic_shared_bytes: int | None
    # The rest is for kernels from binaries and logs.
    code_hash: str | None = None
    is_relocatable: bool = False
    unknown: tuple[str, ...] = ()  # the figures that the file doesn't give; they read as 0
    incomplete: str | None = None  # why the figures leave out functions that it may call

    @property
    def is_as_built(self) -> bool:
        return (self.backend or "").startswith(BUILT_BY)

    @property
    def identity(self) -> Hashable:
        """Equal for copies of one build of a kernel."""
        figures = replace(self.figures, limited_by=())
        return self.arch, self.code_hash, figures, self.block_threads, self.incomplete


@dataclass(frozen=True, kw_only=True)
class MeasuredModule:
    """One file of a build: its kernels' figures, or why it has none."""

    input: str | None  # None for one that was given in memory
    kernels: tuple[MeasuredKernel, ...] = ()
    unmeasured: Mapping[str, str] = field(default_factory=dict)  # its other kernels, each with the reason
    file_hash: str | None = None  # where there are such kernels
    no_kernel: str | None = None  # its error, should it be expected to have one
    has_link_time_ir: bool = False  # and so maybe more kernels; `no_kernel` says so
    backend: str | None = None
    compile_seconds: float | None = None
    error: str | None = None
    exit_status: int = 0

    @staticmethod
    def of_failure(name: str | None, error: RegfuseError) -> "MeasuredModule":
        message = FileReport.of_failure(name, error).error if name else str(error)
        return MeasuredModule(input=name, error=message, exit_status=error.exit_status)

    @staticmethod
    def of_no_kernel(name: str | None, error: RegfuseError) -> "MeasuredModule":
        return MeasuredModule(input=name, no_kernel=MeasuredModule.of_failure(name, error).error)

    def as_failure(self) -> "MeasuredModule":
        return replace(self, error=self.no_kernel, exit_status=InputError.exit_status)

    @property
    def names(self) -> list[str]:
        return [*(kernel.name for kernel in self.kernels), *self.unmeasured]


@dataclass(frozen=True, kw_only=True)
class KernelChange:
    name: str
    change: Change
    old: MeasuredKernel | None = None
    new: MeasuredKernel | None = None
    regressions: tuple[str, ...] = ()  # the figures that are past their thresholds
    unlike: tuple[str, ...] = ()  # why some figures were not compared
    remarks: tuple[str, ...] = ()

    @property
    def before(self) -> Figures | None:
        return self.old.figures if self.old else None

    @property
    def after(self) -> Figures | None:
        return self.new.figures if self.new else None


@dataclass(frozen=True, kw_only=True)
class FileChange:
    old: MeasuredModule | None
    new: MeasuredModule | None
    kernels: tuple[KernelChange, ...]

    @property
    def modules(self) -> tuple[MeasuredModule, ...]:
        return tuple(module for module in (self.old, self.new) if module)

    @property
    def compile_seconds(self) -> tuple[float, float] | None:
        """Before and after, where the same tools did both."""
        old, new = self.old, self.new
        if not old or not new or without_path(old.backend or "") != without_path(new.backend or ""):
            return None
        before, after = old.compile_seconds, new.compile_seconds
        return None if before is None or after is None else (before, after)


@dataclass(frozen=True, kw_only=True)
class BuildDiff:
    """What became of every kernel between two builds."""

    files: tuple[FileChange, ...]
    thresholds: Thresholds
    demangled: Mapping[str, str]  # each kernel's name as its source spells it

    @property
    def kernels(self) -> tuple[KernelChange, ...]:
        return tuple(kernel for file in self.files for kernel in file.kernels)

    @property
    def errors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(m.error for file in self.files for m in file.modules if m.error))

    @property
    def exit_status(self) -> int:
        """0 only if every file was built, and every pair of kernels with figures was compared and passed."""
        of_files = (module.exit_status for file in self.files for module in file.modules)
        of_kernels = (InputError.exit_status if k.unlike else int(bool(k.regressions)) for k in self.kernels)
        return max([0, *of_files, *of_kernels])

    def to_json(self) -> dict[str, Any]:
        return {
            "schema": SCHEMA,
            "kind": "compare",
            "exit_status": self.exit_status,
            "thresholds": asdict(self.thresholds),
            "files": [_file(file) for file in self.files],
        }


def _file(file: FileChange) -> dict[str, Any]:
    old = _named(file.old, "input", "error", "backend", "compile_seconds") if file.old else None
    return {
        **_named(file.new, "input", "error", "backend", "compile_seconds", "file_hash"),
        "old": old,
        "kernels": [_kernel(kernel) for kernel in file.kernels],
    }


def _kernel(kernel: KernelChange) -> dict[str, Any]:
    conditions = ("arch", "block_threads", "block_assumed", "dynamic_shared_bytes")
    return {
        "name": kernel.name,
        "change": kernel.change,
        "regressions": list(kernel.regressions),
        "remarks": [*kernel.unlike, *kernel.remarks],
        "before": _figures(kernel.old),
        "after": _figures(kernel.new),
        **_named(kernel.after, "barriers"),
        **_named(kernel.new, *conditions, "code_hash", "incomplete"),
        "unknown": list(kernel.new.unknown) if kernel.new else [],
        "old": _named(kernel.old, "name", "input", *conditions) if kernel.old else None,
    }


def _figures(kernel: MeasuredKernel | None) -> dict[str, int | float | None] | None:
    return figures_json(kernel.figures) | dict.fromkeys(kernel.unknown) if kernel else None


def _named(holder: object, *names: str) -> dict[str, Any]:
    return {name: getattr(holder, name) if holder else None for name in names}
