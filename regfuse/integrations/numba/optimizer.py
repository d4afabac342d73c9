"""Decides between Numba's build of a kernel and regfuse's, for given facts about its launches.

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
        self._store = DecisionCache(compiled, cache)
        self._integers: Sequence[int] = ()
        # Before any launch, only the registers and the stack say whether there is something to gain.
        self._judge = NvidiaCostModel(arch=architecture(compiled.arch), launch=LaunchBounds())
        self._used = Resources(
            registers=compiled.resources.registers, stack_bytes=compiled.resources.stack_bytes
        )

    def decision_in_advance(self) -> Decision | None:
        """For Numba's build, if no launch could change that."""
        try:
            if reason := self._compiled.why_off_limits or HostKernel(self._judge, self._used).why_not_to_try:
                raise KeepOriginalError(reason)
            self._integers = self._store.integers(self._read_integers)
        except KeepOriginalError as kept:
            return Decision(uses_regfuse=False, reason=str(kept), numba=self._compiled.resources)
        return None

    def facts_of(self, call: NumbaLaunch) -> LaunchGuard:
        return guard_for(call.grid, call.block, call.shared_bytes, call.values, self._integers)

    def build(self, facts: LaunchGuard, call: NumbaLaunch) -> tuple[Decision, bytes | None]:
        """With a cubin, if regfuse's build is the one to run."""
        return self._store.build(facts, call.device.name, lambda: self._search(facts, call))

    def _read_integers(self) -> Sequence[int]:
        """Raises KeepOriginalError for what only its PTX shows, which takes a link to get."""
        compiled = self._compiled
        if reason := HostKernel.in_module(
            compiled.outline, compiled.entry, self._judge, self._used
        ).why_not_to_try:
            raise KeepOriginalError(reason)
        if compiled.keeps_state:
            raise KeepOriginalError("it links code that keeps state between launches")
        return compiled.integers

    def _search(self, facts: LaunchGuard, call: NumbaLaunch) -> tuple[Decision, bytes | None]:
        from regfuse.integrations.selection import choose_untimed

        compiled, entry = self._compiled, self._compiled.entry
        shape = LaunchShape(block=facts.block, shared_bytes=facts.most_shared_bytes)
        assume = {str(position): (0, limit) for position, limit in facts.limits}
        with Workers() as workers:
            host = HostBuild(
                ptx=self._with_grid_bound(facts.most_blocks),
                arch=compiled.arch,
                cubin=compiled.cubin,
                assembler=compiled.assembler(workers),
                max_registers=compiled.max_registers,
            )
            theirs, session, speedup = (
                host.kernel(entry, shape),
                host.session(workers, shape, assume=assume),
                None,
            )
            try:
                choice, speedup = self._choose_by_time(session, facts, call)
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
        self, session: "Session", facts: LaunchGuard, call: NumbaLaunch
    ) -> tuple["Choice", float | None]:
        from regfuse.integrations.numba.snapshot import take_snapshot
        from regfuse.integrations.replay.benchmark import replaying
        from regfuse.integrations.selection import choose_by_time

        if facts.size is None:
            raise CannotTimeError("this build is for launches of every shape")
        with replaying(take_snapshot(self._compiled, call), call.device.id) as benchmark:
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
