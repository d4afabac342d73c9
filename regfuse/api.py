"""The verbs. They print nothing, keep no state between calls, and may be called from several threads."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from regfuse.comparison.model import BuildDiff, Thresholds
from regfuse.explanation.model import Explanation
from regfuse.jobs import optimize_source, tune_source, verify_sources
from regfuse.runtime.verify.verdict import Verification
from regfuse.search.batch.optimize import find_inputs, optimize_all
from regfuse.search.batch.output_paths import in_folder
from regfuse.search.batch.runner import BatchRunner
from regfuse.search.inputs import Source
from regfuse.search.options import checked_options
from regfuse.search.report import FileReport, Report
from regfuse.search.results import Optimized
from regfuse.support.errors import InputError
from regfuse.support.workers import Workers
from regfuse.targets.backend import Backend
from regfuse.targets.nvidia.nvcc.source import CudaSource


@dataclass(frozen=True, kw_only=True)
class Result:
    ir: str | bytes  # LLVM text, PTX, or a SPIR-V binary
    ptx: str | None  # None where no back end ran, or where it gave none
    report: Report
    _optimized: Optimized = field(repr=False, compare=False)

    @cached_property
    def cubin(self) -> bytes | None:
        """Where one kernel of a module of PTX was optimized, the others are assembled only now."""
        return self._optimized.whole_cubin()


def optimize(
    source: Source,
    *,
    output: str | os.PathLike[str] | None = None,
    arch: str | None = None,
    kernel: str | None = None,
    block: int | Sequence[int] | None = None,
    shared_bytes: int | None = None,
    passes: Iterable[str] | None = None,
    force: bool = False,
    prove: bool = False,
    trust: bool = False,
    effort: Literal["low", "normal", "high"] = "normal",
    loops: Mapping[str, str | int] | None = None,
    max_unroll: int | None = None,
    pack: Mapping[str, tuple[int, str]] | None = None,
    assume: Mapping[str, tuple[int, int]] | None = None,
    spec: Mapping[int | str, int | float] | None = None,
    tuning: str | os.PathLike[str] | None = None,
    backend: Backend | None = None,
    progress: Callable[[str], None] | None = None,
) -> Result:
    """Rewrite a module's kernels, measure the candidates, and return the best.

    `source` is PTX, LLVM IR or SPIR-V as text or bytes, a path, an llvmlite module or a `CudaSource`.
    The options are the command line's: `loops={"k.cu:9": "rolled"}`, `pack={"i": (2, "group")}`,
    `assume={"n": (0, 255)}`, `spec={0: 64}`. `trust` leaves out the checks of what those state. `tuning`
    names a file that `tune` saved, to replay instead of searching.

    Nothing is written unless `output` names a file. Raises InputError or CannotRunError.
    """
    options = checked_options(
        arch=arch,
        kernel=kernel,
        block=block,
        shared_bytes=shared_bytes,
        passes=passes,
        force=force,
        prove=prove,
        trust=trust,
        effort=effort,
        loops=loops,
        max_unroll=max_unroll,
        pack=pack,
        assume=assume,
        spec=spec,
    )
    with Workers() as workers:
        return _result(
            *optimize_source(workers, source, _path(output), options, backend, progress, _path(tuning))
        )


def optimize_files(
    inputs: str | os.PathLike[str] | CudaSource | Iterable[str | os.PathLike[str] | CudaSource],
    *,
    output: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    arch: str | None = None,
    kernel: str | None = None,
    block: int | Sequence[int] | None = None,
    shared_bytes: int | None = None,
    passes: Iterable[str] | None = None,
    force: bool = False,
    prove: bool = False,
    trust: bool = False,
    effort: Literal["low", "normal", "high"] = "normal",
    loops: Mapping[str, str | int] | None = None,
    max_unroll: int | None = None,
    pack: Mapping[str, tuple[int, str]] | None = None,
    assume: Mapping[str, tuple[int, int]] | None = None,
    spec: Mapping[int | str, int | float] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Optimize files and folders in parallel, into the folder `output`. Without one, nothing is written.

    They run in `jobs` processes, or on `executor`, whose workers need regfuse and no file of the caller's.
    A file that fails has an `error` in the report, and the rest go on. `progress` is told how many
    files are done, and of how many.
    """
    options = checked_options(
        arch=arch,
        kernel=kernel,
        block=block,
        shared_bytes=shared_bytes,
        passes=passes,
        force=force,
        prove=prove,
        trust=trust,
        effort=effort,
        loops=loops,
        max_unroll=max_unroll,
        pack=pack,
        assume=assume,
        spec=spec,
    )
    runner = BatchRunner(jobs=jobs, executor=executor, progress=progress)
    found = find_inputs([inputs] if isinstance(inputs, str | os.PathLike | CudaSource) else inputs)
    destinations = [None] * len(found) if output is None else in_folder(found, Path(output))
    return optimize_all(runner, found, destinations, options)


