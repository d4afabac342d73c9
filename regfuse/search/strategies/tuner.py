"""Chooses one kernel's rewrites by their time on the GPU.

Single moves are timed first; the fastest recipes are then varied, a move at a time. Picking the best
of many noisy timings flatters it, so the winner is timed afresh, and must beat that timing's noise.
"""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from regfuse.runtime.race import Lap, Track
from regfuse.search.candidates.builder import BuiltModule, Progress
from regfuse.search.candidates.pipeline import Pipeline
from regfuse.search.candidates.rewrite import Rewrite
from regfuse.search.candidates.space import FOLDED, PREFETCHED, RECOMPUTED, SearchSpace
from regfuse.search.strategies.static import Chooser
from regfuse.support.errors import CannotRunError
from regfuse.support.wording import counted
from regfuse.targets.backend import Resources

# How many new candidates each round may build.
_ROUNDS_AT_EFFORT = {"low": (16,), "normal": (32, 20, 12), "high": (48, 32, 32, 32)}
_PARENTS = 2
_FINALISTS = 4
_HEAT_LAPS, _SEMIFINAL_LAPS, _FINAL_LAPS = 5, 11, 21
_LEAST_GAIN = 1.005


@dataclass(eq=False)
class Trial:
    recipe: Pipeline
    draft: Rewrite
    built: BuiltModule
    used: Resources
    speed: float = 0.0  # relative to the reference; 0 if it faulted, hung or gave other results


@dataclass(frozen=True)
class Verdict:
    winner: Trial
    seconds_before: float
    seconds_after: float
    trials: list[Trial]


