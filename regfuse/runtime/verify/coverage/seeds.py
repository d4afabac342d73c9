"""The seed launches of a coverage search: large values, edge cases and packed floats."""

import contextlib
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from regfuse.runtime.faults import ChecksRefusedError, KernelFaultError, LaunchRefusedError
from regfuse.runtime.launch.model import AnyLaunch
from regfuse.runtime.verify.coverage.branch_solver import BranchSolver
from regfuse.runtime.verify.coverage.entry_tests import on_both_sides
from regfuse.runtime.verify.coverage.inputs import LaunchInputs
from regfuse.runtime.verify.coverage.listing import (
    ArgumentOperand,
    ListedInstruction,
    Listing,
    Operand,
    Probe,
)
from regfuse.runtime.verify.coverage.probed_build import ProbedBuild

DerivedLaunch = AnyLaunch[Any]

_WIDEST_TAG_TRIED = 16
_INTEGERS_TRIED = 12
_CONSTANTS_TRIED = 8
_BOUNDING = ("compare", "min", "max", "and", "rem", "intrinsic")  # what acts otherwise past its constant
_SUBNORMALS = (1e-6, 1e-39, -1e-40, 1e-310, -0.0, 0.5, 1.0)  # of each float type
_LARGE = 335  # more than the threads of the first launch, and leaves an unrolled loop its longest remainder
_VERY_LARGE = 2048  # so that no lane is idle, even where each takes a run of elements
# Each changes if it is read with the other signedness, or cut to fewer bits.
_WIDE_INTEGERS = (-100, 0x1_8181, 0x4181_8181)


@dataclass(frozen=True)
class SeedLaunches:
    """Makes the launches that a search tries first, from those that have already run."""

    builds: Sequence[ProbedBuild]
    inputs: Callable[[DerivedLaunch], LaunchInputs]
    rng: random.Random
    differs: bool
    is_small_edit: bool

    def launches(self, parents: list[DerivedLaunch]) -> Iterator[DerivedLaunch]:
        for build in self.builds:
            yield from on_both_sides(build.goals, partial(self.inputs, parents[0]), self.rng)
        yield from self._with_large_values(parents)
        yield from self._at_the_edges(parents)
        yield from self._on_packed_floats(parents)
        yield from self._with_wide_integers(parents[0])

    def _with_large_values(self, parents: list[DerivedLaunch]) -> Iterator[DerivedLaunch]:
        """With the module's variables filled, and with each integer large: for the grid, and for a tag."""
        for index, parent in enumerate(parents[:3] if self.differs else []):
            inputs = self.inputs(parent)
            for key in (filled := inputs.fill_variables(initialized=index == 1)):
                if index and not inputs.memory[key].element.is_float:
                    inputs.spread(key, 0, 15)
            yield from [inputs.launch()] if filled else []
        widths = sorted(each for each in self.builds[1].goals.listing.tag_widths if each <= _WIDEST_TAG_TRIED)
        integers = [each for each in self.inputs(parents[0]).fields if each[1].kind == "integer"]
        for size in [_LARGE] * self.differs + [4 << bits for bits in widths[-2:]]:
            for scalar in integers[:_INTEGERS_TRIED]:
                inputs = self.inputs(parents[0])
                inputs.set(scalar, size)
                yield inputs.launch()

    def _at_the_edges(self, parents: list[DerivedLaunch]) -> Iterator[DerivedLaunch]:
        """With subnormal floats, and with values about the constants that only one of the builds has."""
        # Which NaN comes out is left open, so a rewrite of much arithmetic may fairly change it.
        for values in [_SUBNORMALS] * self.differs + [
            (math.nan, math.inf, -math.inf, 1)
        ] * self.is_small_edit:
            inputs = self.inputs(parents[0])
            for key in (floats := [key for key, each in inputs.memory.items() if each.element.is_float]):
                inputs.fill(key, values)
            yield from [inputs.launch()] if floats and self.differs else []
        for build, other in zip(self.builds, reversed(self.builds), strict=True):
            known = {
                each for step in other.goals.edited for each in step.operands if isinstance(each, int | float)
            }
            novel = {
                constant: step
                for step in build.goals.edited
                for constant in step.operands
                if isinstance(constant, int | float) and constant not in known and step.kind in _BOUNDING
            }
            for constant, step in list(novel.items())[:_CONSTANTS_TRIED]:
                for value in (constant - 1, constant, constant + 1):
                    inputs = self.inputs((build.reached.get(Probe(step.block)) or parents)[0])
                    for operand in step.operands:
                        BranchSolver(build.goals.listing, inputs, self.rng).want(operand, value)
                    yield inputs.launch()

    def _on_packed_floats(self, parents: list[DerivedLaunch]) -> Iterator[DerivedLaunch]:
        """In each integer buffer where OLD doesn't fault on them, and then with each integer large too."""
        if not self.differs:
            return
        old = self.builds[0]
        near = [each for step in old.goals.differing[:1] for each in old.reached.get(Probe(step.block), [])]
        for parent in [*near[:1], *near[1:][-1:]] or parents[:1]:
            dense = parent
            for key in [k for k, each in self.inputs(parent).memory.items() if not each.element.is_float]:
                inputs = self.inputs(dense)
                inputs.fill_with_packed_floats(key)
                with contextlib.suppress(KernelFaultError, LaunchRefusedError, ChecksRefusedError):
                    changed = inputs.launch()
                    old.run(changed, changed.invocation(), changed.timeout)
                    dense = changed
            yield dense
            integers = [each for each in self.inputs(dense).fields if each[1].kind == "integer"]
            for scalar in integers[: _INTEGERS_TRIED * self.is_small_edit]:
                inputs = self.inputs(dense)
                inputs.set(scalar, _VERY_LARGE)
                yield inputs.launch()

    def _with_wide_integers(self, parent: DerivedLaunch) -> Iterator[DerivedLaunch]:
        """With negative and huge values in each integer argument that the code which differs reads.

        As a size or an index such a value mostly faults or hangs, which is worth it only for a small edit.
        """
        wanted: set[int] = set()
        for goals in (build.goals for build in self.builds):
            read = _arguments_behind(goals.listing, goals.differing)
            wanted |= read if self.is_small_edit else read - _sizes_and_indices(goals.listing)
        fields = self.inputs(parent).fields
        integers = [each for each in fields if each[0] in wanted and each[1].kind == "integer"]
        for scalar in integers[:_INTEGERS_TRIED]:
            for value in _WIDE_INTEGERS:
                inputs = self.inputs(parent)
                inputs.set(scalar, value)
                yield inputs.launch()


def _arguments_behind(listing: Listing, steps: Iterable[ListedInstruction]) -> set[int]:
    """The positions of the arguments that these steps' values are computed from."""
    return _positions(each for step in listing.feeding(steps) for each in (*step.operands, step.reads))


def _sizes_and_indices(listing: Listing) -> set[int]:
    """The positions of the arguments that reach a branch or an address."""
    users = (step for step in listing.steps if step.kind in ("branch", "load", "store", "atomic"))
    operands = [step.operands[0] for step in users if step.operands and ".param" not in step.spelling]
    sources = (step for each in operands for step in listing.definitions[each])
    return _positions(operands) | _arguments_behind(listing, sources)


def _positions(operands: Iterable[Operand | None]) -> set[int]:
    return {each.position for each in operands if isinstance(each, ArgumentOperand)}
