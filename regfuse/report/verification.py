"""Prints the verdicts of `verify`."""

from collections import Counter

from rich.console import Console

from regfuse.formats.kernel_names import printed_names
from regfuse.report.figures import MOST_IN_FULL, MOST_RANKED
from regfuse.report.terminal import plain, print_line
from regfuse.runtime.verify.verdict import KernelVerification, Verification
from regfuse.support.wording import counted

# Worst first, each with its words and its colour.
_VERDICTS = {
    "different": ("DIFFERENT", "red"),
    "nondeterministic": ("differs from itself", "yellow"),
    "could_not_run": ("could not run", "yellow"),
    "incomplete": ("not fully tested", "yellow"),
    "equal": ("equal", "green"),
}


def print_verification(console: Console, verification: Verification, verbose: bool = False) -> None:
    """A line for each kernel. Of many kernels, only the worst are printed, and then the totals."""
    shown = kernels = list(verification.kernels)
    has_many = len(kernels) > MOST_IN_FULL
    if has_many and not verbose:
        doubtful = (kernel for kernel in kernels if kernel.verdict != "equal" or kernel.notes)
        shown = sorted(doubtful, key=lambda kernel: list(_VERDICTS).index(kernel.verdict))[:MOST_RANKED]
    names = printed_names([kernel.name for kernel in kernels])
    for kernel in shown:
        _print_kernel(console, kernel, names[kernel.name])
    if len(shown) < len(kernels):
        print_line(console, "note: -v shows every kernel")
    if has_many:
        counts = Counter[str](kernel.verdict for kernel in kernels)
        totals = (
            f"{counts[verdict]} {words}" for verdict, (words, _) in _VERDICTS.items() if counts[verdict]
        )
        print_line(console, f"{len(kernels)} kernels: {', '.join(totals)}", "bold")


def _print_kernel(console: Console, kernel: KernelVerification, name: str) -> None:
    launches = f"{kernel.launches} launch{'' if kernel.launches == 1 else 'es'}"
    extent = f"{launches} on the {kernel.device.upper()}, {counted(kernel.bytes_compared, 'byte')} compared"
    console.print(
        plain(f"{name}: ") + plain(*_VERDICTS[kernel.verdict]) + plain(f" ({extent})"), soft_wrap=True
    )
    for remark in filter(None, [kernel.reason, *kernel.notes]):
        print_line(console, f"  - {remark}")
