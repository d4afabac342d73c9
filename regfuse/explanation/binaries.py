"""Explains a binary or a build tree by the PTX in it, assembled with the flags that the build recorded."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from regfuse.explanation.explainer import explain_source
from regfuse.explanation.model import Explanation, KernelExplanation
from regfuse.search.batch.build_trees import LOG_SUFFIXES, tree_of
from regfuse.search.candidates.builder import Progress
from regfuse.search.inputs import Input, Source, blaming, is_machine_code, path_of, read_plain
from regfuse.search.options import Options
from regfuse.search.scope import selected_kernels
from regfuse.support.errors import InputError
from regfuse.support.wording import counted
from regfuse.support.workers import Workers
from regfuse.targets.backend import Backend
from regfuse.targets.nvidia.architectures import ARCHITECTURES, architecture, base_arch
from regfuse.targets.nvidia.binaries.containers import BuildPtx, is_binary, opened
from regfuse.targets.nvidia.binaries.cubin_kernels import read_cubin
from regfuse.targets.nvidia.binaries.kernel import BuiltKernel
from regfuse.targets.nvidia.binaries.ptxas_log import is_log

_GET_PTX = (
    "Give the source, or build with PTX (`-arch=sm_90` embeds it, and `--keep` saves it) and -lineinfo."
)


@dataclass(frozen=True)
class _Module:
    ptx: BuildPtx
    extraction: str | None  # the command that writes it to a file, if it is in a binary


def explain_build_or_source(
    workers: Workers, source: Source, options: Options, backend: Backend | None, progress: Progress | None
) -> Explanation:
    path, files = path_of(source), list[Path]()
    name = str(path) if path else source.name if isinstance(source, Input) else None
    binaries: Sequence[Path | bytes]
    if path and path.is_dir():
        tree = tree_of(path)
        binaries, files = [each.path for each in tree.binaries], [each.path for each in tree.ptx]
    elif path and is_machine_code(path):
        binaries = [path]
    elif isinstance(source, bytes | Input) and is_binary(data := read_plain(source).data):
        binaries = [data]
    elif path and path.suffix.lower() in LOG_SUFFIXES and is_log(read_plain(path).data):
        raise InputError("a log has no PTX to explain", _GET_PTX, name)
    else:
        return explain_source(workers, source, options, backend, progress)
    with blaming(name):
        modules, built = _read(binaries, files)
        if not (chosen := list(_newest(modules, options.arch))):
            raise InputError(
                f"this has no PTX of a kernel{f' for {options.arch}' * bool(options.arch)}", _GET_PTX
            )
        carried = dict.fromkeys(kernel for module in chosen for kernel in module.ptx.kernels)
        wanted = selected_kernels(carried, options.kernel)
    parts = [
        _explained(
            workers, module, built, replace(options, kernel=options.kernel and wanted[0]), backend, progress
        )
        for module in chosen
        if not set(wanted).isdisjoint(module.ptx.kernels)
    ]
    first, *rest = (kernel for part in parts for kernel in part.kernels)
    if not options.kernel and (bare := {kernel.name for kernel in built} - carried.keys()):
        first = replace(
            first, remarks=(*first.remarks, f"left out for want of PTX: {counted(len(bare), 'kernel')}")
        )
    sources = {file: lines for part in parts for file, lines in part._sources.items()}
    return Explanation(input=name, backend=parts[0].backend, kernels=(first, *rest), _sources=sources)


def _read(binaries: Sequence[Path | bytes], files: Sequence[Path]) -> tuple[list[_Module], list[BuiltKernel]]:
    modules, built = list[_Module](), list[BuiltKernel]()
    for binary in binaries:
        path = binary if isinstance(binary, Path) else Path("INPUT")
        with blaming(str(path) if binary is path else None), opened(binary) as container:
            built += (kernel for cubin in container.cubins() for kernel in read_cubin(cubin).kernels)
            command = shlex.join(["cuobjdump", "-all", "-xptx", "all", str(path)])
            modules += (_Module(replace(p, name=path.stem + p.name), command) for p in container.ptx("-all"))
    embedded = {(kernel, module.ptx.arch) for module in modules for kernel in module.ptx.kernels}
    flags = {kernel.name: kernel.flags for kernel in built if kernel.flags is not None}
    for file in files:
        ptx = BuildPtx(read_plain(file).data.decode(errors="replace"), (), str(file))
        if any((kernel, ptx.arch) not in embedded for kernel in ptx.kernels):
            modules.append(_Module(replace(ptx, flags=flags.get(ptx.kernels[0], ())), None))
    return modules, built


def _newest(modules: Sequence[_Module], arch: str | None) -> Iterator[_Module]:
    """Once for each kernel, from the PTX that a driver would take for `arch`."""
    distinct = {module.ptx.text: module for module in modules if module.ptx.kernels}
    taken: dict[str, str] = {}
    for module in sorted(distinct.values(), key=lambda each: -_capability(each.ptx.arch)):
        own = module.ptx.arch
        if arch is None or _capability(own) <= _capability(arch):
            archs = [taken.setdefault(kernel, own) for kernel in module.ptx.kernels]
            if own in archs:
                yield module


def _explained(
    workers: Workers,
    module: _Module,
    built: Sequence[BuiltKernel],
    options: Options,
    backend: Backend | None,
    progress: Progress | None,
) -> Explanation:
    ptx, names = module.ptx, set(module.ptx.kernels)
    own = [kernel for kernel in built if kernel.name in names and kernel.arch in ARCHITECTURES]
    later = (kernel.arch for kernel in own if _capability(kernel.arch) >= _capability(ptx.arch))
    arch = options.arch or min(later, key=_capability, default=ptx.arch)
    arch = ptx.arch if base_arch(ptx.arch) == arch else arch
    explanation = explain_source(
        workers,
        Input(ptx.text.encode(), ptx.name),
        replace(options, arch=arch),
        backend or ptx.assembler(arch),
        progress,
    )
    kernels = (_as_built(kernel, module, own) for kernel in explanation.kernels)
    return replace(explanation, kernels=tuple(kernels))


def _as_built(kernel: KernelExplanation, module: _Module, built: Sequence[BuiltKernel]) -> KernelExplanation:
    """With commands that start from the binary, and the binary's figures where this ptxas gives others."""
    used = [each.resources for each in built if (each.name, each.arch) == (kernel.name, kernel.arch)]
    pairs, figures = [(each.registers, each.stack_bytes) for each in used], kernel.figures
    if figures and pairs and (figures.registers, figures.stack_bytes) not in pairs:
        remark = "as built it has {} registers and {} bytes of stack; CUDA_HOME names the toolkit to use here"
        kernel = replace(kernel, remarks=(*kernel.remarks, remark.format(*pairs[0])))
    suggestions = (
        replace(each, command=f"{module.extraction} && {each.command}")
        if module.extraction and each.command
        else each
        for each in kernel.suggestions
    )
    return replace(kernel, suggestions=tuple(suggestions))


def _capability(arch: str) -> int:
    return architecture(arch).capability
