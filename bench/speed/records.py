"""What was measured for one kernel, as plain data, and its reading from JSON.

A record names the GPU, tools and source that made it, so none can pass for another version's.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from regfuse import reading
from regfuse.errors import InputError
from regfuse.targets.backend import Resources

PLAIN, FLAGS, NVCC, NVCC_FLAGS, OPTIMIZE, TUNE = "plain", "flags", "nvcc", "nvcc + flags", "optimize", "tune"
WITHOUT = "without "  # and a family of passes: the fastest of tune's trials that doesn't use it


@dataclass(frozen=True, kw_only=True)
class Setup:
    gpu: str
    tools: str
    source: str  # a digest of regfuse's code and the benchmark's


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A build in a race. Its speed is relative to the plain build's, and 0 if it was disqualified."""

    how: str
    used: Resources
    speed: float
    failure: str | None = None
    same_output: bool = True  # as the plain build; only nvcc's may differ and still count
    samples: tuple[float, ...] = ()  # seconds in each lap of the final race


@dataclass(frozen=True, kw_only=True)
class Record:
    kernel: str
    setup: Setup
    inputs: str  # a digest of the kernel's files
    problems: list[str] = field(default_factory=list)
    final: dict[str, Entry] = field(default_factory=dict)  # by variant; empty if it never came to that
    trials: dict[str, list[Entry]] = field(default_factory=dict)  # what each variant was picked from
    remarks: dict[str, list[str]] = field(default_factory=dict)
    arch: str = ""
    block: tuple[int, ...] = ()
    shared_bytes: int = 0
    tune_seconds: float = 0.0  # by the clock, so with any waiting for other kernels
    gpu_seconds: float = 0.0  # for which it had the GPU, over all its races
    at_once: int = 1
    cores: int = 0

    def speed(self, variant: str, over: str = PLAIN) -> float | None:
        entry, reference = self.final.get(variant), self.final.get(over)
        return (
            entry.speed / reference.speed if entry and reference and entry.speed and reference.speed else None
        )


def read_records(file: Path) -> list[Record]:
    """From one kernel's saved result, or from all that `--json` wrote."""
    try:
        document = json.loads(reading.read_file(file))
        return [_record(each) for each in document.get("kernels", [document])]
    except (ValueError, KeyError, TypeError, AttributeError):
        remedy = "Name a file that `python -m bench.speed --json` wrote."
        raise InputError("this doesn't hold the benchmark's results", remedy, str(file)) from None


def _record(saved: Mapping[str, Any]) -> Record:
    parts: dict[str, Any] = {
        "setup": Setup(**saved["setup"]),
        "final": {variant: _entry(entry) for variant, entry in saved["final"].items()},
        "trials": {variant: list(map(_entry, entries)) for variant, entries in saved["trials"].items()},
        "block": tuple(saved["block"]),
    }
    return Record(**{**saved, **parts})


def _entry(saved: Mapping[str, Any]) -> Entry:
    parts: dict[str, Any] = {"used": Resources(**saved["used"]), "samples": tuple(saved["samples"])}
    return Entry(**{**saved, **parts})
