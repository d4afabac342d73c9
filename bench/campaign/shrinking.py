"""Leaves pieces out of a case for as long as the same thing goes wrong, and saves what is left.

Any whole kernel that the generator makes is free of undefined behaviour, so shrinking can't bring any in.
"""

import time
from collections.abc import Callable
from pathlib import Path

from bench.campaign.cases import MOST_STEPS, Case
from bench.campaign.forms import FORMS
from bench.campaign.kernels.llvm import is_whole
from bench.campaign.trial import Trial
from regfuse import storage


def shrink(trial: Trial, run: Callable[[Case], Trial], seconds: float) -> Trial:
    deadline, wanted, before = time.monotonic() + seconds, _symptom(trial), None
    while trial.case != before:
        before = trial.case
        for piece in [*_step_pieces(trial), *trial.case.generate().pieces]:
            smaller = trial.case.less(piece)
            if time.monotonic() > deadline:
                return trial
            is_present = piece < MOST_STEPS or piece in trial.case.generate().pieces
            if (
                is_present
                and is_whole(smaller.generate().kernel)
                and _symptom(other := run(smaller)) == wanted
            ):
                trial = other
    return trial


def save(trial: Trial, folder: Path, notes: list[str]) -> Path:
    """Returns the stem of the files."""
    stem = folder / f"{trial.case.number}-{trial.case.form}"
    suffix = "spv" if FORMS[trial.case.form].is_shader else "ll"
    files = {"txt": "\n".join([*notes, ""]).encode(), suffix: trial.given, f"out.{suffix}": trial.output}
    folder.mkdir(parents=True, exist_ok=True)
    for ending, contents in files.items():
        if contents:
            storage.write_file(Path(f"{stem}.{ending}"), contents)
    return stem


def _step_pieces(trial: Trial) -> list[int]:
    return list(filter(trial.case.has, range(MOST_STEPS)))[: len(trial.rewrite)]


def _symptom(trial: Trial) -> tuple[str, str] | None:
    return (trial.finding.kind, trial.finding.place) if trial.finding else None
