"""Measures what each launch runs of two builds, and looks for launches that run the rest.

It works as a coverage-guided fuzzer does: a launch that reached something new is kept, and changed further.
The choices are seeded, so the same two builds get the same launches.
"""

import itertools
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from regfuse.runtime.faults import ChecksRefusedError, KernelFaultError, LaunchRefusedError
from regfuse.runtime.verify.coverage.branch_solver import BranchSolver
from regfuse.runtime.verify.coverage.checksums import changed_values, summed_steps
from regfuse.runtime.verify.coverage.diff import differing_steps, same_steps
from regfuse.runtime.verify.coverage.goals import SMALL_EDIT_STEPS, CoverageGoals
from regfuse.runtime.verify.coverage.inputs import SIZES, LaunchInputs
from regfuse.runtime.verify.coverage.listing import ListedInstruction, Listing, Probe
from regfuse.runtime.verify.coverage.probed_build import Loader, ProbedBuild
from regfuse.runtime.verify.coverage.ranges import Ranges
from regfuse.runtime.verify.coverage.seeds import DerivedLaunch, SeedLaunches
from regfuse.runtime.verify.coverage.untestable import untestable
from regfuse.runtime.verify.verdict import Unchecked
from regfuse.support.errors import CannotRunError

_GAPS = {"ran": "ran", "equal": "tie", "true": "both_ways", "false": "both_ways", "mattered": "used"}
_LAUNCH_SECONDS = 1.0
_MOST_WORK = 2500  # in runs of a small launch. It is no time, so that a busy machine changes no verdict.
_FRUITLESS_TRIES = 200  # in a row, after which a goal is taken to be out of reach
_TRIES_AFTER_A_REWRITE, _TRIES_AFTER_AN_EDIT = 8, 40  # with other values, once all has run
_HIDING_LAUNCHES = 8  # that are kept for each step


