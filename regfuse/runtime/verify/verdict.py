"""What `verify` found, as plain data that is cheap to import and ready for JSON.

Only "equal" passes: a kernel that could not be run, or could not be judged, never does.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from regfuse.support.wording import listed

Verdict = Literal["equal", "different", "incomplete", "nondeterministic", "could_not_run"]
DeviceName = Literal["cpu", "gpu"]


@dataclass(frozen=True, kw_only=True)
class Difference:
    """The first element at which two runs disagree. Launches, arguments and elements count from 0."""

    launch: int
    argument: int | None  # exactly one of `argument` and `variable` is set
    pointer_at: int | None = None  # where the argument is a struct: the byte at which it points to the buffer
    variable: str | None
    element: int
    element_type: str
    old: str  # text, because JSON has neither NaN nor 64-bit integers
    new: str
    differing_bytes: int  # in all of this launch's buffers and variables

    def __str__(self) -> str:
        place = f"argument {self.argument}" if self.variable is None else f"variable {self.variable}"
        place += "" if self.pointer_at is None else f"'s pointer at byte {self.pointer_at}"
        extent = "1 byte differs" if self.differing_bytes == 1 else f"{self.differing_bytes:,} bytes differ"
        return (
            f"launch {self.launch}, {place}, element {self.element} ({self.element_type}): "
            f"{self.old} became {self.new}; {extent}"
        )


@dataclass(frozen=True, kw_only=True)
class Unchecked:
    """An instruction that differs, or that depends on one that does, and that no launch has tested."""

    module: str  # "OLD" or "NEW"
    line: int
    text: str
    never: str  # one of `_GAPS`


_GAPS = {
    "ran": "never ran",
    "used": "never affected an output",
    "hidden": "computed other values than in OLD, though no output showed it",
    "both_ways": "went only one way",
    "contents": "names a variable whose initial contents changed",
    "barrier": "is a fence or a barrier that NEW lacks, and a run need not show a race",
    "large_grid": "may act only on a larger grid than any that was tried",
    "tie": "never compared equal values",
}


def describe_unchecked(unchecked: Sequence[Unchecked], modules: Mapping[str, str]) -> str:
    """One sentence that names the untested lines.

    `modules` says whose lines they are, where that is not the file's as it was given.
    """
    parts = []
    for (never, words), module in itertools.product(_GAPS.items(), ("OLD", "NEW")):
        if found := [each for each in unchecked if (each.never, each.module) == (never, module)]:
            lines = sorted({each.line for each in found})
            runs = [[*run] for _, run in itertools.groupby(enumerate(lines), lambda at: at[1] - at[0])]
            spans = ["-".join(dict.fromkeys(str(line) for _, line in (run[0], run[-1]))) for run in runs]
            place = f"line{'s' * (len(lines) > 1)} {listed(spans, most=8)} of {modules.get(module, module)}"
            parts.append(f"{place} {words} (`{found[0].text[:80]}`{', ...' * (len(found) > 1)})")
    return f"code that differs was not tested: {'; '.join(parts)}"


@dataclass(frozen=True, kw_only=True)
class KernelVerification:
    """The verdict on one kernel, and what it rests on."""

    name: str
    verdict: Verdict
    device: DeviceName
    derived: bool  # the launches came from the signature, not from a launch file
    launches: int = 0  # those that the original completed
    bytes_compared: int = 0
    reason: str | None = None  # one sentence, for every verdict but "equal"
    difference: Difference | None = None  # between OLD and NEW, when that is the reason
    unchecked: tuple[Unchecked, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verification:
    """The result of `verify`: a verdict for each kernel."""

    kernels: tuple[KernelVerification, ...]

    @property
    def exit_status(self) -> int:
        """1 if any kernel differs, 0 if all are equal, and otherwise 3."""
        verdicts = {kernel.verdict for kernel in self.kernels}
        if "different" in verdicts:
            return 1
        return 0 if verdicts == {"equal"} else 3

    def to_json(self) -> dict[str, Any]:
        kernels = [
            asdict(kernel) | {"notes": [*kernel.notes], "unchecked": [*map(asdict, kernel.unchecked)]}
            for kernel in self.kernels
        ]
        return {"schema": 1, "kernels": kernels}
