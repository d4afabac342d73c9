"""`python -m bench.scaling`: what ten times the instructions, loops or kernels costs regfuse's own work.

Each figure comes from a fresh process that has first optimized a tiny module, so start-up is in none of them.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

from bench import command
from bench.builds import ARCH
from bench.scaling.llvm import LlvmWriter
from bench.scaling.measuring import Case, Cost, measure
from bench.scaling.shapes import SHAPES, Shape
from bench.scaling.spirv import SpirvWriter
from bench.scaling.writer import Writer
from regfuse.support import writing
from regfuse.support.errors import InputError
from regfuse.targets.amd.architectures import FALLBACK_ARCH

GROWTH = 10
MOST_GROWTH_IN_COST = 13
_WARM_UP_SIZE = 2


class Format(NamedTuple):
    writer: Callable[[], Writer]
    arch: str


FORMATS = {"ll": Format(LlvmWriter, ARCH), "spv": Format(SpirvWriter, FALLBACK_ARCH)}


@dataclass(frozen=True, kw_only=True)
class Row:
    name: str
    size: int  # of the larger module, in the shape's own unit
    instructions: int
    small: Cost
    large: Cost

    @property
    def ratios(self) -> dict[str, float]:
        """A cost too small to measure shows nothing, and so is a miss."""
        small, large = self.small, self.large
        pairs = {"time": (small.seconds, large.seconds), "memory": (small.megabytes, large.megabytes)}
        return {name: after / before if before else float("inf") for name, (before, after) in pairs.items()}


def written(shape: Shape, suffix: str, size: int) -> Writer:
    writer = FORMATS[suffix].writer()
    shape.write(writer, size)
    return writer


def misses(row: Row) -> Iterator[str]:
    for name, ratio in row.ratios.items():
        if ratio > MOST_GROWTH_IN_COST:
            yield f"{ratio:.1f} times the {name}, not at most {MOST_GROWTH_IN_COST}"
    if row.large.work < row.small.work:
        yield "the larger module got fewer passes or candidates, which flatters it"


def _costs(small: Case, large: Case) -> tuple[Cost, Cost]:
    """A second of processor time varies by a third on a busy machine, so the small one's is a median."""
    first, whole, *others = command.in_processes(measure, [small, large, small, small], at_once=1)
    return sorted([first, *others], key=lambda cost: cost.seconds)[1], whole


def _row(name: str, shape: Shape, suffix: str, force: bool, options: argparse.Namespace) -> Row:
    size = max(1, round(shape.size * options.scale / GROWTH))
    writers = [written(shape, suffix, each) for each in (_WARM_UP_SIZE, size, GROWTH * size)]
    warm_up, *modules = (writer.module() for writer in writers)
    if options.save:
        writing.write_file(options.save / f"{shape.name}.{suffix}", modules[-1])
    cases = (Case(module=each, warm_up=warm_up, arch=FORMATS[suffix].arch, force=force) for each in modules)
    small, large = _costs(*cases)
    return Row(
        name=name, size=GROWTH * size, instructions=writers[-1].instructions(), small=small, large=large
    )


def _cells(row: Row) -> list[str]:
    small, large = row.small, row.large
    return [
        row.name,
        str(row.size),
        str(row.instructions),
        command.change(small.work, large.work),
        f"{small.seconds:.2f} -> {large.seconds:.1f}",
        f"{row.ratios['time']:.1f}x",
        f"{small.megabytes:.1f} -> {large.megabytes:.0f}",
        f"{row.ratios['memory']:.1f}x",
    ]


def _findings(options: argparse.Namespace) -> command.Findings:
    rows = []
    for shape, suffix, mode in product(SHAPES, FORMATS, ("force", "search")):
        name = f"{shape.name}.{suffix} {mode}"
        if any(text in name for text in options.only or [""]):
            rows.append(_row(name, shape, suffix, mode == "force", options))
            command.progress("  ".join(_cells(rows[-1])))
    if not rows:
        raise InputError(f"no row has {' or '.join(options.only)} in its name")
    return command.Findings(
        table=[
            ["module", "size", "instructions", "work", "seconds", "time", "MB", "memory"],
            *map(_cells, rows),
        ],
        notes=[
            "Processor time and peak resident memory, from a tenth of the size to the whole.",
            "The tenth is the median of three runs.",
            "Work is the passes that were applied, or the candidates tried on a back end with fixed figures.",
        ],
        misses=[f"{row.name}: {miss}" for row in rows for miss in misses(row)],
        figures={"rows": rows},
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser("bench.scaling", "Measure how regfuse's own time and memory grow.")
    parser.add_argument("only", nargs="*", metavar="TEXT", help="only the rows with this in their names")
    parser.add_argument("--scale", type=float, default=1, metavar="X", help="multiply every size by this")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="also write the larger modules there")
    return command.run(parser, _findings, arguments)


if __name__ == "__main__":
    sys.exit(main())
