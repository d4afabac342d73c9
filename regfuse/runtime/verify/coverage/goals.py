"""Says what must have run before two builds that agreed can be called equal.

Every step that differs must have run, and its result must have reached a store or a branch that ran, through
the arms that selects took. Where a branch differs, the code on both sides must have run. Traps are left
aside, with what only leads to them, and so is code that the declared range of an argument rules out.

A small edit is held to more, since there it is known which values may have changed: all the code that they
reach must have run, with each test of them going both ways. And the edited step must have mattered: it says
nothing that two outputs agree if both are NaN, or if a zero multiplied the step's result away.
"""

from collections.abc import Iterator, Set
from functools import cached_property

from regfuse.runtime.verify.coverage.listing import (
    EFFECTS,
    ListedInstruction,
    Listing,
    LocalName,
    Operand,
    Probe,
    probe_of,
)
from regfuse.runtime.verify.coverage.ranges import RangeConditions, Ranges

SMALL_EDIT_STEPS = 4
_MOST_BLOCKERS = 8


class CoverageGoals:
    """The probes that must be reached in one build."""

    def __init__(
        self,
        listing: Listing,
        differing: Set[ListedInstruction],
        is_small_edit: bool,
        ranges: Ranges,
        other: Listing,
    ) -> None:
        self.listing = listing
        self._others_constants = {value for step in other.steps for value in _arms(step).values()}
        conditions = RangeConditions(listing, ranges)
        self._excluded = listing.trapping | conditions.ruled_out()
        self._impossible = {
            Probe(step, "false" if outcome else "true")
            for step in listing.steps
            if (outcome := conditions.outcome(step)) is not None
        }
        self._effects = [step for step in listing.steps if self._is_effect(step)]
        relevant = listing.feeding(
            self._effects, lambda step: step.block not in self._excluded, self._possible_inputs
        )
        if not is_small_edit:  # a rewrite moves blocks, and leaves empty ones on edges that may be dead
            relevant = {step for step in relevant if step.kind != "jump"}
        self.differing = [step for step in listing.steps if step in differing and step in relevant]
        self._affected = listing.fed_by(self.differing) & relevant if is_small_edit else set()
        self.edited = [step for step in listing.steps if step in differing]  # the tests before traps too
        self._traps = [step for step in listing.steps if step.kind == "trap" and step in differing]

    def _possible_inputs(self, step: ListedInstruction) -> list[Operand]:
        inputs = [*step.inputs]
        for arm, value in _arms(step).items():
            if arm in self._impossible:
                inputs.remove(value)
        return inputs

    def _is_effect(self, step: ListedInstruction) -> bool:
        trapping, following = self._excluded, self.listing.successors[step.block]
        guards_a_trap = step.kind == "branch" and len(following - trapping) == 1 < len(following)
        return step.kind in EFFECTS and step.block not in trapping and not guards_a_trap

    @cached_property
    def probes(self) -> list[Probe]:
        """All that a launch is watched for."""
        blocks = map(Probe, self.listing.blocks)
        return list(
            dict.fromkeys(
                [*blocks, *map(probe_of, self.listing.steps), *self._outcomes, *self._ties, *self._arms]
            )
        )

    def unchecked(self, seen: Set[Probe]) -> dict[ListedInstruction, list[Probe]]:
        """The steps that keep the builds from being called equal, each with what it still waits for."""
        found = {step: [probe_of(step)] for step in self._required if probe_of(step) not in seen}
        for probe in self._outcomes:
            if probe not in seen and isinstance(probe.subject, ListedInstruction):
                found.setdefault(probe.subject, [probe])

        def ran(step: ListedInstruction) -> bool:
            return probe_of(step) in seen

        def untaken(step: ListedInstruction) -> dict[Probe, Operand]:
            return {arm: value for arm, value in _arms(step).items() if arm in self._arms and arm not in seen}

        def passed_on(step: ListedInstruction) -> list[Operand]:
            inputs = [*step.inputs]
            for value in untaken(step).values():
                inputs.remove(value)
            return inputs

        observed = self.listing.feeding(filter(ran, self._effects), ran, passed_on)
        waiting: dict[ListedInstruction, list[Probe]] = {}
        for step in reversed(self.listing.steps):
            if step not in observed and ran(step):
                users = [user for name in step.results for user in self.listing.users[name]]
                blocked = [
                    [*untaken(user), *waiting.get(user, ())] if ran(user) else [probe_of(user)]
                    for user in users
                ]
                waiting[step] = [*dict.fromkeys(probe for each in blocked for probe in each)][:_MOST_BLOCKERS]
        for step in self.differing:
            novel = {
                arm: value for arm, value in untaken(step).items() if value not in self._others_constants
            }
            constants = [arm for arm, value in novel.items() if not isinstance(value, LocalName)]
            if constants := [arm for arm in constants if arm not in self._impossible]:
                found.setdefault(step, constants)
            if step in waiting:
                found.setdefault(step, waiting[step])
        return found

    @cached_property
    def _arms(self) -> dict[Probe, None]:
        """Of the selects that code which differs can reach."""
        reached = self.listing.fed_by(self.differing)
        return dict.fromkeys(arm for step in self.listing.steps if step in reached for arm in _arms(step))

    def wished_for(self, seen: Set[Probe]) -> list[Probe]:
        """What is worth a try, though a verdict doesn't wait for it."""
        return [probe for probe in [*map(probe_of, self._traps), *self._ties] if probe not in seen]

    @cached_property
    def _required(self) -> set[ListedInstruction]:
        listing, differing = self.listing, set(self.differing)
        required = differing | self._affected
        for step in (each for each in self._effects if each.kind == "branch"):
            tests = (test for name in step.operands[:1] for test in listing.definitions[name])
            if step in differing or not differing.isdisjoint(tests):
                for side in listing.successors[step.block] - self._excluded:
                    work = [each for each in listing.blocks[side] if each.kind not in ("label", "jump")]
                    required.update([each for each in work if each.guard is None][:1])
        return required

    @cached_property
    def _outcomes(self) -> list[Probe]:
        ways = [probe for step in self.listing.steps if step in self._affected for probe in self._ways(step)]
        spoiled = [step for step in self.differing if step.can_be_spoiled and step in self._affected]
        ways = [probe for probe in ways if probe not in self._impossible]
        return ways + [Probe(step, "mattered") for step in spoiled[:SMALL_EDIT_STEPS]]

    def _ways(self, step: ListedInstruction) -> Iterator[Probe]:
        if step.kind in ("branch", "select"):
            if step in self.differing or not self._affected.isdisjoint(self._sources(step)):
                yield from (Probe(step, "true"), Probe(step, "false"))
        elif step.is_ordering and step in self.differing:
            yield Probe(step, "equal")

    def _sources(self, step: ListedInstruction) -> list[ListedInstruction]:
        return [source for name in step.operands[:1] for source in self.listing.definitions[name]]

    @cached_property
    def _ties(self) -> list[Probe]:
        compares = (step for step in self.listing.steps if step in self._affected and step.is_ordering)
        return [Probe(step, "equal") for step in compares]


def _arms(step: ListedInstruction) -> dict[Probe, Operand]:
    """Each outcome of a select, and the value that it passes on."""
    if step.kind != "select" or len(step.operands) != 3 or not isinstance(step.operands[0], LocalName):
        return {}
    return {Probe(step, "true"): step.operands[1], Probe(step, "false"): step.operands[2]}
