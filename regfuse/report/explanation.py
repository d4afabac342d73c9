"""Explanations for a terminal. Names and source are always plain text, never markup or control codes."""

from pathlib import Path

from rich.console import Console

from regfuse.explanation.model import Explanation
from regfuse.formats.demangling import short_name
from regfuse.report.findings import Finding, sections, summary
from regfuse.report.terminal import plain

_TITLE_WIDTH = 12
_STYLES = {"try": "bold green"}


def print_explanation(console: Console, explanation: Explanation, page: Path | None = None) -> None:
    for kernel in explanation.kernels:
        heading = plain(f" ({kernel.arch}): {summary(kernel)}", "not bold")
        console.print(plain(short_name(kernel.source_name), "bold") + heading, soft_wrap=True)
        for section in sections(kernel, explanation._sources):
            _print_section(console, section)
        for remark in kernel.remarks:
            console.print(plain(f"  - {remark}", "yellow" if "warning:" in remark else ""), soft_wrap=True)
        console.print()
    if explanation.backend:
        console.print(plain(f"figures: {explanation.backend}"), soft_wrap=True)
    if page:
        print_written(console, page)


def print_written(console: Console, page: Path) -> None:
    console.print(plain(f"wrote {page}"), soft_wrap=True)


def _print_section(console: Console, section: Finding) -> None:
    """Lines are left for the terminal to wrap, so that a command can be copied and a log searched."""
    width = max((len(label) for label, _ in section.rows), default=0)
    lines = [
        plain(section.headline),
        plain(section.quote and f"| {section.quote}", "cyan"),
        *(plain(f"{label:{width}}  {text}" if width else text) for label, text in section.rows),
        *(plain(note, "dim") for note in section.notes),
    ]
    for number, line in enumerate(filter(None, lines)):
        title = f"  {'' if number else section.title:{_TITLE_WIDTH}}"
        console.print(plain("") + plain(title, _STYLES.get(section.title, "bold")) + line, soft_wrap=True)
