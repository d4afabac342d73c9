"""A search with a back end, in any format: from the original's build to the chosen one and its report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from regfuse.analysis.rolled_arrays import arrays_held_by_rolling
from regfuse.search.candidates.builder import BuiltModule
from regfuse.search.cost_model.model import CostModel
from regfuse.search.results import KernelReport, Optimized
from regfuse.search.scope import Scope
from regfuse.search.strategies.static import Chooser
from regfuse.search.summary import figures_of, occupancy_steps, summarize
from regfuse.search.toolchains.toolchain import AnyToolchain
from regfuse.search.tuning_file import Tuning, digest_of
from regfuse.support.errors import CannotRunError
from regfuse.targets.backend import Resources


@dataclass(frozen=True, kw_only=True)
class MeasuredJob:
    """Offers a `chooser` to search with, and reports on whatever that has chosen."""

    chooser: Chooser
    target: AnyToolchain
    given_scope: Scope
    estimated: Mapping[str, CannotRunError]  # why no compiler measures these kernels
    remarks: Sequence[str]

    @property
    def original(self) -> BuiltModule:
        return self.chooser.workshop.baseline

    def choose(self, tuning: Tuning | None) -> None:
        if tuning:
            self._replay(tuning)
        elif not self.chooser.plan.options.force:
            self.chooser.improve()

    def finish(self) -> Optimized:
        self.chooser.keep_launching()
        built, judges = self.chooser.built, self.chooser.judges
        optimized = Optimized(
            format=self.target.format,
            ir=built.ir,
            kernels=tuple(self._report(k, judge, built.build.kernels[k]) for k, judge in judges.items()),
            ptx=built.build.ptx,
            cubin=built.build.cubin,
            backend=self.chooser.workshop.backend.description,
            commands=built.build.commands,
        )
        return self.target.delivered(optimized, self.chooser.plan.draft().functions)

    def _report(self, kernel: str, judge: CostModel, after: Resources) -> KernelReport:
        plan, before = self.chooser.plan, self.original.build.kernels[kernel]
        remarks, final = [], plan.draft_about(plan.scope.reached[kernel]).functions
        if losses := judge.losses(before, after):
            remarks.append(f"this build has {' and '.join(losses)}")
        for name in plan.scope.reached[kernel] if after.stack_bytes else []:
            function = final.get(name) or plan.requested.function(name)
            remarks += (
                f"warning: keeping {loop} rolled puts array {function.name_of(storage)} in local memory"
                for storage, loop in arrays_held_by_rolling(function)
            )
        if kernel in final:
            remarks += plan.stated.remarks(final[kernel], plan.program.functions[kernel])
        arch = self.chooser.workshop.arch
        refusal = self.estimated.get(kernel)
        remarks += [*self.remarks, *([f"warning: the figures are estimates: {refusal}"] if refusal else [])]
        summary = summarize(plan, self.given_scope, kernel, arch, remarks)
        return replace(
            summary,
            account=replace(
                summary.account, steps=occupancy_steps(judge, before), instructions=before.instructions
            ),
            before=figures_of(judge, before),
            after=figures_of(judge, after),
            block_threads=judge.threads,
            block_assumed=judge.assumes_block,
            estimated=bool(refusal),
        )

    def _replay(self, tuning: Tuning) -> None:
        chooser, plan = self.chooser, self.chooser.plan
        (kernel,) = plan.scope.kernels
        recipe, notes = tuning.recipe.allowed_by(plan.options), plan.notes[kernel]
        draft = plan.apply(recipe, plan.scope.owned[kernel]) if recipe.steps else plan.owned[kernel]
        (built,) = chooser.workshop.try_all(plan.program, [plan.draft({kernel: draft})])
        if isinstance(built, BuiltModule) and digest_of(built.ir) == tuning.output_digest:
            notes.append(f"as tuned on {tuning.gpu}, where it ran at {tuning.speedup:.2f}x")
        else:
            notes.append("warning: the kernel, the options or regfuse changed since the tuning; tune again")
        # A recipe for another kernel may not build, or may add shared memory that this one can't.
        old = chooser.built.build.kernels[kernel]
        if isinstance(built, BuiltModule) and chooser.judges[kernel].can_launch(
            old, built.build.kernels[kernel]
        ):
            plan.owned[kernel] = draft
        else:
            notes.append("the tuning is not applied: with it, the kernel would not build or launch")
