"""Prints what `compare` found, for a terminal or as Markdown. Names are always text, never markup."""

import re
from collections import Counter
from itertools import groupby
from operator import sub
from typing import get_args

from rich.console import Console

from regfuse.comparison.model import BuildDiff, Change, FileChange, KernelChange, MeasuredKernel
from regfuse.report.figures import figure_label, figure_text, worst_first
from regfuse.report.terminal import plain, print_heading, print_line
from regfuse.search.report import FIGURE_NAMES, figure_names
from regfuse.support.wording import counted

UNLIKE_REMEDY = (
    "Build both sides alike and in full, save the report again, or judge them anyway with --allow-unlike."
)

_ORDER: tuple[Change, ...] = get_args(Change)
_WORDS = {"unlike": "not comparable", "unchecked": "not checked"}
_FIGURES = {"spill_bytes": "spills", "scalar_spill_bytes": "scalar spills", "stack_bytes": "stack"}
_STYLES = {"regressed": "bold red", "unlike": "yellow", "unchecked": "yellow", "improved": "green"}
_MOST_PRINTED = 20
_MOST_CHARACTERS = 60_000  # GitHub refuses a comment of more than 65,536


def print_comparison(console: Console, comparison: BuildDiff, verbose: bool = False) -> None:
    """A line for each kernel, under its file. Of many kernels, only the worst that changed."""
    shown = [(file, kernel) for file in comparison.files for kernel in file.kernels]
    left_out = 0
    if len(shown) > _MOST_PRINTED and not verbose:
        changed = _changed_worst_first(comparison)
        shown, left_out = changed[:_MOST_PRINTED], len(changed[_MOST_PRINTED:])
    has_archs = _has_several_archs(comparison)
    for _, group in groupby(shown, lambda each: id(each[0])):
        files, kernels = zip(*group, strict=True)
        _print_file(console, files[0], [(_title(comparison, k, has_archs), k) for k in kernels])
    if left_out:
        print_line(console, f"note: -v shows the other {left_out}, and those that stayed the same")
    print_line(console, _totals(comparison), "bold")


def _print_file(console: Console, file: FileChange, kernels: list[tuple[str, KernelChange]]) -> None:
    names = " -> ".join(dict.fromkeys(module.input or "(in memory)" for module in file.modules))
    time = f" (compile time {_times(*file.compile_seconds)})" if file.compile_seconds else ""
    print_heading(console, names, time)
    for title, kernel in kernels:
        verdict = plain(_verdict(kernel), _STYLES.get(kernel.change, ""))
        console.print(plain(f"  {title}: ") + verdict + plain(_figures(kernel)), soft_wrap=True)
        for remark in (*kernel.unlike, *kernel.remarks):
            print_line(console, f"    - {remark}")


def _changed_worst_first(comparison: BuildDiff) -> list[tuple[FileChange, KernelChange]]:
    """By the kind of change, and then by how much was lost in spills, stack, occupancy and registers."""

    def rank(kernel: KernelChange) -> tuple[float, ...]:
        before, after = worst_first(kernel.before), worst_first(kernel.after)
        losses = map(sub, after, before) if kernel.before and kernel.after else after
        return _ORDER.index(kernel.change), *losses

    changed = ((file, k) for file in comparison.files for k in file.kernels if k.change != "same")
    return sorted(changed, key=lambda each: rank(each[1]))


