"""Chooses each kernel's rewrites by what the back end makes of them.

Kernels are judged apart but compiled together: the nth build holds the nth candidate of each. The
winners are then built as one module and judged again, so the figures are always the output's own.
"""

from collections.abc import Collection, Mapping

from regfuse.passes.arrays import PromoteArrays
from regfuse.search.candidates.builder import BuiltModule, CandidateBuilder
from regfuse.search.candidates.pass_manager import PassManager
from regfuse.search.candidates.pipeline import Pipeline
from regfuse.search.candidates.rewrite import Rewrite
from regfuse.search.candidates.space import SearchSpace
from regfuse.search.cost_model import speedup
from regfuse.search.cost_model.model import CostModel
from regfuse.search.strategies.static_kernel import ROUNDS_AT_EFFORT, Explorer
from regfuse.targets.backend import Resources

_NEEDS_NO_FACTS = frozenset({"arrays", "pack"})
# An array that leaves for bitfields costs fewer registers with any compiler.
_SAFEST = Pipeline.of(PromoteArrays())
_ON_SAFEST = "only the safest rewrites were tried: counted loops and bitfields"


class Chooser:
    def __init__(
        self,
        plan: PassManager,
        judges: Mapping[str, CostModel],
        workshop: CandidateBuilder,
        estimated: Collection[str] = (),
    ) -> None:
        """`estimated` are the kernels whose figures are no compiler's, and too rough to choose by."""
        self.plan = plan
        self.judges = judges
        self.workshop = workshop
        self._estimated = estimated

    @property
    def built(self) -> BuiltModule:
        return self.workshop.build(self.plan.program, self.plan.draft())

    def improve(self) -> None:
        estimated = {name: judge for name, judge in self.judges.items() if name in self._estimated}
        if measured := {name: judge for name, judge in self.judges.items() if name not in estimated}:
            Chooser(self.plan, measured, self.workshop)._search()
        Chooser(self.plan, estimated, self.workshop)._try_safest()

    def _search(self) -> None:
        plan, start = self.plan, self.built.build.kernels
        explorers = {
            kernel: Explorer(plan, kernel, judge, start[kernel]) for kernel, judge in self.judges.items()
        }
        for most in ROUNDS_AT_EFFORT[plan.options.effort]:
            proposed = {kernel: explorer.propose(most) for kernel, explorer in explorers.items()}
            drafts = [
                plan.draft({kernel: each[n].draft for kernel, each in proposed.items() if n < len(each)})
                for n in range(max(map(len, proposed.values())))
            ]
            results = self.workshop.try_all(plan.program, drafts)
            for kernel, candidates in proposed.items():
                for candidate, built in zip(candidates, results, strict=False):
                    explorers[kernel].record(candidate, built)

        winners = {kernel: explorer.winner for kernel, explorer in explorers.items() if explorer.winner}
        for kernel, explorer in explorers.items():
            plan.notes[kernel] += explorer.remarks()
        starts = plan.owned.copy()
        informed = {kernel: winner.draft for kernel, winner in winners.items()}
        modest = {
            kernel: plan.modest(winner.recipe, plan.scope.owned[kernel])
            for kernel, winner in winners.items()
            if winner.recipe.families <= _NEEDS_NO_FACTS
        }
        for owned in (informed | modest, informed) if winners else ():
            if self._is_gain(plan.draft(owned)):
                plan.owned |= owned
                break
        else:
            for kernel in winners:
                plan.notes[kernel].append(
                    "its gain did not hold in one build with the others'; try it with --kernel"
                )
        for kernel, explorer in explorers.items():
            plan.attempts[kernel] += explorer.attempts(plan.owned[kernel] is not starts[kernel])
        self._improve_shared_functions()

    def _try_safest(self) -> None:
        plan = self.plan
        for kernel in self.judges:
            names = plan.scope.owned[kernel]
            draft = plan.apply(_SAFEST.after(plan.groundwork(names)).allowed_by(plan.options), names)
            if draft.functions and self._is_harmless(plan.draft({kernel: draft})):
                plan.owned[kernel] = draft
            plan.notes[kernel].append(_ON_SAFEST)

    def keep_launching(self) -> None:
        """What the user asked for may cost registers, but not a block size that used to launch."""
        plan, before, after = self.plan, self.workshop.baseline.build.kernels, self.built.build.kernels
        for kernel, judge in self.judges.items():
            limit = judge.limit_to_keep_launching(before[kernel], after[kernel])
            if limit and kernel in plan.program.functions:
                function = plan.draft_about([kernel]).functions.get(kernel) or plan.requested.function(kernel)
                function = function.copy()
                function.register_limit = limit
                plan.owned[kernel].functions[kernel] = function
                plan.notes[kernel].append(f"limited to {limit} registers, so that every launch still works")

    def _improve_shared_functions(self) -> None:
        plan, used = self.plan, self.built.build.kernels
        kernel = max(self.judges, key=lambda name: used[name].stack_bytes)
        menu = SearchSpace(self.judges[kernel], used[kernel])
        for recipe in menu.arrays[:1] if plan.scope.shared_within else []:
            shared = plan.apply(recipe.allowed_by(plan.options), plan.scope.shared_within)
            if shared.functions and self._is_gain(plan.draft(shared=shared)):
                plan.shared = shared

    def _is_harmless(self, draft: Rewrite) -> bool:
        changes = self._changes(draft)
        return bool(changes) and not any(judge.losses(old, new) for judge, old, new in changes)

    def _is_gain(self, draft: Rewrite) -> bool:
        return self._is_harmless(draft) and any(speedup.is_gain(*change) for change in self._changes(draft))

    def _changes(self, draft: Rewrite) -> list[tuple[CostModel, Resources, Resources]]:
        """Each kernel's figures now and with the draft. There are none if it doesn't build."""
        (built,) = self.workshop.try_all(self.plan.program, [draft])
        if isinstance(built, Exception):
            return []
        before, after = self.built.build.kernels, built.build.kernels
        return [(judge, before[kernel], after[kernel]) for kernel, judge in self.judges.items()]
