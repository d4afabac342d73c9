"""One search on one module, of any format: from the user's bytes to the chosen module and its figures."""

from dataclasses import replace
from functools import cached_property, partial

from regfuse.search.candidates.builder import CandidateBuilder
from regfuse.search.candidates.pass_manager import PassManager
from regfuse.search.directives.apply import PreparedModule
from regfuse.search.measured import MeasuredJob
from regfuse.search.options import Options
from regfuse.search.proofs import checker_for
from regfuse.search.results import Optimized
from regfuse.search.scope import Scope
from regfuse.search.strategies.static import Chooser
from regfuse.search.summary import summarize
from regfuse.search.toolchains.registry import open_toolchain
from regfuse.search.toolchains.toolchain import Baseline, Job
from regfuse.search.tuning_file import Tuning
from regfuse.support.errors import CannotRunError
from regfuse.targets.backend import Backend, Build


class Session:
    """Reads the input and carries out what the user asked for. `search` then does the rest."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._checker = checker_for(job.workers, job.options)
        job.progress("reading")
        self.target = target = open_toolchain(job)
        target.check_options()
        given = target.given
        self.given_scope = Scope(given.functions, given.kernels, job.options.kernel)
        stated = target.stated([given.functions[k] for k in self.given_scope.kernels if k in given.functions])
        self._stated = replace(stated, machine=target.machine, trust=job.options.trust)
        self._requested, self._scope = self._carry_out(target.options)

    def search(self, tuning: Tuning | None = None) -> Optimized:
        """Replays the tuning instead, if there is one."""
        if self.missing and self._job.options.force:
            self._unmeasured_plan.refuse_unchecked_widths()
            return self.unmeasured()
        self.measured.chooser.plan.refuse_unchecked_widths()
        self.measured.choose(tuning)
        return self.measured.finish()

    @cached_property
    def missing(self) -> CannotRunError | None:
        """Why no compiler measures any of the kernels, if none does."""
        if isinstance(self._backend, CannotRunError):
            return self._backend
        estimated, kernels = self._baseline.estimated, self._scope.kernels
        return estimated[kernels[0]] if len(estimated) == len(kernels) else None

    @property
    def has_figures(self) -> bool:
        """Whether there are any, if only estimates."""
        return not isinstance(self._backend, CannotRunError)

    @cached_property
    def measured(self) -> MeasuredJob:
        """Raises CannotRunError unless `has_figures`."""
        target, baseline = self.target, self._baseline
        judges = {
            kernel: target.judge(baseline.arch, kernel, target.options, has_calls=len(names) > 1)
            for kernel, names in self._scope.reached.items()
        }
        verified = partial(target.format.verified, target.workers)
        workshop = CandidateBuilder(
            verified, baseline.backend, baseline.arch, baseline.built, self._job.progress
        )
        return MeasuredJob(
            chooser=Chooser(self._plan(baseline.built.build), judges, workshop, baseline.estimated),
            target=target,
            given_scope=self.given_scope,
            estimated=baseline.estimated,
            remarks=[*target.remarks, *baseline.remarks],
        )

    def unmeasured(self) -> Optimized:
        """Only what the user asked for, with no figures."""
        target, plan = self.target, self._unmeasured_plan
        remarks = [*target.remarks, *target.arch_remarks, f"nothing was measured: {self.missing}"]
        rewritten = plan.draft().functions
        optimized = Optimized(
            format=target.format,
            ir=target.format.verified(target.workers, plan.program.write(rewritten)),
            kernels=tuple(
                summarize(plan, self.given_scope, k, target.arch, remarks) for k in plan.scope.kernels
            ),
        )
        return target.delivered(optimized, rewritten)

    def plan_for(self, options: Options) -> PassManager:
        """The starting point if the user had asked for other loop policies."""
        requested, scope = self._carry_out(options)
        return PassManager(requested, scope, options, self._stated, self.target.machine, self._checker)

    @cached_property
    def _backend(self) -> Backend | CannotRunError:
        try:
            return self._job.backend or self.target.own_backend()
        except CannotRunError as missing:
            return missing

    @cached_property
    def _baseline(self) -> Baseline:
        if isinstance(self._backend, CannotRunError):
            raise self._backend
        self._job.progress("compiling the original")
        return self.target.baseline(self._backend, self._scope.kernels)

    @cached_property
    def _unmeasured_plan(self) -> PassManager:
        return self._plan(None)

    def _plan(self, build: Build | None) -> PassManager:
        self._job.progress("analysing")
        target = self.target
        target.repair_rolled_loops(self._requested, self._scope, build)
        return PassManager(
            self._requested, self._scope, target.options, self._stated, target.machine, self._checker
        )

    def _carry_out(self, options: Options) -> tuple[PreparedModule, Scope]:
        requested = self.target.requested(self.given_scope, options, self._stated)
        return requested, Scope(requested.program.functions, self.target.kernels, options.kernel)
