"""The library's verbs. They print nothing, keep no state between calls, and may be called from any thread.

Each checks its options, reads its input, hands both to the package that does the work, and returns a value.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from regfuse.comparison.model import BuildDiff, Thresholds
from regfuse.explanation.model import Explanation
from regfuse.runtime.verify.verdict import Verification
from regfuse.search import session
from regfuse.search.batch.input_files import find_inputs
from regfuse.search.batch.optimize import optimize_all
from regfuse.search.batch.output_paths import Output, output_path, output_paths, tuning_path
from regfuse.search.batch.runner import BatchRunner
from regfuse.search.inputs import Source, blaming, read_input
from regfuse.search.inputs import read_pipe as read_pipe  # for the command line
from regfuse.search.options import Options, checked_options
from regfuse.search.outputs import check_output, check_tuning_output, encode, file_report
from regfuse.search.report import FileReport, Report
from regfuse.search.results import Optimized
from regfuse.search.toolchains.job import Job
from regfuse.search.tuning_file import Tuning, read_tuning
from regfuse.support.effort import EffortName
from regfuse.support.errors import InputError
from regfuse.support.workers import Workers
from regfuse.support.writing import write_file
from regfuse.targets.backend import Backend
from regfuse.targets.nvidia.nvcc.source import CudaSource

FilePath = str | os.PathLike[str]
LaunchKeys = Mapping[str, Any]  # a launch file's


class ModuleOptions(TypedDict, total=False):
    arch: str | None
    kernel: str | None
    spec: Mapping[int | str, int | float] | None  # {0: 64}


class CompareOptions(ModuleOptions, total=False):
    block: int | Sequence[int] | None
    shared_bytes: int | None


class ExplainOptions(CompareOptions, total=False):
    effort: EffortName


class TuneOptions(ModuleOptions, total=False):
    effort: EffortName
    passes: Iterable[str] | None
    prove: bool
    loops: Mapping[str, str | int] | None  # {"k.cu:9": "rolled"}
    max_unroll: int | None
    pack: Mapping[str, tuple[int, str]] | None  # {"i": (2, "group")}
    assume: Mapping[str, tuple[int, int]] | None  # {"n": (0, 255)}
    trust: bool  # leaves out the run-time checks of what the user stated


class OptimizeOptions(TuneOptions, CompareOptions, total=False):
    force: bool


@dataclass(frozen=True, kw_only=True)
class Result:
    """What `optimize` and `tune` return: the chosen module, what was built from it, and the report."""

    ir: str | bytes  # LLVM text, PTX, or a SPIR-V binary
    ptx: str | None  # None where no back end ran, or where it gave none
    report: Report
    _optimized: Optimized = field(repr=False, compare=False)

    @cached_property
    def cubin(self) -> bytes | None:
        """The machine code. Where one kernel of a PTX module was optimized, the rest is assembled now."""
        return self._optimized.whole_cubin()

    def to_bytes(self, *, as_text: bool = False) -> bytes:
        """`ir` as a file's contents. `as_text` gives SPIR-V as assembly."""
        format = self._optimized.format
        with Workers() as workers:
            return encode(workers, self._optimized, format.text_suffix if as_text else format.suffixes[0])


class Comparison(BuildDiff):
    """What `compare` returns."""

    def to_markdown(self) -> str:
        from regfuse.report.comparison import as_markdown

        return as_markdown(self)


def optimize(
    source: Source,
    *,
    output: Output = None,
    html: FilePath | None = None,
    tuning: FilePath | None = None,
    backend: Backend | None = None,
    progress: Callable[[str], None] | None = None,
    **keywords: Unpack[OptimizeOptions],
) -> Result:
    """Rewrite a module's kernels, measure the candidates, and return the best.

    `source` is PTX, LLVM IR or SPIR-V as text or bytes, a path, an llvmlite module or a `CudaSource`.
    `tuning` names a file that `tune` saved, to replay instead of searching.

    Nothing is written unless asked for: `output` is a file, a folder, or True for NAME.opt.SUFFIX beside
    the input, and `html` names a file for a page. Raises InputError or CannotRunError.
    """
    options, replayed = _with_tuning(_checked(keywords, OptimizeOptions), tuning)
    page = _checked_page(html)
    with Workers() as workers:
        job, path = _open_job(workers, source, output, options, backend, progress)
        with blaming(job.given.name):
            optimized = session.Session(job).optimize(replayed)
            if path:
                write_file(path, encode(workers, optimized, path.suffix))
    report = file_report(job.given, optimized, options.shared_bytes, path)
    _write_page(page, [(job.given, report)], options)
    return _result(optimized, report)


