"""One input taken from its source to its destination, for both the library and the command line."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from regfuse import storage
from regfuse.errors import CannotRunError, InputError
from regfuse.execute.verdict import Verification
from regfuse.execute.verification import ignore_progress, verify_kernels
from regfuse.execute.vulkan.verification import verify_shaders
from regfuse.formats import spirv
from regfuse.formats.llvm import toolchain
from regfuse.formats.llvm.amdgcn import is_amdgcn
from regfuse.formats.spirv import is_spirv
from regfuse.inputs import Input, Source, blaming, read_input, read_pair
from regfuse.report.model import FileReport
from regfuse.search.llvm import optimize_llvm, runnable_ir
from regfuse.search.options import Options
from regfuse.search.results import Optimized
from regfuse.search.spirv import optimize_spirv
from regfuse.search.timed import tune_llvm, tune_spirv
from regfuse.search.tuning_file import Tuning, read_tuning
from regfuse.search.workshop import Progress
from regfuse.targets.amd import architectures as amd
from regfuse.targets.backend import Backend
from regfuse.targets.nvidia import architectures as nvidia
from regfuse.workers import Workers

_LLVM_FORMS = (".ll", ".bc", ".ptx", ".cubin")
_SPIRV_FORMS = (".spv", ".spvasm")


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
    optimize = optimize_spirv if is_spirv(given.data) else optimize_llvm
    optimized = optimize(workers, given.data, options, backend, progress or ignore_progress, tuning)
    return optimized, _report(optimized, given, options, tuning)


def arch_for(options: Options, tuning: Tuning | None) -> str | None:
    return options.arch or (tuning.arch if tuning else None)


def tune_source(
    workers: Workers,
    source: Source,
    launch: Path,
    destination: Path | None,
    save: Path | None,
    options: Options,
    backend: Backend | None = None,
    progress: Progress | None = None,
) -> tuple[Optimized, FileReport]:
    given = read_input(workers, source, options.arch)
    data, name = given.data, given.name
    _check_destination(given, destination)
    if save:
        storage.check_destination(save)
        if save.resolve() in (Path(path).resolve() for path in (name, launch, destination) if path):
            raise InputError("the tuning would overwrite another file", "Save it elsewhere.", str(save))
    with blaming(name):
        tune = tune_spirv if is_spirv(data) else tune_llvm
        tuned = tune(workers, data, launch, options, backend, progress or ignore_progress)
        report = _report(tuned.optimized, given, options, tuned.tuning)
        report = _deliver(workers, tuned.optimized, report, destination)
    if save:
        storage.write_file(save, tuned.tuning.encoded())
    return tuned.optimized, replace(report, tuning=str(save) if save else None)


def check_form(data: bytes, destination: Path) -> None:
    forms = _SPIRV_FORMS if is_spirv(data) else _LLVM_FORMS
    if destination.suffix.lower() not in forms:
        remedy = f"End its name in {' or '.join(forms)}."
        raise InputError("can't tell which form to write for this input", remedy, str(destination))


def _check_destination(given: Input, destination: Path | None) -> None:
    if destination:
        check_form(given.data, destination)
        storage.check_destination(destination, [given.name])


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
        storage.write_file(destination, in_form(workers, optimized, destination.suffix.lower()))
    return replace(report, output=str(destination) if destination else None)


def verify_sources(
    workers: Workers,
    old: Source,
    new: Source,
    launch: Path | None,
    kernel: str | None,
    device: Literal["auto", "cpu", "gpu"],
    arch: str | None,
    backend: Backend | None = None,
    progress: Progress | None = None,
) -> Verification:
    modules: list[str | bytes] = []
    for given in read_pair(workers, old, new, arch):
        data = given.data
        with blaming(given.name):
            modules.append(spirv.load(data) if is_spirv(data) else runnable_ir(workers, data, arch))
    old_ir, new_ir = modules
    if isinstance(old_ir, bytes) and isinstance(new_ir, bytes):
        if arch is not None:  # which a shader's run has no use for, but a misspelling is an error
            (amd if amd.is_amd(arch) else nvidia).architecture(arch)
        return verify_shaders(
            workers, old_ir, new_ir, launch=launch, kernel=kernel, device=device, progress=progress
        )
    if isinstance(old_ir, bytes) or isinstance(new_ir, bytes):
        raise InputError("one module is SPIR-V and the other LLVM IR", "Give two of one format.")
    return verify_kernels(
        workers,
        old_ir,
        new_ir,
        launch=launch,
        kernel=kernel,
        device=device,
        arch=arch,
        backend=backend,
        progress=progress,
    )


def in_form(workers: Workers, optimized: Optimized, suffix: str) -> bytes:
    if suffix == ".bc":
        return toolchain.to_bitcode(workers, str(optimized.ir))
    if suffix == ".spvasm" and isinstance(optimized.ir, bytes):
        return spirv.disassemble(optimized.ir).encode()
    content = {".ptx": optimized.ptx, ".cubin": optimized.cubin}.get(suffix, optimized.ir)
    if content is None:
        if is_amdgcn(str(optimized.ir)):
            cause = f"{suffix} is NVIDIA's, and this IR is for an AMD GPU"
            raise InputError(cause, "Write .ll or .bc, and compile that with llc or clang.")
        raise CannotRunError(f"no back end produced {suffix[1:]}", "Write .ll or .bc instead.")
    return content.encode() if isinstance(content, str) else content
