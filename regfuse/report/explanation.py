"""Prints what `explain` found."""

from pathlib import Path

from rich.console import Console

from regfuse.explanation.model import Explanation
from regfuse.formats.kernel_names import source_names
from regfuse.report.figures import MOST_IN_FULL, MOST_RANKED, RankedKernel, print_ranking, worst_first
from regfuse.report.findings import Finding, findings, summary
from regfuse.report.remarks import RemarkPrinter, symbols_in
from regfuse.report.terminal import plain, print_heading, print_line

_TITLE_WIDTH = 12
_MOST_AFTER_RANKING = 3
_STYLES = {"try": "bold green"}


def print_explanation(
    console: Console, explanation: Explanation, page: Path | None = None, verbose: bool = False
) -> None:
    """Of many kernels, a ranking and then the worst few in full. `verbose` prints everything."""
    kernels = shown = explanation.kernels
    said = [(kernel.name, kernel.remarks) for kernel in kernels]
    demangled = {kernel.name: kernel.source_name for kernel in kernels}
    demangled |= source_names(symbols_in(said).difference(demangled))
    remarks = RemarkPrinter(console, said, demangled, verbose)
    if len(kernels) > MOST_IN_FULL and not verbose:
        ranked = sorted(kernels, key=lambda kernel: worst_first(kernel.figures))[:MOST_RANKED]
        print_heading(console, f"{len(kernels)} kernels", f", the worst {len(ranked)} first:")
        print_ranking(console, (RankedKernel(remarks.names[k.name], k.figures, None) for k in ranked))
        console.print()
        shown = tuple(ranked[:_MOST_AFTER_RANKING])
    for kernel in shown:
        print_heading(console, remarks.names[kernel.name], f" ({kernel.arch}): {summary(kernel)}")
        for finding in findings(kernel, explanation._sources, with_rejected=verbose):
            _print_finding(console, finding)
        remarks.print_own(kernel.remarks)
        console.print()
    remarks.print_shared()
    if len(shown) < len(kernels):
        print_line(console, "note: -v explains every kernel, and --kernel any one")
    elif remarks.has_left_out or (not verbose and any(kernel.rejected for kernel in kernels)):
        print_line(console, "note: -v shows every remark, and what else was tried")
    if explanation.backend:
        print_line(console, f"figures: {explanation.backend}")
    if page:
        print_written(console, page)


def print_written(console: Console, page: Path) -> None:
    print_line(console, f"wrote {page}")


def _print_finding(console: Console, finding: Finding) -> None:
    width = max((len(label) for label, _ in finding.rows), default=0)
    lines = [
        plain(finding.headline),
        plain(finding.quote and f"| {finding.quote}", "cyan"),
        *(plain(f"{label:{width}}  {text}" if width else text) for label, text in finding.rows),
        *(plain(note, "dim") for note in finding.notes),
    ]
    for number, line in enumerate(filter(None, lines)):
        title = f"  {'' if number else finding.title:{_TITLE_WIDTH}}"
        console.print(plain("") + plain(title, _STYLES.get(finding.title, "bold")) + line, soft_wrap=True)
