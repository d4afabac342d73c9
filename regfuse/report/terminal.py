"""Reports for a terminal. Names and remarks are always plain text, never markup or control codes."""

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from regfuse.runtime.verify.verdict import Verification
from regfuse.search.report import FileReport, Report, figure_names
from regfuse.search.results import Figures, KernelReport
from regfuse.support.wording import counted

_VERDICTS = {
    "equal": ("equal", "green"),
    "different": ("DIFFERENT", "red"),
    "incomplete": ("not fully tested", "yellow"),
    "nondeterministic": ("differs from itself", "yellow"),
    "could_not_run": ("could not run", "yellow"),
}


def plain(text: str, style: str = "") -> Text:
    return Text("".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text), style)


def print_file(console: Console, file: FileReport) -> None:
    for kernel in file.kernels:
        applied = ", ".join(kernel.applied) or "unchanged"
        console.print(
            plain(kernel.name, "bold") + plain(f" ({kernel.arch}): {applied}", "not bold"), soft_wrap=True
        )
        if kernel.before and kernel.after:
            console.print(Padding.indent(_table(kernel, kernel.before, kernel.after), 2))
        for remark in [*kernel.remarks, *_block_remark(kernel)]:
            console.print(plain(f"  - {remark}", "yellow" if "warning:" in remark else ""), soft_wrap=True)
        console.print()
    measured = f" (figures: {file.backend})" if file.backend else ""
    written = " and ".join(filter(None, (file.output, file.tuning)))
    console.print(plain(f"wrote {written}{measured}"), soft_wrap=True)


def print_changes(console: Console, report: Report) -> None:
    """For a folder: a line for each kernel that changed, and the warnings."""
    for file in report.files:
        for kernel in file.kernels:
            subject = f"{file.input}: {kernel.name}"
            if kernel.applied:
                moved = changes(kernel.before, kernel.after) if kernel.before and kernel.after else []
                figures = f" ({'estimated: ' * kernel.estimated}{', '.join(moved)})" if moved else ""
                console.print(plain(f"{subject}: {', '.join(kernel.applied)}{figures}"), soft_wrap=True)
            for remark in (remark for remark in kernel.remarks if "warning:" in remark):
                console.print(plain(f"{subject}: {remark}", "yellow"), soft_wrap=True)


def print_totals(console: Console, report: Report) -> None:
    failed = sum(file.error is not None for file in report.files)
    changed = sum(bool(kernel.applied) for kernel in report.kernels)
    totals = (
        f"wrote {len(report.files) - failed} of {counted(len(report.files), 'file')}; "
        f"{changed} of {counted(len(report.kernels), 'kernel')} changed"
    )
    console.print(plain(f"{totals}; {counted(failed, 'file')} failed" if failed else totals, "bold"))


def changes(before: Figures, after: Figures) -> list[str]:
    values = ((name, getattr(before, name), getattr(after, name)) for name in figure_names(before))
    return [
        f"{name.replace('_', ' ')} {figure_text(name, old)} -> {figure_text(name, new)}"
        for name, old, new in values
        if old != new and new is not None
    ]


def figure_text(name: str, value: float) -> str:
    return f"{value:.0%}" if name == "occupancy" else str(value)


def print_verification(console: Console, verification: Verification) -> None:
    for kernel in verification.kernels:
        verdict, style = _VERDICTS[kernel.verdict]
        launches = f"{kernel.launches} launch{'' if kernel.launches == 1 else 'es'}"
        extent = (
            f"{launches} on the {kernel.device.upper()}, {counted(kernel.bytes_compared, 'byte')} compared"
        )
        console.print(
            plain(f"{kernel.name}: ") + plain(verdict, style) + plain(f" ({extent})"), soft_wrap=True
        )
        for remark in filter(None, [kernel.reason, *kernel.notes]):
            console.print(plain(f"  - {remark}"), soft_wrap=True)


def _table(kernel: KernelReport, before: Figures, after: Figures) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("estimated" if kernel.estimated else "" if before.waves is None else "static")
    table.add_column("before", justify="right")
    table.add_column("after", justify="right")
    for name in figure_names(before):
        old, new = getattr(before, name), getattr(after, name)
        style = "" if old == new else "green" if (new > old) == (name in ("occupancy", "waves")) else "red"
        table.add_row(name.replace("_", " "), figure_text(name, old), Text(figure_text(name, new), style))
    table.add_row("limited by", ", ".join(before.limited_by), ", ".join(after.limited_by))
    if timed := kernel.timed:
        times = (f"{seconds * 1e6:,.1f} us" for seconds in (timed.seconds_before, timed.seconds_after))
        table.add_row("time", *times)
        table.add_row("speed", "", f"{timed.speedup:.2f}x")
    return table


def _block_remark(kernel: KernelReport) -> list[str]:
    if not kernel.block_assumed:
        return []
    return [f"occupancy assumes blocks of {kernel.block_threads} threads; --block gives the real size"]
