"""One kernel's search without a GPU: which recipes to build next, and which build to keep."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from regfuse.analysis.frequency import ArrayUse, array_use
from regfuse.passes.pack import Pack
from regfuse.passes.remat import Rematerialize
from regfuse.search.candidates.builder import BuiltModule
from regfuse.search.candidates.pass_manager import PassManager
from regfuse.search.candidates.pipeline import Pipeline
from regfuse.search.candidates.rewrite import Rewrite
from regfuse.search.candidates.space import FOLDED, RECOMPUTED, SearchSpace
from regfuse.search.cost_model import speedup
from regfuse.search.cost_model.model import CostModel
from regfuse.search.results import Attempt
from regfuse.search.summary import attempt_of
from regfuse.support.wording import counted
from regfuse.targets.backend import Resources

# How many candidates each round may build.
ROUNDS_AT_EFFORT = {"low": (2,), "normal": (5, 2), "high": (14, 6, 4)}
_FIRST_TRIES_AT_SPILLS = 3
_MOST_GROWTH_UNDER_A_BUDGET = 1.025


class Candidate(NamedTuple):
    recipe: Pipeline
    draft: Rewrite


class Explorer:
    def __init__(self, plan: PassManager, kernel: str, judge: CostModel, start: Resources) -> None:
        self._plan = plan
        self._kernel = kernel
        self._names = plan.scope.owned[kernel]
        self._judge = judge
        self._start = start
        is_wary = judge.is_vendors_build and start.stack_bytes
        uses = [array_use(plan.requested.function(name)) for name in self._names if is_wary]
        self._menu = SearchSpace(
            judge, start, array_use=ArrayUse(*map(max, zip(*uses, strict=True))) if uses else None
        )
        self._groundwork = plan.groundwork(self._names)
        self._seen = {plan.program.excerpt(plan.apply(Pipeline(), self._names).functions)}
        self._measured: list[tuple[Resources, Candidate]] = []
        self._failures: list[str] = []
        self._attempts: list[tuple[Candidate, Attempt]] = []

    def propose(self, most: int) -> list[Candidate]:
        plan, candidates = self._plan, list[Candidate]()
        for proposal in self._follow_ups() if len(self._seen) > 1 else self._openings():
            recipe = proposal.after(self._groundwork).allowed_by(plan.options)
            draft = plan.apply(recipe, self._names)
            if (text := plan.program.excerpt(draft.functions)) not in self._seen:
                self._seen.add(text)
                candidates.append(Candidate(recipe, draft))
            if len(candidates) == most:
                break
        return candidates

    def record(self, candidate: Candidate, built: BuiltModule | Exception) -> None:
        if isinstance(built, Exception):
            self._failures.append(f"warning: a candidate failed to build: {built}")
            self._attempts.append((candidate, Attempt(recipe=str(candidate.recipe), figures=None)))
            return
        start, used = self._start, built.build.kernels[self._kernel]
        recipe = self._plan.effective(candidate.recipe, self._names)
        self._attempts.append((candidate, attempt_of(recipe, self._judge, start, used)))
        if candidate.recipe == self._groundwork and self._judge.losses(start, used):
            self._groundwork = Pipeline()  # later rounds do without it
        has_enough = self._judge.has_enough_warps(start) and not start.spill_bytes
        recomputes = any(isinstance(step, Rematerialize) for step in candidate.recipe.steps)
        # Copies land in loops, so a count of instructions understates what they cost.
        if not (has_enough and recomputes and used.instructions > start.instructions):
            self._measured.append((used, candidate))

    @property
    def winner(self) -> Candidate | None:
        best = self._best()
        return best[1] if best and speedup.is_gain(self._judge, self._start, best[0]) else None

    def attempts(self, is_winner_kept: bool) -> list[Attempt]:
        kept = self.winner if is_winner_kept else None
        return [replace(attempt, is_chosen=candidate is kept) for candidate, attempt in self._attempts]

    def remarks(self) -> list[str]:
        """Why the kernel is left as it is, if it is."""
        if self.winner:
            return self._failures
        # The passes know why they did nothing, also where the search had no cause to ask them.
        probes = [*self._menu.arrays[:1], *(self._menu.packings[:1] or [Pipeline.of(Pack(relief=1))])]
        draft = Rewrite().then(
            *(
                self._plan.apply(probe.after(self._groundwork).allowed_by(self._plan.options), self._names)
                for probe in probes
            )
        )
        return [self._summary(), *draft.remarks(self._kernel, self._names, kept=False), *self._failures]

    def _summary(self) -> str:
        judge, start = self._judge, self._start
        if not judge.reliefs(start) and not start.stack_bytes:
            occupancy = judge.occupancy(start)
            limit = (
                "already full"
                if occupancy.fraction == 1
                else f"limited by {' and '.join(occupancy.limited_by)}"
            )
            return f"fewer registers would gain nothing: nothing spills, and occupancy is {limit}"
        if not (best := self._best()):
            return "no gain: the search found nothing worth rewriting in the kernel's own code"
        used, candidate = best
        cost = " and ".join(judge.losses(start, used)) or "too little gained for its instructions"
        return (
            f"no gain from {counted(len(self._measured), 'candidate')}: the best "
            f"({', '.join(candidate.draft.applied(self._names))}) had {used.registers} registers, with {cost}"
        )

    def _best(self) -> tuple[Resources, Candidate] | None:
        def merit(pair: tuple[Resources, Candidate]) -> tuple[float, ...]:
            return *speedup.merit(self._judge, self._start, pair[0]), -len(pair[1].recipe.steps)

        return max(filter(self._is_unstrained, self._measured), key=merit, default=None)

    def _is_unstrained(self, pair: tuple[Resources, Candidate]) -> bool:
        """A budget that makes the code grow has cost it loads in flight too, which no count shows."""
        used, candidate = pair
        if (
            not self._judge.is_vendors_build
            or "budget" not in candidate.recipe.families
            or self._start.spill_bytes
        ):
            return True
        reshaping = {"loops", "arrays", "pack"}
        kept = reshaping & candidate.recipe.families
        alike = [each for each, other in self._measured if reshaping & other.recipe.families == kept]
        leanest = min(each.instructions for each in (*alike, *([] if kept else [self._start])))
        return used.instructions <= _MOST_GROWTH_UNDER_A_BUDGET * leanest

    def _openings(self) -> Iterator[Pipeline]:
        menu, start = self._menu, self._start
        budgets = menu.lower_budgets[:1] if not start.spill_bytes else []
        yield self._groundwork
        yield from menu.arrays[:3]
        if start.spill_bytes:  # kernels that spill are large, so the rest wait to see if they are needed
            yield from menu.addresses[: None if self._measured else _FIRST_TRIES_AT_SPILLS]
            if not self._measured and len(self._seen) > _FIRST_TRIES_AT_SPILLS:
                return
        # Folded addresses free registers that the vendor's compiler would take from loads in flight.
        yield from (FOLDED | budget for budget in budgets) if self._judge.is_vendors_build else budgets
        yield from menu.packings[:1]
        yield from (shape | budget for budget in budgets for shape in (FOLDED, RECOMPUTED))
        yield from menu.arrays[3:]
        if menu.packings:  # so there is a step to reach
            yield from (*menu.addresses[:1], *menu.loops[:2], *menu.packings, *menu.addresses, *menu.loops)

    def _follow_ups(self) -> Iterator[Pipeline]:
        """Build on the best so far: a rewrite that gains little alone may afford a tighter budget."""
        if best := self._best():
            used, leader = best[0], best[1].recipe
            menu = SearchSpace(self._judge, used)
            moves = self._menu.arrays[:1] if "arrays" not in leader.families else []
            if self._judge.occupancy(used).warps < self._judge.occupancy(self._start).warps:
                moves += (*menu.lower_budgets[:1], *menu.packings[:1])  # to win back what the leader cost
            elif not used.spill_bytes and not self._judge.has_enough_warps(used):
                moves += menu.lower_budgets[: 0 if self._start.spill_bytes else 2]
            yield from (leader | move for move in moves)
        if self._plan.options.effort == "high" or not self.winner or (best and best[0].spill_bytes):
            yield from self._openings()