def optimize_files(
    inputs: FilePath | CudaSource | Iterable[FilePath | CudaSource],
    *,
    output: Output = None,
    html: FilePath | None = None,
    tuning: FilePath | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] | None = None,
    **keywords: Unpack[OptimizeOptions],
) -> Report:
    """`optimize` files and folders in parallel. `output` is a folder, or True for beside each input.

    They run in `jobs` processes, or on `executor`, whose workers need regfuse and no file of the caller's.
    A file that fails has an `error` in the report, and the rest go on. `progress` is told how many
    files are done, and of how many.
    """
    options, replayed = _with_tuning(_checked(keywords, OptimizeOptions), tuning)
    page, runner = _checked_page(html), BatchRunner(jobs=jobs, executor=executor, progress=progress)
    files = find_inputs([inputs] if isinstance(inputs, str | os.PathLike | CudaSource) else inputs)
    report = optimize_all(runner, files, output_paths(files, output), options, replayed)
    _write_page(page, zip((file.source for file in files), report.files, strict=True), options)
    return report


def tune(
    source: Source,
    *,
    launch: FilePath | LaunchKeys | Sequence[FilePath | LaunchKeys],
    output: Output = None,
    save: Output = None,
    html: FilePath | None = None,
    backend: Backend | None = None,
    progress: Callable[[str], None] | None = None,
    **keywords: Unpack[TuneOptions],
) -> Result:
    """Like `optimize`, but keep the candidate that runs the `launch` file fastest on this machine's GPU.

    `launch` may be a list. The block size that all launches share, and their most shared memory, count as
    stated. `save` is a file for the choice, or True for NAME.tuning.json beside the output.
    `optimize(..., tuning=...)` replays that without a GPU.
    """
    options, page = _checked(keywords, TuneOptions), _checked_page(html)
    timed_on = [*map(_launch, launch)] if isinstance(launch, list | tuple) and launch else [_launch(launch)]
    with Workers() as workers:
        job, path = _open_job(workers, source, output, options, backend, progress)
        if saved := tuning_path(source, path, save):
            check_tuning_output(saved, job.given.name, *timed_on, path)
        with blaming(job.given.name):
            tuned = session.tune(job, timed_on)
            if path:
                write_file(path, encode(workers, tuned.optimized, path.suffix))
    report = file_report(job.given, tuned.optimized, tuned.tuning.shared_bytes, path)
    if saved:
        write_file(saved, tuned.tuning.encoded())
        report = replace(report, tuning=str(saved))
    _write_page(page, [(job.given, report)], options)
    return _result(tuned.optimized, report)


def explain(
    source: Source,
    *,
    html: FilePath | None = None,
    backend: Backend | None = None,
    progress: Callable[[str], None] | None = None,
    **keywords: Unpack[ExplainOptions],
) -> Explanation:
    """Say what holds each kernel's registers, by source line, and compile what might free them.

    `source` may also be a binary or a build tree that carries PTX.
    Source files that the module's debug information names are read, if they are plainly its source.
    Nothing is written unless `html` names a file for a page.
    """
    from regfuse.explanation.binaries import explain_build_or_source
    from regfuse.report.html.page import write_page

    options, page = _checked(keywords, ExplainOptions), _checked_page(html)
    with Workers() as workers:
        explanation = explain_build_or_source(workers, source, options, backend, progress)
    if page:
        write_page(page, [explanation])
    return explanation