class Tuner:
    def __init__(self, chooser: Chooser, track: Track, progress: Progress) -> None:
        plan, workshop = chooser.plan, chooser.workshop
        (self._kernel,) = plan.scope.kernels
        self._plan = plan
        self._judge = chooser.judges[self._kernel]
        self._workshop = workshop
        self._track = track
        self._original = workshop.baseline.code
        self._progress = progress
        built = workshop.build(plan.program, plan.draft())
        # What the user asked for stands, so it is what candidates have to beat.
        self._start = Trial(
            Pipeline(), plan.owned[self._kernel], built, built.build.kernels[self._kernel], 1.0
        )
        self._trials: dict[Pipeline, Trial | None] = {Pipeline(): self._start}
        self._by_code: dict[bytes, Trial] = {built.code: self._start}
        self._texts = {plan.program.write(self._start.draft.functions): self._start}
        self._rejected: list[str] = []

    def tune(self) -> Verdict:
        menu = SearchSpace(self._judge, self._start.used, is_timed=True)
        budgets = [*menu.lower_budgets[:3], *menu.higher_budgets[:3]]
        moves = [
            *budgets,
            *menu.addresses,
            *menu.arrays,
            *menu.loops,
            *menu.packings[:2],
            *menu.shared_spills[:2],
            PREFETCHED,
        ]
        # A rewrite that is useless alone may be what makes a tighter budget affordable.
        pairs = [shape | budget for budget in budgets for shape in (FOLDED, RECOMPUTED)]
        groundwork = self._plan.groundwork(self._plan.scope.owned[self._kernel])
        proposals = [Pipeline(), *moves[:3], FOLDED, *menu.arrays[:5], *pairs[:4], *moves, *pairs]
        for size in _ROUNDS_AT_EFFORT[self._plan.options.effort]:
            self._heat([proposal.after(groundwork) for proposal in proposals], size)
            leaders = self._ranked()[:_PARENTS]
            by_promise = sorted(moves, key=lambda move: -self._best_speed_with(move))
            proposals = [leaders[0].recipe.without(name) for name in sorted(leaders[0].recipe.families)]
            proposals.append(leaders[0].recipe | PREFETCHED)
            proposals += (leader.recipe | move for move in by_promise for leader in leaders)
        return self._final()

    def _best_speed_with(self, move: Pipeline) -> float:
        tried = self._trials.items()
        return max((trial.speed for recipe, trial in tried if trial and recipe | move == recipe), default=1.0)

    def _ranked(self) -> list[Trial]:
        return sorted(
            (trial for trial in self._by_code.values() if trial.speed), key=lambda trial: -trial.speed
        )

    def _heat(self, proposals: Iterable[Pipeline], size: int) -> None:
        fresh = self._build(proposals, size)
        if fresh:
            self._progress(f"timing {counted(len(fresh), 'candidate')}")
            self._time(
                [*fresh, *(trial for trial in self._ranked()[:_PARENTS] if trial is not self._start)],
                _HEAT_LAPS,
            )

    def _build(self, proposals: Iterable[Pipeline], size: int) -> list[Trial]:
        """The first few proposals that give code not seen before."""
        plan, program, names = self._plan, self._plan.program, self._plan.scope.owned[self._kernel]
        drafts: dict[bytes, tuple[Pipeline, Rewrite]] = {}
        for recipe in (proposal.allowed_by(plan.options) for proposal in proposals):
            if recipe in self._trials or len(drafts) == size:
                continue
            self._progress("rewriting")
            draft = plan.apply(recipe, names)
            text = program.write(draft.functions)
            self._trials[recipe] = self._texts.get(text)
            if text not in self._texts:
                drafts.setdefault(text, (recipe, draft))
        results = self._workshop.try_all(program, [plan.draft({self._kernel: d}) for _, d in drafts.values()])
        fresh = []
        for (text, (recipe, draft)), built in zip(drafts.items(), results, strict=True):
            if isinstance(built, Exception):
                self._rejected.append("failed to build")
                continue
            trial = Trial(plan.effective(recipe, names), draft, built, built.build.kernels[self._kernel])
            if self._judge.can_launch(self._start.used, trial.used):
                known = self._by_code.setdefault(built.code, trial)
                self._trials[recipe] = self._texts[text] = known
                fresh += [trial] if known is trial else []
        return fresh

    def _time(self, trials: list[Trial], laps: int) -> list[Lap]:
        """Updates the trials' speeds. Returns the laps of the original, the starting point and each trial."""
        cubins = [trial.built.code for trial in (self._start, *trials)]
        _, start, *others = results = self._track.race(self._original, cubins, laps)
        _refuse_start(start.failure)
        for trial, lap in zip(trials, others, strict=True):
            trial.speed = 0.0 if lap.failure else start.median / lap.median
            self._rejected += [lap.failure] if lap.failure else []
        return results

    def _final(self) -> Verdict:
        self._progress("timing the best again")
        finalists = [
            trial for trial in self._ranked()[:_FINALISTS] if trial is not self._start and trial.speed > 1
        ]
        if len(finalists) > 1:
            self._time(finalists, _SEMIFINAL_LAPS)
        ranked = sorted((trial for trial in finalists if trial.speed), key=lambda trial: -trial.speed)
        best = next((trial for trial in ranked if self._agrees(trial)), None)
        original, start, *rest = self._time([best] if best else [], _FINAL_LAPS)

        winner, lap, notes = self._start, start, self._plan.notes[self._kernel]
        if best and best.speed:
            ratios = [old / new for old, new in zip(start.samples, rest[0].samples, strict=True)]
            if best.speed > _LEAST_GAIN and statistics.quantiles(ratios)[0] > 1:
                winner, lap = best, rest[0]
        if winner is self._start and (cubin := winner.built.code) != self._original:
            _refuse_start(self._track.disagreement(self._original, cubin))  # a race may not have compared
        timed = counted(len(self._by_code) - 1, "candidate")
        notes.append(
            f"none of {timed} is faster by more than the noise"
            if winner is self._start
            else f"the fastest of {timed}"
        )
        for failure in dict.fromkeys(self._rejected):
            notes.append(f"{counted(self._rejected.count(failure), 'candidate')} dropped: {failure}")
        return Verdict(winner, original.median, lap.median, list(self._by_code.values()))

    def _agrees(self, trial: Trial) -> bool:
        if failure := self._track.disagreement(self._original, trial.built.code):
            trial.speed = 0.0
            self._rejected.append(failure)
        return not failure


def _refuse_start(failure: str | None) -> None:
    if failure:
        raise CannotRunError(
            f"what was asked for doesn't run as the original does: {failure}",
            "Check it with `regfuse verify`.",
        )
