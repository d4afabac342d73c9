"""Leaves pieces out of a case for as long as the same thing goes wrong, and saves what is left.

Any whole kernel that the generator makes is free of undefined behaviour, so shrinking can't bring any in.
"""

import time
from collections.abc import Callable
from pathlib import Path

from bench.campaign.cases import MOST_STEPS, Case
from bench.campaign.differential import DRIVER_ON_BOTH, DRIVER_ON_OUTPUT, ROUNDING, CaseResult
from bench.campaign.forms import FORMS
from bench.campaign.kernels.llvm import is_whole
from regfuse.support import writing


def shrink(result: CaseResult, run: Callable[[Case], CaseResult], seconds: float) -> CaseResult:
    deadline, before = time.monotonic() + seconds, None
    while result.case != before:
        before = result.case
        for piece in [*_step_pieces(result), *result.case.generate().pieces]:
            smaller = result.case.less(piece)
            if time.monotonic() > deadline:
                return result
            is_present = piece < MOST_STEPS or piece in result.case.generate().pieces
            if (
                is_present
                and is_whole(smaller.generate().kernel)
                and _goes_wrong_alike(other := run(smaller), result)
            ):
                result = other
    return result


def save(result: CaseResult, folder: Path, notes: list[str]) -> Path:
    """Returns the stem of the files."""
    stem = folder / f"{result.case.number}-{result.case.form}"
    suffix = FORMS[result.case.form].suffix
    files = {"txt": "\n".join([*notes, ""]).encode(), suffix: result.given, f"out.{suffix}": result.output}
    folder.mkdir(parents=True, exist_ok=True)
    for ending, contents in files.items():
        if contents:
            writing.write_file(Path(f"{stem}.{ending}"), contents)
    return stem


def _step_pieces(result: CaseResult) -> list[int]:
    return list(filter(result.case.has, range(MOST_STEPS)))[: len(result.rewrite)]


def _goes_wrong_alike(smaller: CaseResult, larger: CaseResult) -> bool:
    """A driver's fault looks like a changed rounding, until the floats are gone."""
    new, old = smaller.finding, larger.finding
    if not new or not old:
        return False
    is_unmasked = old.kind == ROUNDING and new.kind in (DRIVER_ON_BOTH, DRIVER_ON_OUTPUT)
    return is_unmasked or (new.kind, new.place) == (old.kind, old.place)
