"""Explains one input: gathers the findings, runs the experiments, and adds what `optimize` would gain."""

from dataclasses import dataclass, replace

from regfuse.explanation.findings.module import ModuleFindings
from regfuse.explanation.findings.occupancy import next_step
from regfuse.explanation.model import Explanation, KernelExplanation, RegisterCap, Suggestion
from regfuse.explanation.suggestions.experiments import LOOPS_AT_EFFORT, Experiments
from regfuse.explanation.suggestions.register_cap import register_cap
from regfuse.explanation.suggestions.syntax import SuggestionSyntax
from regfuse.search.candidates.builder import Progress
from regfuse.search.cost_model.nvidia import CudaCostModel
from regfuse.search.inputs import Input, Source, blaming, read_input
from regfuse.search.options import Options
from regfuse.search.results import KernelReport, Optimized
from regfuse.search.summary import figures_of
from regfuse.search.toolchains.job import Job
from regfuse.ssa.function import Function
from regfuse.support.workers import Workers
from regfuse.targets.backend import Backend, Resources
from regfuse.targets.nvidia.nvcc.source import CudaSource

_ON_VANISHED = "a loop that is unrolled fully can be measured rolled only from source, or from -O0 -g"


def explain_source(
    workers: Workers, source: Source, options: Options, backend: Backend | None, progress: Progress | None
) -> Explanation:
    given, progress = read_input(workers, source, options.arch), progress or _ignore
    cuda = source if isinstance(source, CudaSource) else None
    with blaming(given.name):
        job = Job(workers=workers, given=given, options=options, progress=progress, backend=backend)
        findings = ModuleFindings(job)
        session = findings.session
        if session.missing:
            return _without_suggestions(
                findings,
                session.result(session.passes.start) if session.has_figures else session.unmeasured(),
            )
        return _Explainer(findings, given, cuda, options, progress).explanation()


def illustrate_source(
    workers: Workers, source: Source, options: Options, reports: tuple[KernelReport, ...], backend: str | None
) -> Explanation:
    """The findings on kernels that a search has already reported on, for its page. No back end runs."""
    as_given = replace(options, arch=reports[0].arch, loops={}, max_unroll=None, packs={}, force=False)
    given = read_input(workers, source, as_given.arch)
    with blaming(given.name):
        return ModuleFindings(Job(workers=workers, given=given, options=as_given)).described(reports, backend)


def _ignore(step: str) -> None:
    pass


def _without_suggestions(findings: ModuleFindings, optimized: Optimized) -> Explanation:
    """For an input that no compiler here can build, so that nothing could back a suggestion."""
    explanation = findings.described(optimized.kernels, optimized.backend)
    kernels = (
        replace(kernel, remarks=(*report.remarks, *kernel.remarks))
        for kernel, report in zip(explanation.kernels, optimized.kernels, strict=True)
    )
    return replace(explanation, kernels=tuple(kernels))


