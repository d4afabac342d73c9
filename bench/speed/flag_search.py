"""The best of budgets and ptxas flags for unchanged PTX: each alone, then the best budget with each flag.

It gets the budgets that `tune` gets. As for `tune`, a build that writes other bytes is out.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace

from bench.speed.flags import SWITCHES, Flags
from bench.speed.records import Entry
from bench.speed.timer import Candidate, Timer
from regfuse.support.errors import RegfuseError

_BUDGETS_EACH_WAY = 3
_FIRST_ROUNDS, _SECOND_ROUNDS = 5, 9
_FINALISTS = 3


class FlagSearch:
    def __init__(self, ptx: str, arch: str, timer: Timer, compilers: Executor) -> None:
        self._ptx = ptx
        self._arch = arch
        self._timer = timer
        self._compilers = compilers
        self._built = {Flags(): timer.baseline}
        self.timed: dict[Flags, Entry] = {}

    def best(self, tuned_budgets: Iterable[int]) -> Candidate:
        model, used = self._timer.cost_model, self._timer.baseline.used
        lower, higher = model.lower_budgets(used), model.higher_budgets(used)
        budgets = sorted({*lower[:_BUDGETS_EACH_WAY], *higher[:_BUDGETS_EACH_WAY], *tuned_budgets})
        ranked = self._ranked([*(Flags(registers=count) for count in budgets), *SWITCHES], _FIRST_ROUNDS)
        best_budget = [flags.registers for flags in ranked if flags.registers][:1]
        combined = [replace(switch, registers=count) for count in best_budget for switch in SWITCHES]
        return self._built[self._ranked([*ranked[:_FINALISTS], *combined], _SECOND_ROUNDS)[0]]

    def _ranked(self, choices: Sequence[Flags], rounds: int) -> list[Flags]:
        """Those that work, and the baseline, fastest first."""
        builds = {
            flags: self._compilers.submit(flags.assemble, self._ptx, self._arch)
            for flags in choices
            if flags not in self._built
        }
        for flags, build in builds.items():
            try:
                self._built[flags] = Candidate.of(flags, build.result())
            except RegfuseError:
                if flags.registers is None:  # only a budget can be too much to ask
                    raise
        built = [flags for flags in dict.fromkeys([Flags(), *choices]) if flags in self._built]
        entries = self._timer.time([self._built[flags] for flags in built], rounds)
        self.timed |= zip(built, entries, strict=True)
        working = [flags for flags in built if not self.timed[flags].failure]
        return sorted(working, key=lambda flags: -self.timed[flags].speed)
