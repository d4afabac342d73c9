"""`compare`'s driver: reads both builds, matches their files, builds the sources, and classifies kernels."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from regfuse.comparison.changes import Pair, changes_of
from regfuse.comparison.figures.sources import Counterpart, measure
from regfuse.comparison.inputs import PendingSource, read_build
from regfuse.comparison.matching import match_files
from regfuse.comparison.model import BuildDiff, FileChange, MeasuredModule, Thresholds
from regfuse.formats.kernel_names import choose_among, matching_kernels, printed_names, source_names
from regfuse.search.batch.runner import BatchRunner, FileTask
from regfuse.search.inputs import NoKernelError, Source, declared_arch, is_cuda, ptx_outline, read_plain
from regfuse.search.options import Options
from regfuse.support.cores import usable_cores
from regfuse.support.errors import CannotRunError, InputError, RegfuseError
from regfuse.support.wording import listed
from regfuse.targets.nvidia.architectures import ARCHITECTURES
from regfuse.targets.nvidia.nvcc.source import CudaSource


def compare_sources(
    runner: BatchRunner,
    old: Source,
    new: Source,
    options: Options,
    thresholds: Thresholds,
    allow_unlike: bool,
) -> BuildDiff:
    olds, news = (read_build(source, options, runner.jobs or usable_cores()) for source in (old, new))
    has_cuda = any(
        isinstance(each, PendingSource) and is_cuda(each.source) for each in (*olds.files, *news.files)
    )
    if any(isinstance(source, CudaSource) for source in (old, new)) and not has_cuda:
        raise InputError("an option for nvcc was given, but no .cu file", "Leave out the option.")
    partners = match_files(olds.names, news.names)
    unpaired = sorted(set(range(len(olds.files))) - set(partners.values()))
    pairs = [(olds.files[partners[n]] if n in partners else None, each) for n, each in enumerate(news.files)]
    modules = _measure_pending(runner, [*pairs, *((olds.files[n], None) for n in unpaired)], options)
    before, after = (_with_some_kernel([pair[side] for pair in modules]) for side in (0, 1))
    _check_measured([module for module in (*before, *after) if module])
    names = source_names(frozenset(name for module in (*before, *after) if module for name in module.names))
    files = changes_of(
        list(zip(before, after, strict=True)), names, thresholds, allow_unlike, news.is_whole_build
    )
    if options.kernel:
        files = _with_only(options.kernel, files)
    shown = {kernel.name for file in files for kernel in file.kernels}
    return BuildDiff(files=tuple(files), thresholds=thresholds, demangled=printed_names(shown, names))


def _with_some_kernel(side: list[MeasuredModule | None]) -> list[MeasuredModule | None]:
    """Make it an error if no file of a build has a kernel. Some files may have none."""
    if any(module and (module.names or module.error) for module in side):
        return side
    return [module.as_failure() if module and module.no_kernel else module for module in side]


def _check_measured(modules: Sequence[MeasuredModule]) -> None:
    """Refuse a comparison with no figure at all, which could never fail."""
    if not any(module.kernels or module.error for module in modules):
        reasons = listed(sorted({reason for module in modules for reason in module.unmeasured.values()}))
        remedy = "Compare compute, vertex or fragment shaders, where there is a driver."
        raise CannotRunError(f"nothing can be compared: {reasons}", remedy)


def _measure_pending(
    runner: BatchRunner,
    pairs: Sequence[tuple[MeasuredModule | PendingSource | None, MeasuredModule | PendingSource | None]],
    options: Options,
) -> list[Pair]:
    """Build the pending sources in parallel, each for the architecture of the file it is matched with."""
    wanted: list[tuple[PendingSource, Counterpart]] = []
    places: list[list[MeasuredModule | int | None]] = []
    for old, new in pairs:
        places.append([])
        for each, other in (old, new), (new, old):
            if isinstance(each, PendingSource) and not (
                places[-1] and old == new
            ):  # the same file is built once
                wanted.append((each, _counterpart(other)))
            places[-1].append(len(wanted) - 1 if isinstance(each, PendingSource) else each)
    built: dict[int, MeasuredModule] = {}
    found_constants: set[str] = set()

    def receive(number: int, outcome: tuple[MeasuredModule, frozenset[str]] | RegfuseError) -> None:
        if isinstance(outcome, NoKernelError):
            built[number] = MeasuredModule.of_no_kernel(wanted[number][0].input, outcome)
        elif isinstance(outcome, RegfuseError):
            built[number] = MeasuredModule.of_failure(wanted[number][0].input, outcome)
        else:
            built[number] = outcome[0]
            found_constants.update(outcome[1])

    def module(place: MeasuredModule | int | None) -> MeasuredModule | None:
        return built[place] if isinstance(place, int) else place

    tasks = [
        FileTask(
            each.source,
            options.arch or (other.arch if other.arch in ARCHITECTURES else None),
            partial(measure, options, other),
        )
        for each, other in wanted
    ]
    runner.run(tasks, receive)
    unknown = sorted(options.specialization.keys() - found_constants)
    if unknown and not any(each.error for each in built.values()):
        raise InputError(f"no module has specialization constant {listed(unknown)}", "Correct the option.")
    return [(module(old), module(new)) for old, new in places]


def _counterpart(each: MeasuredModule | PendingSource | None) -> Counterpart:
    if isinstance(each, MeasuredModule):
        return Counterpart(each.kernels[0].arch if each.kernels else None)
    if each and not is_cuda(each.source):
        with contextlib.suppress(InputError):  # building it will say what is wrong
            outline = ptx_outline(data := read_plain(each.source).data)
            return Counterpart(outline.arch, outline.version) if outline else Counterpart(declared_arch(data))
    return Counterpart()


def _with_only(wanted: str, files: Sequence[FileChange]) -> list[FileChange]:
    """Keep the kernel of this name in either build. A template's name selects all of its instances."""
    kernels = [kernel for file in files for kernel in file.kernels]
    sides = [{k.name for k in kernels}, {k.old.name for k in kernels if k.old}]
    new, old = (set(matching_kernels(names, wanted)) for names in sides)
    narrowed = (
        replace(
            file, kernels=tuple(k for k in file.kernels if k.name in new or (k.old and k.old.name in old))
        )
        for file in files
    )
    if not (kept := [file for file in narrowed if file.kernels or any(m.error for m in file.modules)]):
        raise InputError(f"there is no kernel '{wanted}'", choose_among([kernel.name for kernel in kernels]))
    if all(kernel.change == "removed" for file in kept for kernel in file.kernels) and not any(
        module.error for file in kept for module in file.modules
    ):
        others = [kernel.name for kernel in kernels if kernel.new]
        raise InputError(f"the new side has no kernel '{wanted}'", choose_among(others))
    return kept
