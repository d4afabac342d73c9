"""Decides between Numba's build of a kernel and regfuse's, for the launches that a guard admits.

What can be told from Numba's build alone is told without loading the search or starting a worker.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from regfuse.formats.ptx.outline import edited
from regfuse.integrations.acceptance import HostKernel, why_not_to_time
from regfuse.integrations.host_build import HostBuild, LaunchShape
from regfuse.integrations.numba.compiled import NumbaKernel
from regfuse.integrations.numba.decision import Decision, KeepOriginalError
from regfuse.integrations.numba.decision_cache import DecisionCache
from regfuse.integrations.numba.guards import LaunchGuard, NumbaLaunch, guard_for
from regfuse.integrations.replay.errors import CannotTimeError
from regfuse.search.cost_model.nvidia import NvidiaCostModel
from regfuse.ssa.function import LaunchBounds
from regfuse.support.workers import Workers
from regfuse.targets.backend import Resources
from regfuse.targets.nvidia.architectures import architecture

if TYPE_CHECKING:
    from regfuse.search.candidates.choice import Choice
    from regfuse.search.session import Session

NONE_IS_FASTER = "no candidate is faster by enough"


class NumbaOptimizer:
    def __init__(self, compiled: NumbaKernel, cache: Path | None) -> None:
        self._compiled = compiled
        self._cache = DecisionCache(compiled, cache)
        self._integers: Sequence[int] = ()
        # Before any launch, only the registers and the stack say whether there is something to gain.
        self._cost_model = NvidiaCostModel(arch=architecture(compiled.arch), launch=LaunchBounds())
        self._used = Resources(
            registers=compiled.resources.registers, stack_bytes=compiled.resources.stack_bytes
        )

    def decision_in_advance(self) -> Decision | None:
        """The decision to keep Numba's build, if no launch could change it."""
        try:
            theirs = HostKernel(self._cost_model, self._used)
            if reason := self._compiled.why_off_limits or theirs.why_not_to_try:
                raise KeepOriginalError(reason)
            self._integers = self._cache.integers(self._read_integers)
        except KeepOriginalError as kept:
            return Decision(uses_regfuse=False, reason=str(kept), numba=self._compiled.resources)
        return None

    def guard_for(self, launch: NumbaLaunch) -> LaunchGuard:
        return guard_for(launch.grid, launch.block, launch.shared_bytes, launch.values, self._integers)

    def build(self, guard: LaunchGuard, launch: NumbaLaunch) -> tuple[Decision, bytes | None]:
        """The decision for these launches, with a cubin if regfuse's build is the one to run."""
        return self._cache.build(guard, launch.device.name, lambda: self._search(guard, launch))

    def _read_integers(self) -> Sequence[int]:
        """The positions of its integer arguments. Raises KeepOriginalError if its PTX rules it out."""
        compiled = self._compiled
        theirs = HostKernel.in_module(compiled.outline, compiled.entry, self._cost_model, self._used)
        if reason := theirs.why_not_to_try:
            raise KeepOriginalError(reason)
        if compiled.keeps_state:
            raise KeepOriginalError("it links code that keeps state between launches")
        return compiled.integers

    def _search(self, guard: LaunchGuard, launch: NumbaLaunch) -> tuple[Decision, bytes | None]:
        from regfuse.integrations.selection import choose_untimed

        compiled, entry = self._compiled, self._compiled.entry
        shape = LaunchShape(block=guard.block, shared_bytes=guard.most_shared_bytes)
        assume = {str(position): (0, limit) for position, limit in guard.limits}
        with Workers() as workers:
            host = HostBuild(
                ptx=self._with_grid_bound(guard.most_blocks),
                arch=compiled.arch,
                cubin=compiled.cubin,
                assembler=compiled.assembler(workers),
                max_registers=compiled.max_registers,
            )
            theirs, session = host.kernel(entry, shape), host.session(workers, shape, assume=assume)
            speedup = None
            try:
                choice, speedup = self._choose_by_time(session, guard, launch)
                wins, reason = bool(speedup), f"{speedup:.2f}x as fast" if speedup else NONE_IS_FASTER
            except CannotTimeError as obstacle:
                choice, verdicts = choose_untimed(session.evaluator, {entry: theirs})
                wins, reason = verdicts[entry]
                reason = f"{reason}; not timed, since {obstacle.cause}"
            if not wins:
                return Decision(uses_regfuse=False, reason=reason, numba=theirs.used), None
            optimized = session.result(choice)
            decision = Decision(
                uses_regfuse=True,
                reason=reason,
                numba=theirs.used,
                regfuse=optimized.resources[entry],
                speedup=speedup,
                remarks=optimized.kernels[0].remarks,
                ir=optimized.ptx,
            )
        return decision, optimized.cubin

    def _choose_by_time(
        self, session: "Session", guard: LaunchGuard, launch: NumbaLaunch
    ) -> tuple["Choice", float | None]:
        from regfuse.integrations.numba.snapshot import take_snapshot
        from regfuse.integrations.replay.benchmark import replaying
        from regfuse.integrations.selection import choose_by_time

        if guard.size is None:
            raise CannotTimeError("this build is for launches of every shape")
        with replaying(take_snapshot(self._compiled, launch), launch.device.id) as benchmark:
            if reason := why_not_to_time(benchmark.seconds_of(session.original.code)):
                raise CannotTimeError(reason)
            return choose_by_time(session.evaluator, benchmark)

    def _with_grid_bound(self, most_blocks: int | None) -> str:
        outline = self._compiled.outline
        if most_blocks is None:
            return outline.text
        top = outline.definitions[self._compiled.entry].body_start + 1
        bounds = f"%ctaid.x 0 {most_blocks - 1}", f"%nctaid.x 1 {most_blocks}"
        ranges = "".join(f"\n\t// regfuse.range {bound}" for bound in bounds) + "\n"
        return edited(outline.text, [(top, top, ranges)])
