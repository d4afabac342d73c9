"""Chooses the remarks that a report prints, and prints them with their C++ symbols demangled."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from rich.console import Console

from regfuse.formats.kernel_names import printed_names
from regfuse.report.terminal import print_line
from regfuse.support.remarks import Level, Remark, as_remark
from regfuse.support.wording import listed

_MOST_LINES = 3  # notes fill a kernel's remarks up to this many
_SYMBOL = re.compile(r"\b(?:_Z|_R|__nv_static_)\w+")

KernelRemarks = tuple[str, Sequence[str]]  # a kernel's symbol, and its remarks


def symbols_in(kernels: Iterable[KernelRemarks]) -> frozenset[str]:
    """Those of the kernels, and of the functions that their remarks mention."""
    return frozenset(
        symbol for kernel, remarks in kernels for symbol in (kernel, *_SYMBOL.findall(" ".join(remarks)))
    )


class RemarkPrinter:
    """Prints the remarks on the kernels of one file. Conditions that they all share are printed once."""

    def __init__(
        self, console: Console, kernels: Sequence[KernelRemarks], demangled: Mapping[str, str], verbose: bool
    ) -> None:
        self._console, self._verbose = console, verbose
        self._kernels = [(symbol, [*map(as_remark, remarks)]) for symbol, remarks in kernels]
        self.names = printed_names(symbols_in(kernels), demangled)
        first = self._kernels[0][1] if kernels else []
        self._shared = [
            remark
            for remark in first
            if remark.level is Level.CONDITION and all(remark in remarks for _, remarks in self._kernels)
        ]
        self.has_left_out = False

    def print_own(self, remarks: Iterable[str]) -> None:
        """One kernel's: all that must be read, and notes as far as there is room."""
        own = [as_remark(remark) for remark in remarks if remark not in self._shared]
        room = _MOST_LINES - sum(remark.level not in (Level.NOTE, Level.DETAIL) for remark in own)
        for remark in own:
            room -= remark.level is Level.NOTE
            if self._verbose or not (
                remark.level is Level.DETAIL or (remark.level is Level.NOTE and room < 0)
            ):
                self._print("  - ", remark)
            else:
                self.has_left_out = True

    def print_grouped(self, levels: Iterable[Level], prefix: str = "") -> None:
        """For a summary: each remark of these levels once, after the kernels that it is about."""
        for level in levels:
            subjects = defaultdict[Remark, list[str]](list)
            for symbol, remarks in self._kernels:
                for remark in remarks:
                    if remark.level is level and remark not in self._shared:
                        subjects[remark].append(self.names[symbol])
            for remark, names in subjects.items():
                self._print(f"{prefix}{listed(names, most=2)}: ", remark)

    def print_shared(self) -> None:
        for remark in self._shared:
            self._print("note: ", remark)

    def _print(self, prefix: str, remark: Remark) -> None:
        text = remark if self._verbose else remark.brief
        self.has_left_out |= text != remark
        text = _SYMBOL.sub(lambda symbol: self.names.get(symbol[0], symbol[0]), text)
        print_line(self._console, prefix + text, "yellow" if remark.level is Level.WARNING else "")
