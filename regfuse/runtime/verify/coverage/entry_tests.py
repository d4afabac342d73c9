"""Seed launches for a kernel that chooses its body on entry, by several tests that must all pass.

    if (n == 64 && stride - 8 <= 120 && pointer % 16 == 0) ... else ...

Changing one input at a time would hardly ever pass them all, and no other launch has a misaligned pointer.
"""

import random
from collections.abc import Callable, Iterator
from typing import Any

from regfuse.runtime.launch.model import AnyLaunch
from regfuse.runtime.verify.coverage.branch_solver import BranchSolver
from regfuse.runtime.verify.coverage.goals import CoverageGoals
from regfuse.runtime.verify.coverage.inputs import LaunchInputs, Scalar
from regfuse.runtime.verify.coverage.listing import ArgumentOperand, ListedInstruction, Operand

_ABOVE_LEAST = 256  # a multiple of any multiple that is tested for


def on_both_sides(
    goals: CoverageGoals, fresh: Callable[[], LaunchInputs], rng: random.Random
) -> Iterator[AnyLaunch[Any]]:
    """Launches that may pass every test, and then one for each pointer whose alignment is tested."""
    listing = goals.listing
    branches = [step for step in listing.steps if step.kind == "branch"][:1]
    edited = (step for step in branches if step in goals.edited)
    joined = listing.feeding(edited, lambda step: step.kind in ("and", "compare"), _conjuncts)
    bounds: dict[ListedInstruction, int] = {}
    masks: list[ListedInstruction] = []
    for step in (each for each in listing.steps if each in joined and each.kind == "compare"):
        if found := [each for each in listing.definitions[step.operands[0]] if each.kind == "and"]:
            masks += found
        elif isinstance(bound := step.operands[-1], int):
            bounds[step] = bound
    masked = _read_by(listing.feeding(masks), fresh())
    for above in (_ABOVE_LEAST, 0) if bounds or masked else ():
        inputs = fresh()
        for scalar in (each for each in masked if each[1].kind != "pointer"):
            inputs.set(scalar, above)
        for step, bound in bounds.items():
            value = (
                bound if not step.is_ordering else above if above <= bound else 1 << bound.bit_length() >> 1
            )
            BranchSolver(listing, inputs, rng).want(step.operands[0], value)
        yield inputs.launch()
    for scalar in (each for each in masked if each[1].kind == "pointer"):
        (inputs := fresh()).misalign(scalar)
        yield inputs.launch()


def _conjuncts(step: ListedInstruction) -> list[Operand]:
    return [] if step.kind == "compare" else step.operands


def _read_by(steps: set[ListedInstruction], inputs: LaunchInputs) -> list[Scalar]:
    operands = (each for step in steps for each in (*step.operands, step.reads))
    places = {each[:2] for each in operands if isinstance(each, ArgumentOperand)}
    return [scalar for scalar in inputs.fields if (scalar[0], scalar[1].offset) in places]
