"""`python -m bench.cost_model RESULTS`: how `optimize` chooses on projects that it was not fitted to.

It needs no GPU. From the builds that `bench.speed` timed, it takes those that `optimize` could have made, and
lets the cost model choose among them by their figures. The model's weights are fitted with each source
project left out in turn, and that project's kernels are then given the speeds of the builds that it chooses.
"""

import argparse
import itertools
import math
import re
import statistics
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench import command
from bench.launches import timed_cuda_kernels
from bench.speed.records import BASELINE, OPTIMIZE, TUNE, Record, read_records
from regfuse.search.candidates.registry import REGISTRY
from regfuse.search.cost_model.model import CostModel, Weights
from regfuse.search.cost_model.nvidia import PTX_WEIGHTS, NvidiaCostModel
from regfuse.search.strategies import selection
from regfuse.search.strategies.selection import Contender
from regfuse.ssa.function import LaunchBounds
from regfuse.support.errors import InputError
from regfuse.targets.backend import Resources
from regfuse.targets.nvidia.architectures import architecture

LEAST_SPEED = 0.98
_WEIGHT_OF_A_LOSS = 5  # against a gain of the same size
_GRID = [
    Weights(*each)
    for each in itertools.product((0.4, 0.6, 0.8, 1.0), (0.1, 0.15, 0.2, 0.3, 0.4), (1.02, 1.03, 1.04, 1.05))
]
_PASS_NAMED = {info.name: kind for kind, info in REGISTRY.items()}
# Whether an array may move is decided before any build, so such a build counts only if `optimize` made it.
_UNTIMED_STEP = re.compile(
    r"(narrow|offsets|recompute|reload|pack|reshape|balance)(\(.*\))?|budget\(registers=\d+\)"
)


@dataclass(frozen=True)
class Kernel:
    project: str
    model: CostModel
    start: Resources
    speeds: Mapping[Contender, float]

    @staticmethod
    def of(record: Record) -> "Kernel":
        x, y, z = record.block
        model = NvidiaCostModel(
            arch=architecture(record.setup.arch),
            launch=LaunchBounds(exact=(x, y, z)),
            shared_bytes=record.shared_bytes,
            is_vendors_build=True,
        )
        speeds = dict(_contenders(record))
        return Kernel(record.kernel.partition("/")[0], model, record.final[BASELINE].used, speeds)

    def speed_with(self, weights: Weights) -> float:
        """That of the build which the model chooses. A kernel that is left alone has 1."""
        model = replace(self.model, fitted_weights=weights)
        best = selection.best(model, self.start, list(self.speeds))
        return self.speeds[best] if best and best.is_gain(model, self.start) else 1.0


@dataclass(frozen=True)
class Fold:
    weights: Weights
    speeds: list[float]  # of the kernels that it is tried on


def _contenders(record: Record) -> Iterator[tuple[Contender, float]]:
    for variant in OPTIMIZE, TUNE:
        for entry in record.candidates.get(variant, []):
            steps = entry.recipe.partition(" or ")[0].split(" + ")
            is_possible = variant == OPTIMIZE or all(map(_UNTIMED_STEP.fullmatch, steps))
            if entry.speed and is_possible and steps != ["nothing"]:
                passes = tuple(_PASS_NAMED[step.partition("(")[0]] for step in steps)
                yield Contender(entry.used, passes), entry.speed


def fitted(kernels: Sequence[Kernel]) -> Weights:
    """The weights that gain most and make no kernel too slow. Of equals, those that ask for the most gain."""

    def merit(weights: Weights) -> tuple[float, ...]:
        speeds = [kernel.speed_with(weights) for kernel in kernels]
        gain = sum(math.log(speed) * (1 if speed > 1 else _WEIGHT_OF_A_LOSS) for speed in speeds)
        return min(speeds) >= LEAST_SPEED, gain, weights.least_gain

    return max(_GRID, key=merit)


def cross_validate(kernels: Sequence[Kernel]) -> dict[str, Fold]:
    """By the project that is left out."""
    folds = {}
    for project in sorted({kernel.project for kernel in kernels}):
        weights = fitted([kernel for kernel in kernels if kernel.project != project])
        speeds = [kernel.speed_with(weights) for kernel in kernels if kernel.project == project]
        folds[project] = Fold(weights, speeds)
    return folds


def _row(title: str, speeds: Sequence[float], weights: Weights | None = None) -> list[str]:
    figures = f"{statistics.geometric_mean(speeds):.3f}x", f"{min(speeds):.3f}x"
    constants = (weights.work, weights.warps, weights.least_gain) if weights else ("", "", "")
    return [title, str(len(speeds)), *figures, *map(str, constants)]


def _findings(options: argparse.Namespace) -> command.Findings:
    # Nothing is ever fitted to the held-out kernels.
    files = (options.results / f"{name}.json" for name in timed_cuda_kernels())
    records = (record for file in files if file.is_file() for record in read_records(file))
    kernels = [Kernel.of(record) for record in records if BASELINE in record.final]
    if len({kernel.project for kernel in kernels}) < 2:
        remedy = "Name the folder where `python -m bench.speed` saved its results."
        raise InputError("this doesn't hold timings from two or more projects", remedy, str(options.results))
    folds = cross_validate(kernels)
    pooled = [speed for fold in folds.values() for speed in fold.speeds]
    on_all = {
        title: Fold(weights, [kernel.speed_with(weights) for kernel in kernels])
        for title, weights in {"fitted to all": fitted(kernels), "regfuse's own": PTX_WEIGHTS}.items()
    }
    return command.Findings(
        table=[
            ["left out", "kernels", "geometric mean", "least", "work", "warps", "least gain"],
            *(_row(project, fold.speeds, fold.weights) for project, fold in folds.items()),
            _row("each in turn", pooled),
            *(_row(f"none: {title}", fold.speeds, fold.weights) for title, fold in on_all.items()),
        ],
        notes=[f"Speeds are over nvcc, of the choices among {sum(len(k.speeds) for k in kernels)} builds."],
        misses=[
            f"with {project} left out, one of its kernels runs at {min(fold.speeds):.3f}x"
            for project, fold in folds.items()
            if min(fold.speeds) < LEAST_SPEED
        ],
        figures={"left_out": folds, "on_all": on_all},
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser("bench.cost_model", "Fit the cost model with each project left out in turn.")
    parser.add_argument("results", type=Path, metavar="RESULTS", help="the --results folder of bench.speed")
    return command.run(parser, _findings, arguments)


if __name__ == "__main__":
    sys.exit(main())
