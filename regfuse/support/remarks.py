"""Remarks: the sentences of a report, each with a level that says who needs to read it."""

from enum import Enum, auto
from typing import Self


class Level(Enum):
    # These are always printed.
    WARNING = auto()
    REQUIREMENT = auto()  # what the output now requires of its launches or its inputs
    RESULT = auto()  # the main rewrites and their cost
    CONDITION = auto()  # what the figures of a whole module assume, such as the architecture
    # These are printed in full only with --verbose.
    NOTE = auto()
    DETAIL = auto()


class Remark(str):
    """A string, since that is what the API and the JSON hand out. `brief` stands for it without --verbose."""

    level: Level
    brief: str

    def __new__(cls, text: str, level: Level = Level.NOTE, brief: str | None = None) -> Self:
        remark = super().__new__(cls, text)
        remark.level, remark.brief = level, brief or str(text)
        return remark

    def prefixed(self, prefix: str) -> "Remark":
        return Remark(prefix + self, self.level, prefix + self.brief)


def as_remark(text: str, default: Level = Level.NOTE) -> Remark:
    """Gives a plain string the default level. A remark keeps its own."""
    return text if isinstance(text, Remark) else Remark(text, default)


def warning(text: str) -> Remark:
    return Remark(f"warning: {text}", Level.WARNING)


def requirement(text: str) -> Remark:
    return Remark(text, Level.REQUIREMENT)