class CoverageSearch:
    """Proposes launches until all code that differs has been tested, and lists what was not."""

    def __init__(
        self,
        inputs: Callable[[DerivedLaunch, random.Random], LaunchInputs],
        listings: tuple[Listing, Listing],
        loaders: Sequence[Loader],
        ranges: Ranges = (),
    ) -> None:
        self._inputs_of = inputs
        same = same_steps(*listings)
        differing = differing_steps(*listings, same)
        old, new = (Counter(step.text for step in listing.written) for listing in listings)
        edited = min(max(map(len, differing)), max((old - new).total(), (new - old).total()) or 1 << 30)
        self._is_small_edit = edited <= SMALL_EDIT_STEPS
        self._summed = summed_steps(listings, differing, same) if self._is_small_edit else []
        summed = [[pair[side] for pair in self._summed] for side in (0, 1)]
        sides = zip(("OLD", "NEW"), listings, reversed(listings), differing, loaders, summed, strict=True)
        self._builds = [
            ProbedBuild(name, CoverageGoals(listing, steps, self._is_small_edit, ranges, other), load, values)
            for name, listing, other, steps, load, values in sides
        ]
        self.differs = any(differing)
        self._launches: list[DerivedLaunch] = []
        self._unmeasured: list[DerivedLaunch] = []
        self._last: tuple[DerivedLaunch, list[list[Probe]], list[ListedInstruction]] | None = None
        self._hidden: dict[
            ListedInstruction, list[DerivedLaunch]
        ] = {}  # NEW's steps whose values changed where no output did
        self._rng = random.Random(0)

    def add(self, launch: DerivedLaunch) -> None:
        """Counts a launch on which the two builds, as they were given, agreed."""
        self._launches.append(launch)
        if self._last and self._last[0] is launch:
            self._record(*self._last)
        else:
            self._unmeasured.append(launch)

    def unchecked(self) -> list[Unchecked]:
        if not self.differs:
            return []
        self._measure()
        found = [*untestable(self._builds[0].goals, self._builds[1].goals, self._is_small_edit)]
        found += [Unchecked(module="NEW", line=s.line, text=s.text, never="hidden") for s in self._hidden]
        for build in self._builds:
            for step, probes in build.unchecked().items():
                is_own = probes and probes[0].subject in (step, step.block)
                gap = _GAPS[probes[0].event] if is_own else "used"
                found.append(Unchecked(module=build.name, line=step.line, text=step.text, never=gap))
        return sorted(set(found), key=lambda each: (each.module != "OLD", each.line, each.text))

    def candidates(
        self, seeds: Sequence[DerivedLaunch], has_output: Callable[[], bool]
    ) -> Iterator[DerivedLaunch]:
        """Launches that run something new, or that seem to tell the builds apart."""
        parents = self._launches or list(seeds)
        if self.differs:
            self._measure()
        seed_launches = SeedLaunches(self._builds, self._inputs, self._rng, self.differs, self._is_small_edit)
        for launch in itertools.takewhile(lambda _: self._work < _MOST_WORK, seed_launches.launches(parents)):
            if self._is_telling(launch):
                yield launch
        spare = _TRIES_AFTER_AN_EDIT if self._is_small_edit else _TRIES_AFTER_A_REWRITE
        spare, fruitless, tried = spare * self.differs, 0, [*parents]
        while fruitless < _FRUITLESS_TRIES and self._work < _MOST_WORK:
            missing = self._missing(has_output())
            if not missing and not self._hidden and (spare := spare - 1) < 0:
                return
            if self._hidden and (not missing or self._rng.random() < 0.5):
                launch = self._revealing()
            else:
                launch = self._changed(missing or self._wished_for(), self._launches or parents)
            fruitless += bool(missing or self._hidden)
            if launch not in tried and self._is_telling(launch):
                yield launch
                fruitless *= launch not in self._launches
            tried.append(launch)

    @property
    def _work(self) -> int:
        return sum(build.work for build in self._builds)

    def _revealing(self) -> DerivedLaunch:
        """One that is like those in which a value changed, and that may carry the change to an output."""
        rng = self._rng
        inputs = self._inputs(rng.choice(rng.choice([*self._hidden.values()])))
        integers = [each for each in inputs.fields if each[1].kind == "integer"]
        for scalar in rng.sample(integers, min(len(integers), rng.randrange(3))):
            inputs.set(scalar, rng.choice(SIZES))
        inputs.mutate()
        return inputs.launch()

    def _missing(self, has_output: bool) -> list[tuple[ProbedBuild, Probe]]:
        if has_output and not self.differs:
            return []
        self._measure()
        if not has_output:
            old = self._builds[0]
            unreached = [probe for probe in old.goals.probes if probe not in old.reached]
            return [(old, probe) for probe in unreached or old.goals.probes]
        waiting = ((build, build.unchecked()) for build in self._builds)
        return list(dict.fromkeys((b, p) for b, steps in waiting for each in steps.values() for p in each))

    def _wished_for(self) -> list[tuple[ProbedBuild, Probe]]:
        return [
            (each, probe) for each in self._builds for probe in each.goals.wished_for(each.reached.keys())
        ]

    def _changed(
        self, missing: list[tuple[ProbedBuild, Probe]], parents: list[DerivedLaunch]
    ) -> DerivedLaunch:
        rng = self._rng
        if missing and self._launches and rng.random() < 0.75:
            build, goal = rng.choice(missing)
            step, near = self._frontier(build, goal)
            inputs = self._inputs(rng.choice(near[-6:] or parents))
            solver = BranchSolver(build.goals.listing, inputs, rng)
            if goal.event == "mattered" and not (step and step.is_ordering and rng.random() < 0.7):
                inputs.mutate()
            elif step and step.kind == "compare":
                solver.compare(step, is_tie=True)
            elif step and step.inputs:
                is_guarded = step.guard is not None and goal.event == "ran"
                solver.want(step.inputs[-1 if is_guarded else 0], rng.choice(self._cases(step)))
        else:
            build = rng.choice(self._builds)
            edited = rng.choice(build.goals.differing) if build.goals.differing else None
            near = build.reached.get(Probe(edited.block), []) if edited else []
            inputs = self._inputs(rng.choice(near or parents))
            if edited and edited.operands and rng.random() < 0.5:
                value = rng.choice([*SIZES, -1, -2, -100, (1 << 31) - 1, 1 << 16, 0.5, -0.5])
                BranchSolver(build.goals.listing, inputs, rng).want(rng.choice(edited.operands), value)
            else:
                inputs.mutate()
        if rng.random() < 0.25:
            inputs.mutate()
        return inputs.launch()

    def _cases(self, step: ListedInstruction) -> list[int]:
        return [each for each in step.operands if isinstance(each, int)] or [*range(len(step.inputs))]

    def _frontier(
        self, build: ProbedBuild, goal: Probe
    ) -> tuple[ListedInstruction | None, list[DerivedLaunch]]:
        """The step that decides whether a run gets nearer to the goal, and the launches that got there."""
        listing = build.goals.listing
        block = goal.subject if isinstance(goal.subject, int) else goal.subject.block
        if isinstance(goal.subject, ListedInstruction) and Probe(block) in build.reached:
            return goal.subject, build.reached[Probe(block)]
        pending, seen = [block], {block}
        while pending:
            block = pending.pop(self._rng.randrange(len(pending)))
            if launches := build.reached.get(Probe(block)):
                return next((step for step in listing.blocks[block] if step.kind == "branch"), None), launches
            pending += sorted(listing.predecessors.get(block, set()) - seen)
            seen.update(pending)
        return None, []

    def _inputs(self, parent: DerivedLaunch) -> LaunchInputs:
        return self._inputs_of(replace(parent, timeout=_LAUNCH_SECONDS), self._rng)

    def _is_telling(self, launch: DerivedLaunch) -> bool:
        self._measure()
        invocation, outputs, reached = launch.invocation(), [], []
        for build in self._builds:
            try:
                output, probes = build.run(launch, invocation, launch.timeout)
            except (LaunchRefusedError, ChecksRefusedError):
                return False
            except KernelFaultError:
                return build.name == "NEW"
            outputs.append(output)
            reached.append(probes)
        hidden = self._changed_values()
        self._last = launch, reached, hidden
        is_new = any(
            set(probes) - each.reached.keys() for each, probes in zip(self._builds, reached, strict=True)
        )
        old, new = outputs
        return (
            is_new
            or any(len(self._hidden.get(step, ())) < _HIDING_LAUNCHES for step in hidden)
            or old.buffers != new.buffers
            or any(new.variables.get(name, data) != data for name, data in old.variables.items())
        )

    def _measure(self) -> None:
        while self._unmeasured:
            launch = self._unmeasured.pop(0)
            try:
                invocation = launch.invocation()
                reached = [build.run(launch, invocation, 4 * launch.timeout)[1] for build in self._builds]
                self._record(launch, reached, self._changed_values())
            except (KernelFaultError, LaunchRefusedError, ChecksRefusedError):
                continue  # with its probes it takes too long or too many registers, so it counts for nothing
            except CannotRunError as error:
                raise CannotRunError(f"with probes added, {error.cause}", error.remedy) from None

    def _changed_values(self) -> list[ListedInstruction]:
        """NEW's steps that gave other values than OLD's, in the launch that both have just run."""
        return [new for _, new in changed_values(self._summed, *(each.checksums for each in self._builds))]

    def _record(
        self, launch: DerivedLaunch, reached: list[list[Probe]], hidden: list[ListedInstruction]
    ) -> None:
        for step in hidden:
            self._hidden.setdefault(step, []).append(launch)
        for build, probes in zip(self._builds, reached, strict=True):
            for probe in probes:
                build.reached.setdefault(probe, []).append(launch)