@dataclass(frozen=True)
class _Explainer:
    findings: ModuleFindings
    given: Input
    cuda: CudaSource | None
    options: Options
    progress: Progress

    def explanation(self) -> Explanation:
        evaluator, used = self.findings.session.evaluator, self.findings.session.original.build.kernels
        self.progress("finding the peak")
        explanation = self.findings.described(
            map(self._original, evaluator.cost_models), evaluator.builder.backend.description
        )
        # Each experiment compiles the whole module, so only its worst kernels get them.
        worst = sorted(
            self.findings.by_kernel, key=lambda name: (-used[name].stack_bytes, -used[name].registers)
        )
        chosen = worst[: LOOPS_AT_EFFORT[self.options.effort]]
        kernels = [self._with_experiments(kernel, kernel.name in chosen) for kernel in explanation.kernels]
        session = self.findings.session
        reports = session.optimize().kernels
        return replace(explanation, kernels=tuple(map(self._with_search, kernels, reports)))

    def _original(self, kernel: str) -> KernelReport:
        model = self.findings.session.evaluator.cost_models[kernel]
        return KernelReport(
            name=kernel,
            arch=self.findings.session.evaluator.builder.arch,
            applied=(),
            remarks=(),
            before=figures_of(model, self.findings.session.original.build.kernels[kernel]),
            block_threads=model.threads,
            block_assumed=model.assumes_block,
        )

    def _with_experiments(self, kernel: KernelExplanation, is_chosen: bool) -> KernelExplanation:
        if not is_chosen:
            remarks = ["its loops were not compiled rolled; --kernel does that"] if kernel.loops else []
            return replace(kernel, remarks=(*kernel.remarks, *remarks))
        self.progress("compiling its loops rolled")
        findings, syntax = self.findings, self._syntax(kernel, alone=True)
        around = kernel.peak.loops if kernel.peak else ()
        is_gone = any(loop.name in around and loop.in_ir == "unrolled fully" for loop in kernel.loops)
        if (
            is_gone
            and syntax.rolled
            and not (findings.toolchain.has_every_loop or findings.toolchain.is_shader)
        ):
            kernel = replace(kernel, remarks=(*kernel.remarks, _ON_VANISHED))
        return Experiments(
            evaluator=findings.session.evaluator,
            passes_for=findings.session.passes_for,
            has_every_loop=findings.toolchain.has_every_loop,
            kernel=kernel,
            by_function=findings.by_kernel[kernel.name],
            syntax=syntax,
        ).run()

    def _with_search(self, kernel: KernelExplanation, report: KernelReport) -> KernelExplanation:
        model = self.findings.session.evaluator.cost_models[kernel.name]
        used = self.findings.session.original.build.kernels[kernel.name]
        remarks = [*self.given.remarks, *self.findings.session.remarks, *kernel.remarks]
        if (
            isinstance(model, CudaCostModel)
            and model.constraints.has_dynamic_shared
            and model.shared_bytes is None
        ):
            remarks.append("occupancy leaves out dynamic shared memory; --shared-bytes gives its size")
        return replace(
            kernel,
            next_step=next_step(model, used, self.options.shared_bytes or 0),
            register_cap=self._register_cap(kernel.name),
            suggestions=self._suggestions(kernel, report),
            remarks=tuple(remarks),
            _report=self.findings.with_source_names(report),
        )

    def _register_cap(self, name: str) -> RegisterCap | None:
        evaluator = self.findings.session.evaluator
        model, program = evaluator.cost_models[name], evaluator.passes.program
        if not isinstance(model, CudaCostModel) or name not in program.functions:
            return None

        def measure(variant: Function) -> Resources | None:
            (built,) = evaluator.builder.try_all([program.write({name: variant})])
            return None if isinstance(built, Exception) else built.build.kernels[name]

        used = self.findings.session.original.build.kernels[name]
        return register_cap(program.functions[name], model, used, measure)

    def _suggestions(self, kernel: KernelExplanation, report: KernelReport) -> tuple[Suggestion, ...]:
        if not (report.before and report.after and report.applied and report.before != report.after):
            return kernel.suggestions
        command = self._syntax(kernel, alone=False).command()
        # Where the search came to no more than a budget, the source can say that too.
        alike = (each for each in kernel.suggestions if each.after == report.after and not each.command)
        if report.applied == ("budget",) and (twin := next(alike, None)):
            return replace(twin, command=command), *(each for each in kernel.suggestions if each is not twin)
        what = f"regfuse's rewrites ({', '.join(report.applied)})"
        rewrites = Suggestion(what=what, before=report.before, after=report.after, command=command)
        return rewrites, *kernel.suggestions

    def _syntax(self, kernel: KernelExplanation, alone: bool) -> SuggestionSyntax:
        place = kernel.peak and kernel.peak.place
        return SuggestionSyntax(
            input=self.given.name,
            cuda=self.cuda,
            options=self.options,
            kernel=self.findings.option_name(kernel.name)
            if alone and len(self.findings.kernels) > 1
            else None,
            source_file=place.file if place else "",
            is_shader=self.findings.toolchain.is_shader,
            is_nvidia=kernel.arch.startswith("sm_"),
        )