def as_markdown(comparison: BuildDiff) -> str:
    """A comment for a pull request, with the worst kernels first."""
    outcome = {0: "no regression", 1: "regression"}.get(
        comparison.exit_status, "could not compare everything"
    )
    shown = _changed_worst_first(comparison)
    has_archs = _has_several_archs(comparison)
    names = {k: _code(_title(comparison, k, has_archs)) for _, k in shown}
    errors = [f"- **Error:** {_code(error)}" for error in comparison.errors]
    remarks = [f"- {names[k]}: {_code(text)}" for _, k in shown for text in (*k.unlike, *k.remarks)]
    headings = ("file", "kernel", "change", *map(figure_label, FIGURE_NAMES), "compile time")
    rows = [_row(headings), "|---|---|---|" + "--:|" * (len(FIGURE_NAMES) + 1)] if shown else []
    rows += (_row(_cells(file, names[kernel], kernel)) for file, kernel in shown)
    sections = [
        [f"### regfuse compare: {outcome}"],
        [f"{_totals(comparison)}."],
        _within(errors, _MOST_CHARACTERS // 6),
        _within(rows, _MOST_CHARACTERS * 4 // 6),
        _within(remarks, _MOST_CHARACTERS // 6),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _has_several_archs(comparison: BuildDiff) -> bool:
    return len({each.arch for kernel in comparison.kernels if (each := kernel.new or kernel.old)}) > 1


def _title(comparison: BuildDiff, kernel: KernelChange, with_arch: bool) -> str:
    measured = kernel.new or kernel.old
    return comparison.demangled[kernel.name] + (f" ({measured.arch})" if measured and with_arch else "")


def _values(name: str, *sides: MeasuredKernel | None) -> list[str]:
    """A figure's text on each side, or just one if it didn't move."""
    values = {None if name in each.unknown else getattr(each.figures, name): None for each in sides if each}
    return ["unknown" if value is None else figure_text(name, value) for value in values]


def _verdict(kernel: KernelChange) -> str:
    if kernel.regressions:
        return f"regressed in {', '.join(_FIGURES.get(name, name) for name in kernel.regressions)}"
    return _WORDS.get(kernel.change, kernel.change)


def _figures(kernel: KernelChange) -> str:
    old, new = kernel.old, kernel.new
    if old and new and kernel.change != "same":
        values = {name: both for name in figure_names(old.figures) if (both := _values(name, old, new))[1:]}
    elif only := new or old:
        values = {n: _values(n, only) for n in FIGURE_NAMES if getattr(only.figures, n) or n in only.unknown}
    else:
        return ""
    shown = ", ".join(f"{figure_label(name)} {' -> '.join(texts)}" for name, texts in values.items())
    return f" ({shown})" if shown else ""


def _totals(comparison: BuildDiff) -> str:
    counts = Counter(kernel.change for kernel in comparison.kernels)
    kinds = ", ".join(f"{counts[kind]} {_WORDS.get(kind, kind)}" for kind in _ORDER if counts[kind])
    parts = [f"{counted(len(comparison.kernels), 'kernel')}{': ' if kinds else ''}{kinds}"]
    if comparison.errors:
        parts.append(f"{counted(len(comparison.errors), 'file')} failed")
    if timed := [file.compile_seconds for file in comparison.files if file.compile_seconds]:
        parts.append(f"compile time {_times(*map(sum, zip(*timed, strict=True)))}")
    return "; ".join(parts)


def _times(before: float, after: float) -> str:
    return f"{before:.2f} s -> {after:.2f} s"


def _cells(file: FileChange, title: str, kernel: KernelChange) -> list[str]:
    cells = [_code(file.modules[-1].input or "(in memory)"), title, _verdict(kernel)]
    for name in FIGURE_NAMES:
        cell = " → ".join(_values(name, kernel.old, kernel.new))
        cells.append(f"**{cell}**" if name in kernel.regressions else cell)
    return [*cells, _times(*file.compile_seconds).replace("->", "→") if file.compile_seconds else ""]


def _row(cells: list[str] | tuple[str, ...]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _code(text: str) -> str:
    """In a code span nothing is markup, a link or a mention."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if len(fence) > 1 or not text else ""
    return f"{fence}{padding}{plain(text).plain}{padding}{fence}"


def _within(lines: list[str], room: int) -> list[str]:
    for count, line in enumerate(lines):
        room -= len(line) + 1
        if room < 0:
            return [*lines[:count], "", f"{len(lines) - count} more are left out; `--json` has them all."]
    return lines