def tune(
    source: Source,
    *,
    launch: str | os.PathLike[str] | Mapping[str, Any],
    output: str | os.PathLike[str] | None = None,
    save: str | os.PathLike[str] | None = None,
    arch: str | None = None,
    kernel: str | None = None,
    passes: Iterable[str] | None = None,
    prove: bool = False,
    trust: bool = False,
    effort: Literal["low", "normal", "high"] = "normal",
    loops: Mapping[str, str | int] | None = None,
    max_unroll: int | None = None,
    pack: Mapping[str, tuple[int, str]] | None = None,
    assume: Mapping[str, tuple[int, int]] | None = None,
    spec: Mapping[int | str, int | float] | None = None,
    backend: Backend | None = None,
    progress: Callable[[str], None] | None = None,
) -> Result:
    """Like `optimize`, but keep the candidate that runs the `launch` file fastest on this machine's GPU.

    The launch's block size and shared memory count as stated. `save` names a file for the choice,
    which `optimize(..., tuning=...)` replays without a GPU.
    """
    options = checked_options(
        arch=arch,
        kernel=kernel,
        passes=passes,
        prove=prove,
        trust=trust,
        effort=effort,
        loops=loops,
        max_unroll=max_unroll,
        pack=pack,
        assume=assume,
        spec=spec,
    )
    with Workers() as workers:
        return _result(
            *tune_source(
                workers, source, _launch(launch), _path(output), _path(save), options, backend, progress
            )
        )


def explain(
    source: Source,
    *,
    html: str | os.PathLike[str] | None = None,
    arch: str | None = None,
    kernel: str | None = None,
    block: int | Sequence[int] | None = None,
    shared_bytes: int | None = None,
    effort: Literal["low", "normal", "high"] = "normal",
    spec: Mapping[int | str, int | float] | None = None,
    backend: Backend | None = None,
    progress: Callable[[str], None] | None = None,
) -> Explanation:
    """Say what holds each kernel's registers, by source line, and compile what might free them.

    `source` may also be a binary or a build tree that carries PTX.
    Source files that the module's debug information names are read, if they are plainly its source.
    Nothing is written unless `html` names a file for a page.
    """
    from regfuse.explanation.binaries import explain_build_or_source
    from regfuse.report.html import check_page_destination, write_page

    options = checked_options(
        arch=arch, kernel=kernel, block=block, shared_bytes=shared_bytes, effort=effort, spec=spec
    )
    if page := _path(html):
        check_page_destination(page)
    with Workers() as workers:
        explanation = explain_build_or_source(workers, source, options, backend, progress)
    if page:
        write_page(page, [explanation])
    return explanation


def verify(
    old: Source,
    new: Source,
    *,
    launch: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    kernel: str | None = None,
    device: Literal["auto", "cpu", "gpu"] = "auto",
    arch: str | None = None,
    backend: Backend | None = None,
    progress: Callable[[str], None] | None = None,
    write_launch: str | os.PathLike[str] | None = None,
) -> Verification:
    """Run two modules and compare every byte that their kernels write.

    `launch` is a launch file, or a dict of its keys. Without one, launches are derived until the code that
    differs has run, and `write_launch` names a file to save one in. A kernel that differs, can't run or
    wasn't fully tested is a verdict, not an exception: only `exit_status == 0` means equal.
    """
    with Workers() as workers:
        given = None if launch is None else _launch(launch)
        return verify_sources(
            workers, old, new, given, kernel, device, arch, backend, progress, _path(write_launch)
        )


def compare(
    old: Source,
    new: Source,
    *,
    max_spill_increase: int | None = 0,
    max_stack_increase: int | None = 0,
    max_occupancy_drop: float | None = 0,
    max_register_increase: int | None = None,
    allow_unlike: bool = False,
    arch: str | None = None,
    kernel: str | None = None,
    block: int | Sequence[int] | None = None,
    shared_bytes: int | None = None,
    spec: Mapping[int | str, int | float] | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> BuildDiff:
    """Compare each kernel's figures in two binaries, logs, modules or folders. Sources are built first.

    A side may also be a saved JSON report, or what `optimize` or `compare` returned. Thresholds are in
    bytes, percentage points and registers; None allows any amount. A regression, or a file that doesn't
    build, is part of the result, not an exception: only `exit_status == 0` is a pass.
    """
    from regfuse.comparison.compare import compare_sources

    options = checked_options(arch=arch, kernel=kernel, block=block, shared_bytes=shared_bytes, spec=spec)
    thresholds = Thresholds(
        max_spill_increase=max_spill_increase,
        max_stack_increase=max_stack_increase,
        max_occupancy_drop=max_occupancy_drop,
        max_register_increase=max_register_increase,
    )
    runner = BatchRunner(jobs=jobs, executor=executor, progress=progress)
    old, new = (side.report if isinstance(side, Result) else side for side in (old, new))
    return compare_sources(runner, old, new, options, thresholds, allow_unlike)


def _launch(launch: object) -> Path | Mapping[str, Any]:
    if not isinstance(launch, str | os.PathLike | Mapping):
        raise InputError(
            f"launch can't be of type {type(launch).__name__}", "Give a file's path, or a dict of its keys."
        )
    return launch if isinstance(launch, Mapping) else Path(launch)


def _path(path: str | os.PathLike[str] | None) -> Path | None:
    return None if path is None else Path(path)


def _result(optimized: Optimized, report: FileReport) -> Result:
    return Result(ir=optimized.ir, ptx=optimized.ptx, report=Report((report,)), _optimized=optimized)
