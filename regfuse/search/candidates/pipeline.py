"""A recipe is a set of passes with their options. They always run in the order of `STEPS`.

Tuning files store recipes by these names and by the passes' field names, so both are kept for good.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Protocol

from regfuse.passes.arrays import PromoteArrays
from regfuse.passes.budget import Budget
from regfuse.passes.checks import PackTags
from regfuse.passes.narrow import Narrow
from regfuse.passes.offsets import FoldOffsets
from regfuse.passes.pack import Pack
from regfuse.passes.prefetch import Prefetch
from regfuse.passes.remat import Rematerialize
from regfuse.passes.reshape import ReshapeLoops
from regfuse.passes.result import PassResult
from regfuse.passes.select_arrays import ArraysToSelects
from regfuse.passes.shared_arrays import ArraysToShared
from regfuse.passes.shrink_arrays import NarrowCells
from regfuse.passes.simplify_flow import SimplifyFlow
from regfuse.passes.split_vectors import SplitVectors, has_lane_accesses
from regfuse.proof.claims import Checker
from regfuse.search.options import Options
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.ssa.nesting import has_constructs
from regfuse.ssa.opcodes import Opcode


class Pass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def run(self, function: Function, machine: Machine) -> PassResult: ...


class Step(NamedTuple):
    name: str
    family: str  # what `--passes` and the report call it


STEPS: Mapping[type, Step] = {
    SimplifyFlow: Step("simplify", "loops"),
    SplitVectors: Step("lanes", "arrays"),
    ReshapeLoops: Step("reshape", "loops"),
    PromoteArrays: Step("bitfields", "arrays"),
    ArraysToSelects: Step("selects", "arrays"),
    NarrowCells: Step("cells", "arrays"),
    ArraysToShared: Step("shared", "arrays"),
    Narrow: Step("narrow", "narrow"),
    FoldOffsets: Step("offsets", "remat"),
    Rematerialize: Step("recompute", "remat"),
    Pack: Step("pack", "pack"),
    Prefetch: Step("prefetch", "prefetch"),
    Budget: Step("budget", "budget"),
    PackTags: Step("tags", "pack"),  # only ever required, so in no stored recipe
}

_FORCED = (
    PromoteArrays(force=True),
    ArraysToSelects(),
    Narrow(),
    FoldOffsets(),
    Rematerialize(),
    Pack(force=True),
)


def family(step: Pass) -> str:
    return STEPS[type(step)].family


def run_step(step: Pass, function: Function, machine: Machine, checker: Checker | None) -> PassResult:
    if isinstance(step, Pack | PackTags | PromoteArrays):
        return step.run(function, machine, checker)
    if checker and isinstance(step, NarrowCells):
        return PassResult()  # it packs too, and no proof covers it
    return step.run(function, machine)


@dataclass(frozen=True)
class Pipeline:
    steps: tuple[Pass, ...] = ()

    @staticmethod
    def of(*steps: Pass) -> "Pipeline":
        return Pipeline(tuple(sorted(steps, key=lambda step: list(STEPS).index(type(step)))))

    @property
    def families(self) -> frozenset[str]:
        return frozenset(map(family, self.steps))

    def __or__(self, other: "Pipeline") -> "Pipeline":
        """Both together. Where they have a family in common, `other`'s steps stand for it."""
        return Pipeline.of(*(step for step in self.steps if family(step) not in other.families), *other.steps)

    def after(self, groundwork: "Pipeline") -> "Pipeline":
        return Pipeline.of(*dict.fromkeys((*groundwork.steps, *self.steps)))

    def without(self, name: str) -> "Pipeline":
        return Pipeline(tuple(step for step in self.steps if family(step) != name))

    def allowed_by(self, options: Options) -> "Pipeline":
        return Pipeline(tuple(step for step in self.steps if family(step) in options.passes))

    def __str__(self) -> str:
        def describe(step: Pass) -> str:
            values = ((f, getattr(step, f.name)) for f in fields(step))
            chosen = (f"{f.name}={value}" for f, value in values if value != f.default)
            return f"{STEPS[type(step)].name}({', '.join(chosen)})".removesuffix("()")

        return " + ".join(map(describe, self.steps)) or "nothing"


def groundwork(functions: Iterable[Function]) -> Pipeline:
    """What other steps need done before they can see their chances. LLVM simplifies its own flow."""
    steps: set[Pass] = set()
    for function in functions:
        if has_constructs(function):
            steps.add(SimplifyFlow())
        if has_lane_accesses(function):
            steps.add(SplitVectors())
    return Pipeline.of(*steps)


def required(options: Options, function: Function) -> tuple[Pass, ...]:
    """What is done first, whatever it costs: the tags and their checks, and with `force`, everything."""
    for_tags = [PackTags(trust=options.trust)] if function.has(Opcode.TAG) else []
    steps = (*for_tags, *(_FORCED if options.force else ()))
    return Pipeline((*groundwork([function]).steps, *steps) if steps else ()).allowed_by(options).steps
