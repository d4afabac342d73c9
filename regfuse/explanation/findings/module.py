"""Gathers the findings on each kernel of a module, which is read as `optimize` reads it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from regfuse.explanation.findings.function import FunctionFindings, analyze_kernel, pressure_by_line
from regfuse.explanation.model import Explanation, KernelExplanation, LocalVariable, SourceLoop, base_name
from regfuse.explanation.source.source_map import SourceMap
from regfuse.formats.demangling import demangled
from regfuse.formats.kernel_names import printed_names
from regfuse.search.results import KernelReport
from regfuse.search.scope import Scope
from regfuse.search.session import Session
from regfuse.search.toolchains.job import Job
from regfuse.support.remarks import Level, Remark
from regfuse.support.wording import listed

_NOT_FOUND = "was not found, or is not this module's source; beside the input, it would add names and loops"


class ModuleFindings:
    """Opens a session on the input, and describes its kernels without compiling them."""

    def __init__(self, job: Job) -> None:
        workers, given, options = job.workers, job.given, job.options
        self._name, beside = given.name, Path(given.name).parent if given.name else None
        self.session = Session(job)
        self.toolchain = toolchain = self.session.toolchain
        module, debug = toolchain.with_lines
        self._source_map, self._machine = SourceMap(debug, beside), toolchain.machine
        self._functions, self.kernels = module.functions, toolchain.kernels
        if unoptimized := toolchain.unoptimized_with_lines:  # it still has the loops that -O3 unrolls away
            given_module, given_debug = unoptimized
            self._source_map.learn(given_module.functions.values(), given_debug)
        self._source_map.learn(self._functions.values(), self._source_map.debug)
        self._reached = Scope(self._functions, self.kernels, options.kernel).reached
        self._source_names = demangled(workers, {*self.kernels, *self._functions})
        self.by_kernel: dict[str, list[FunctionFindings]] = {}  # for each kernel that has been described

    def described(self, reports: Iterable[KernelReport], backend: str | None) -> Explanation:
        kernels = tuple(map(self._kernel, reports))
        files = {line.file for kernel in kernels for line in kernel.lines}
        sources = {file: lines for file in sorted(files) if (lines := self._source_map.source(file))}
        return Explanation(input=self._name, backend=backend, kernels=kernels, _sources=sources)

    def option_name(self, kernel: str) -> str:
        """What to give --kernel: the name that reports print, unless another kernel has it too."""
        names = printed_names(self.kernels, self._source_names)
        return names[kernel] if [*names.values()].count(names[kernel]) == 1 else kernel

    def with_source_names(self, report: KernelReport) -> KernelReport:
        """The report, with source names for the fields of its packed words."""
        # Labels mean other values in another function, or after another run of an optimizer.
        by_function = self.by_kernel.get(report.name, [])
        if len(by_function) != 1 or (self.toolchain.has_every_loop and "loops" in report.applied):
            return report
        words = tuple(map(by_function[0].with_source_names, report.log.words))
        return replace(report, log=replace(report.log, words=words))

    def _kernel(self, report: KernelReport) -> KernelExplanation:
        kernel = KernelExplanation(
            name=report.name,
            source_name=self._source_names[report.name],
            arch=report.arch,
            figures=report.before,
            estimated=report.estimated,
            block_threads=report.block_threads,
            block_assumed=report.block_assumed,
        )
        if report.name in self._functions:
            functions = (self._functions[name] for name in self._reached[report.name])
            self.by_kernel[report.name] = analyze_kernel(functions, report, self._machine, self._source_map)
            kernel = self._with_findings(kernel, self.by_kernel[report.name])
            kernel = replace(kernel, remarks=tuple(self._on_sources(kernel)))
        return replace(kernel, _report=self.with_source_names(report))

    def _with_findings(
        self, kernel: KernelExplanation, by_function: list[FunctionFindings]
    ) -> KernelExplanation:
        peak = by_function[0].peak(self._source_names[by_function[0].analyses.function.name])

        def importance(loop: SourceLoop) -> tuple[int, ...]:
            depth = peak.loops.index(loop.name) if loop.name in peak.loops else -1
            return depth, loop.estimated_registers, loop.operations

        loops = {loop.name: loop for findings in reversed(by_function) for loop in findings.loops.described()}
        arrays = (array for findings in by_function for array in findings.arrays())
        if kernel.estimated:
            arrays = (replace(array, in_local_memory=None) for array in arrays)
        return replace(
            kernel,
            peak=replace(peak, loops=tuple(name for name in peak.loops if name in loops)),
            arrays=tuple(sorted(_distinct(arrays), key=lambda array: -array.bytes)),
            loops=tuple(sorted(loops.values(), key=importance, reverse=True)),
            lines=pressure_by_line(by_function),
        )

    def _on_sources(self, kernel: KernelExplanation) -> list[str]:
        if not kernel.lines:
            return [Remark(self.toolchain.format.how_to_get_lines, Level.CONDITION)]
        place = kernel.peak and kernel.peak.place
        files = [each.file for each in (place, place and place.inlined_at) if each]
        missing = listed(base_name(file) for file in files if not self._source_map.source(file))
        return [f"{missing} {_NOT_FOUND}"] if missing else []


def _distinct(arrays: Iterable[LocalVariable]) -> Iterable[LocalVariable]:
    """Merges the copies of an array that come from inlining its function several times."""
    found: dict[tuple[object, ...], LocalVariable] = {}
    for array in arrays:
        key = array.name, array.bytes, str(array.declared_at), array.library_use
        first = found.setdefault(key, array)
        indices = {(str(index.place), index.text): index for index in (*array.indices, *first.indices)}
        kept = first if first.in_local_memory or not array.in_local_memory else array
        cells = first.cells if first.cells == array.cells else None
        found[key] = replace(kept, cells=cells, indices=tuple(indices.values()))
    return found.values()
