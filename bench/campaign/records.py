"""What a campaign has done so far, as JSON and as a table. Records of several runs join into one."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bench.campaign.differential import FAILURES, OPTIMIZE, CaseResult
from bench.campaign.forms import FORMS
from bench.campaign.steps import NAMES
from bench.command import Findings
from regfuse.support.errors import InputError


@dataclass
class Run:
    commit: str
    device: str
    numbers: list[list[int]] = field(default_factory=list)  # the first and last of each stretch

    def __iter__(self) -> Iterator[int]:
        return (number for first, last in self.numbers for number in range(first, last + 1))

    def add(self, number: int) -> None:
        stretches: list[list[int]] = []
        for first, last in sorted([*self.numbers, [number, number]]):
            if stretches and first == stretches[-1][1] + 1:
                stretches[-1][1] = last
            else:
                stretches.append([first, last])
        self.numbers = stretches


@dataclass
class Record:
    runs: list[Run] = field(default_factory=list)
    # Kernels, by form and by pass. Those `compiled` also ran after -O3 or on a driver, or were assembled.
    counts: dict[str, Counter[str]] = field(
        default_factory=lambda: {key: Counter() for key in ("tried", "equal", "changed", "compiled")}
    )
    findings: list[dict[str, str]] = field(default_factory=list)

    def add(self, result: CaseResult) -> None:
        self.runs[-1].add(result.case.number)
        form = result.case.form
        self.counts["tried"].update([form, *result.tried])
        self.counts["equal"].update([form, *result.tried] if result.is_equal else [])
        self.counts["changed"].update([form, *result.changed] if result.changed else [])
        self.counts["compiled"].update([form, *result.tried] if result.is_compiled else [])

    def numbers_on(self, device: str) -> set[int]:
        return {number for run in self.runs if run.device == device for number in run}

    def summary(self) -> Findings:
        names = [name for name in (*FORMS, *NAMES.values(), OPTIMIZE) if self.counts["tried"][name]]
        rows = [[name, *(f"{each[name]:,}" for each in self.counts.values())] for name in names]
        totals = ["all kernels", *(f"{sum(each[form] for form in FORMS):,}" for each in self.counts.values())]
        devices = Counter(run.device for run in self.runs for _ in run)
        others = Counter(each["kind"] for each in self.findings if each["kind"] not in FAILURES)
        failures = [each for each in self.findings if each["kind"] in FAILURES]
        return Findings(
            table=[["", *self.counts], *rows, totals],
            notes=[
                *(f"{count:,} distinct kernels on the {device}" for device, count in devices.items()),
                *(f"{count:,} set apart: {kind}" for kind, count in others.items()),
                f"{len(failures):,} failures",
            ],
            misses=[f"{each['kind']} at {each['commit']}: {each['repeat']}" for each in failures],
            figures=vars(self),
        )


def joined(files: Iterable[Path]) -> Record:
    """A kernel that two records ran on one device is an error, since it would count twice."""
    whole, seen = Record(), set[tuple[str, int]]()
    for file in files:
        try:
            document = json.loads(file.read_bytes())
            runs = [Run(**run) for run in document["runs"]]
            numbers = {(run.device, number) for run in runs for number in run}
            for key, counts in whole.counts.items():
                counts.update(document["counts"][key])
            whole.findings += document["findings"]
        except (OSError, ValueError, LookupError, TypeError) as error:
            cause = f"this is not a campaign's record: {error}"
            raise InputError(cause, "Give the files that --json wrote.", str(file)) from None
        if twice := numbers & seen:
            raise InputError(
                f"kernel {min(twice)[1]} is in an earlier record too", "Leave one out.", str(file)
            )
        whole.runs += runs
        seen |= numbers
    return whole