def verify(
    old: Source,
    new: Source,
    *,
    launch: FilePath | LaunchKeys | None = None,
    kernel: str | None = None,
    device: Literal["auto", "cpu", "gpu"] = "auto",
    arch: str | None = None,
    backend: Backend | None = None,
    progress: Callable[[str], None] | None = None,
    write_launch: FilePath | None = None,
) -> Verification:
    """Run two modules and compare every byte that their kernels write.

    `launch` is a launch file, or a dict of its keys. Without one, launches are derived until the code that
    differs has run, and `write_launch` names a file to save one in. A kernel that differs, can't run or
    wasn't fully tested is a verdict, not an exception: only `exit_status == 0` means equal.
    """
    from regfuse.search.verification import verify_sources

    given = None if launch is None else _launch(launch)
    saved = None if write_launch is None else Path(write_launch)
    with Workers() as workers:
        return verify_sources(workers, old, new, given, kernel, device, arch, backend, progress, saved)


def compare(
    old: Source,
    new: Source,
    *,
    max_spill_increase: int | None = 0,
    max_stack_increase: int | None = 0,
    max_occupancy_drop: float | None = 0,
    max_register_increase: int | None = None,
    allow_unlike: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] | None = None,
    **keywords: Unpack[CompareOptions],
) -> Comparison:
    """Compare each kernel's figures in two binaries, logs, modules or folders. Sources are built first.

    Either may also be a saved JSON report, or what `optimize` or `compare` returned. Thresholds are in
    bytes, percentage points and registers; None allows any amount. A regression, or a file that doesn't
    build, is part of the result, not an exception: only `exit_status == 0` is a pass.
    """
    from regfuse.comparison.compare import compare_sources

    options = _checked(keywords, CompareOptions)
    thresholds = Thresholds(
        max_spill_increase=max_spill_increase,
        max_stack_increase=max_stack_increase,
        max_occupancy_drop=max_occupancy_drop,
        max_register_increase=max_register_increase,
    )
    runner = BatchRunner(jobs=jobs, executor=executor, progress=progress)
    old, new = (each.report if isinstance(each, Result) else each for each in (old, new))
    return Comparison(**vars(compare_sources(runner, old, new, options, thresholds, allow_unlike)))


def _checked(keywords: Mapping[str, Any], declared: type) -> Options:
    if unknown := sorted(keywords.keys() - declared.__annotations__.keys()):
        raise TypeError(f"unexpected keyword argument '{unknown[0]}'")
    return checked_options(**keywords)


def _with_tuning(options: Options, file: FilePath | None) -> tuple[Options, Tuning | None]:
    """A tuning's kernel, architecture and launch count as stated."""
    if file is None:
        return options, None
    tuning = read_tuning(Path(file))
    return tuning.applied_to(options), tuning


def _launch(launch: object) -> Path | LaunchKeys:
    if not isinstance(launch, str | os.PathLike | Mapping):
        raise InputError(
            f"launch can't be of type {type(launch).__name__}", "Give a file's path, or a dict of its keys."
        )
    return launch if isinstance(launch, Mapping) else Path(launch)


def _open_job(
    workers: Workers,
    source: Source,
    output: Output,
    options: Options,
    backend: Backend | None,
    progress: Callable[[str], None] | None,
) -> tuple[Job, Path | None]:
    """Read the input, and settle which file its output goes to."""
    given = read_input(workers, source, options.arch)
    if path := output_path(source, output):
        check_output(given, path)
    job = Job(workers=workers, given=given, options=options, backend=backend)
    return replace(job, progress=progress) if progress else job, path


def _result(optimized: Optimized, report: FileReport) -> Result:
    return Result(ir=optimized.ir, ptx=optimized.ptx, report=Report((report,)), _optimized=optimized)


def _checked_page(html: FilePath | None) -> Path | None:
    if html is None:
        return None
    from regfuse.report.html.page import check_page_destination

    check_page_destination(page := Path(html))
    return page


def _write_page(page: Path | None, searched: Iterable[tuple[Source, FileReport]], options: Options) -> None:
    """The page for finished searches, if one was asked for and any of them has a kernel to show."""
    if page is None:
        return
    from regfuse.explanation.explainer import illustrate_source
    from regfuse.report.html.page import write_page

    with Workers() as workers:
        explanations = [
            illustrate_source(workers, source, options, file.kernels, file.backend)
            for source, file in searched
            if file.kernels
        ]
    if explanations:
        write_page(page, explanations)
