"""Builds candidates for a host's kernel, and puts the one that `acceptance` allows in the job's plan."""

import logging
from collections.abc import Mapping

from regfuse.integrations.acceptance import LEAST_SPEEDUP, HostKernel
from regfuse.passes.arrays import PromoteArrays
from regfuse.runtime.race import Track
from regfuse.search.candidates.pipeline import Pipeline
from regfuse.search.candidates.space import FOLDED, RECOMPUTED, SearchSpace
from regfuse.search.measured import MeasuredJob
from regfuse.search.strategies.tuner import Tuner, Verdict

_NEVER_LOST = PromoteArrays()
_CANDIDATES_AT_EFFORT = {"low": 4, "normal": 8, "high": 16}
_LOG = logging.getLogger("regfuse")


def choose_by_time(job: MeasuredJob, track: Track, is_exhaustive: bool = False) -> float | None:
    """For a job of one kernel. Returns the speedup, or None if the host's build stays."""
    chooser = job.chooser
    (kernel,) = chooser.judges
    tuner = Tuner if is_exhaustive else _ShortlistTuner
    verdict = tuner(chooser, track, lambda _: None).tune()
    start, *trials = verdict.trials
    for trial in trials:
        _LOG.debug("%s: %s: %d registers, %.3fx", kernel, trial.recipe, trial.used.registers, trial.speed)
    if verdict.winner is start:
        return None
    speedup = verdict.seconds_before / verdict.seconds_after
    if not is_exhaustive and speedup < LEAST_SPEEDUP:
        chooser.plan.notes[kernel].insert(0, f"no candidate is {LEAST_SPEEDUP}x as fast")
        return None
    chooser.plan.owned[kernel] = verdict.winner.draft
    return speedup


def choose_untimed(job: MeasuredJob, theirs: Mapping[str, HostKernel]) -> dict[str, tuple[bool, str]]:
    """Whether each kernel has changed, and why."""
    plan, workshop = job.chooser.plan, job.chooser.workshop
    drafts, verdicts = {}, {}
    for name, kernel in theirs.items():
        names = plan.scope.owned[name]
        recipe = Pipeline.of(_NEVER_LOST).after(plan.groundwork(names))
        if reason := kernel.why_not_untimed:
            verdicts[name] = False, reason
        elif _NEVER_LOST in plan.effective(recipe, names).steps:
            drafts[name] = plan.apply(recipe, names)
        else:
            verdicts[name] = False, "none of its arrays fits in bitfields"
    used = workshop.build(plan.program, plan.draft(drafts)).build.kernels
    verdicts |= {name: theirs[name].untimed_verdict(used[name]) for name in drafts}
    plan.owned |= {name: draft for name, draft in drafts.items() if verdicts[name][0]}
    return verdicts


class _ShortlistTuner(Tuner):
    """One round, of the few recipes that win most often: the user's program is waiting."""

    def tune(self) -> Verdict:
        plan, menu = self._plan, SearchSpace(self._judge, self._start.used, is_timed=True)
        lower, higher = menu.lower_budgets, menu.higher_budgets
        # More warps are out of reach for a kernel that spills already.
        tighter = [] if self._start.used.spill_bytes else lower[:1]
        proposals = [
            *menu.arrays[:3],
            FOLDED,
            *tighter,
            *higher[-1:],
            RECOMPUTED,
            *(shape | budget for budget in tighter for shape in (FOLDED, RECOMPUTED)),
            *higher[1:2],
            *(lower[1:2] if tighter else []),
            *menu.addresses[1:3],
            *menu.loops[:1],
            *menu.packings[:1],
            *higher,
            *lower[:3],
            *menu.addresses,
            *menu.loops,
        ]
        groundwork = plan.groundwork(plan.scope.owned[self._kernel])
        self._heat([each.after(groundwork) for each in proposals], _CANDIDATES_AT_EFFORT[plan.options.effort])
        return self._final()
