"""One input taken from its source to its destination, for both the library and the command line."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, cast

from regfuse.formats.ptx.format import PTX
from regfuse.formats.registry import format_of
from regfuse.runtime.launch.file import LaunchSource
from regfuse.runtime.verify.kernels.modules import LlvmUnderTest, ModuleUnderTest, PtxUnderTest
from regfuse.runtime.verify.shaders.preparation import verify_shaders
from regfuse.runtime.verify.verdict import Verification
from regfuse.runtime.verify.verifier import ignore_progress, verify_kernels
from regfuse.search.candidates.builder import Progress
from regfuse.search.inputs import Input, Source, blaming, read_input, read_pair
from regfuse.search.options import Options, checked_options
from regfuse.search.report import FileReport
from regfuse.search.results import Optimized
from regfuse.search.session import Session, tune
from regfuse.search.toolchains.job import Job
from regfuse.search.toolchains.registry import open_toolchain
from regfuse.search.toolchains.toolchain import AnyToolchain
from regfuse.search.tuning_file import Tuning, read_tuning
from regfuse.support import writing
from regfuse.support.errors import CannotRunError, InputError
from regfuse.support.workers import Workers
from regfuse.targets.backend import Backend
from regfuse.targets.nvidia.assemblers.assembler import Assembler


def optimize_source(
    workers: Workers,
    source: Source,
    destination: Path | None,
    options: Options,
    backend: Backend | None = None,
    progress: Progress | None = None,
    tuning: Path | None = None,
) -> tuple[Optimized, FileReport]:
    choice = read_tuning(tuning) if tuning else None
    given = read_input(workers, source, arch_for(options, choice))
    _check_destination(given, destination)
    with blaming(given.name):
        optimized, report = optimize_input(workers, given, options, backend, progress, choice)
        return optimized, _deliver(workers, optimized, report, destination)


def optimize_input(
    workers: Workers,
    given: Input,
    options: Options,
    backend: Backend | None,
    progress: Progress | None,
    tuning: Tuning | None,
) -> tuple[Optimized, FileReport]:
    """Touches no file of the user's, so it can run on any machine."""
    applied = tuning.applied_to(options) if tuning else options
    optimized = Session(_job(workers, given, applied, backend, progress)).optimize(tuning)
    return optimized, _report(optimized, given, options, tuning)


def arch_for(options: Options, tuning: Tuning | None) -> str | None:
    return options.arch or (tuning.arch if tuning else None)


def tune_source(
    workers: Workers,
    source: Source,
    launch: LaunchSource,
    destination: Path | None,
    save: Path | None,
    options: Options,
    backend: Backend | None = None,
    progress: Progress | None = None,
) -> tuple[Optimized, FileReport]:
    given = read_input(workers, source, options.arch)
    name = given.name
    _check_destination(given, destination)
    if save:
        writing.check_destination(save)
        others = (name, launch if isinstance(launch, Path) else None, destination)
        if save.resolve() in (Path(path).resolve() for path in others if path):
            raise InputError("the tuning would overwrite another file", "Save it elsewhere.", str(save))
    with blaming(name):
        tuned = tune(_job(workers, given, options, backend, progress), launch)
        report = _report(tuned.optimized, given, options, tuned.tuning)
        report = _deliver(workers, tuned.optimized, report, destination)
    if save:
        writing.write_file(save, tuned.tuning.encoded())
    return tuned.optimized, replace(report, tuning=str(save) if save else None)


def check_form(data: bytes, destination: Path) -> None:
    format = format_of(data)
    forms = *format.suffixes, *format.build_suffixes
    if destination.suffix.lower() not in forms:
        remedy = f"End its name in {' or '.join(forms)}."
        raise InputError("can't tell which form to write for this input", remedy, str(destination))


def _job(
    workers: Workers, given: Input, options: Options, backend: Backend | None, progress: Progress | None
) -> Job:
    return Job(
        workers=workers, given=given, options=options, backend=backend, progress=progress or ignore_progress
    )


def _check_destination(given: Input, destination: Path | None) -> None:
    if destination:
        check_form(given.data, destination)
        writing.check_destination(destination, [given.name])


def _report(optimized: Optimized, given: Input, options: Options, tuning: Tuning | None) -> FileReport:
    shared_bytes = tuning.shared_bytes if tuning else None
    return FileReport(
        input=given.name,
        kernels=tuple(replace(k, remarks=(*k.remarks, *given.remarks)) for k in optimized.kernels),
        backend=optimized.backend,
        commands=optimized.commands,
        dynamic_shared_bytes=options.shared_bytes if shared_bytes is None else shared_bytes,
    )


def _deliver(
    workers: Workers, optimized: Optimized, report: FileReport, destination: Path | None
) -> FileReport:
    if destination:
        writing.write_file(destination, in_form(workers, optimized, destination.suffix.lower()))
    return replace(report, output=str(destination) if destination else None)


def verify_sources(
    workers: Workers,
    old: Source,
    new: Source,
    launch: LaunchSource | None,
    kernel: str | None,
    device: Literal["auto", "cpu", "gpu"],
    arch: str | None,
    backend: Backend | None = None,
    progress: Progress | None = None,
    write_launch: Path | None = None,
) -> Verification:
    if write_launch and launch is not None:
        raise InputError("only a derived launch can be written", "Give --launch or --write-launch, not both.")
    targets = []
    for given in read_pair(workers, old, new, arch):
        if write_launch:
            writing.check_destination(write_launch, [given.name])
        with blaming(given.name):
            targets.append(
                open_toolchain(_job(workers, given, checked_options(arch=arch), backend, progress))
            )
            targets[-1].check_options()
            targets[-1].code  # noqa: B018 - its errors belong to this file
    first, second = targets
    if first.is_shader != second.is_shader:
        cause = f"one module is {first.format.name} and the other {second.format.name}"
        raise InputError(cause, "Give two of one format.")
    if first.is_shader:
        return verify_shaders(
            workers,
            first.code,
            second.code,
            launch=launch,
            kernel=kernel,
            device=device,
            progress=progress,
            write_launch=write_launch,
        )
    return verify_kernels(
        workers,
        *map(_side, targets),
        launch=launch,
        kernel=kernel,
        device=device,
        arch=arch,
        progress=progress,
        write_launch=write_launch,
    )


def _side(target: AnyToolchain) -> ModuleUnderTest:
    given = target.job.given
    if target.format is PTX:
        assembler = cast(Assembler, target.job.backend or target.own_backend(cached=False))
        return PtxUnderTest(target.code, assembler, given.name, is_compiled=given.cuda is not None)
    return LlvmUnderTest(target.code, target.job.backend, source=given.data.decode(errors="replace"))


def in_form(workers: Workers, optimized: Optimized, suffix: str) -> bytes:
    format = optimized.format
    if suffix in format.suffixes:
        return format.encoded(workers, optimized.ir, suffix)
    content = optimized.whole_cubin() if suffix == ".cubin" else optimized.ptx and optimized.ptx.encode()
    if content:
        return content
    instead = f"Write {' or '.join(format.suffixes)}"
    if format.default_target(optimized.ir) == "amdgcn":
        cause = f"{suffix} is NVIDIA's, and this IR is for an AMD GPU"
        raise InputError(cause, f"{instead}, and compile that with llc or clang.")
    raise CannotRunError(f"no back end produced {suffix[1:]}", f"{instead} instead.")
