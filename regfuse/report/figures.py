"""Lays out a back end's figures: as one kernel's table, as a ranking of many kernels, or within a line."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from regfuse.report.terminal import print_line
from regfuse.search.report import FIGURE_NAMES, figure_names
from regfuse.search.results import Figures, KernelReport

MOST_IN_FULL = 8  # a file with more kernels gets a summary
MOST_RANKED = 10


class RankedKernel(NamedTuple):
    name: str
    before: Figures | None
    after: Figures | None


def figure_label(name: str) -> str:
    return name.replace("_", " ")


def figure_text(name: str, value: float) -> str:
    return f"{value:.0%}" if name == "occupancy" else str(value)


def changes(before: Figures, after: Figures) -> list[str]:
    """Each figure that moved, as in "registers 93 -> 56"."""
    values = ((name, getattr(before, name), getattr(after, name)) for name in figure_names(before))
    return [
        f"{figure_label(name)} {figure_text(name, old)} -> {figure_text(name, new)}"
        for name, old, new in values
        if old != new and new is not None
    ]


def worst_first(figures: Figures | None) -> tuple[float, ...]:
    """A key to sort by: most spills, then most stack, least occupancy and most registers."""
    if not figures:
        return (1,)
    return -figures.spill_bytes, -figures.stack_bytes, figures.occupancy, -figures.registers


def print_table(console: Console, kernel: KernelReport, before: Figures, after: Figures) -> None:
    """One kernel's figures, before and after."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("estimated" if kernel.estimated else "" if before.waves is None else "static")
    table.add_column("before", justify="right")
    table.add_column("after", justify="right")
    for name in figure_names(before):
        old, new = getattr(before, name), getattr(after, name)
        style = "" if old == new else "green" if (new > old) == (name in ("occupancy", "waves")) else "red"
        table.add_row(figure_label(name), figure_text(name, old), Text(figure_text(name, new), style))
    table.add_row("limited by", ", ".join(before.limited_by), ", ".join(after.limited_by))
    if timed := kernel.timed:
        times = (f"{seconds * 1e6:,.1f} us" for seconds in (timed.seconds_before, timed.seconds_after))
        table.add_row("time", *times)
        table.add_row("speed", "", f"{timed.speedup:.2f}x")
    console.print(Padding.indent(table, 2))


def print_ranking(console: Console, kernels: Iterable[RankedKernel]) -> None:
    """A line for each kernel. Its name comes last, so that a long one doesn't push the figures apart."""
    rows = [[*(name.removesuffix("_bytes") for name in FIGURE_NAMES), "kernel"]]
    for kernel in kernels:
        sides = [side for side in (kernel.before, kernel.after) if side]
        rows.append([*(_cell(name, sides) for name in FIGURE_NAMES), kernel.name])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, (*cells, name) in enumerate(rows):
        figures = "".join(cell.rjust(width + 2) for cell, width in zip(cells, widths, strict=False))
        print_line(console, f"{figures}  {name}", "" if number else "bold")


def _cell(name: str, sides: Sequence[Figures]) -> str:
    return " -> ".join(dict.fromkeys(figure_text(name, getattr(side, name)) for side in sides)) or "?"
