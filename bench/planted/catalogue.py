"""The bugs, as `bugs/*.toml` lists them. Each file names the likeliest folders of tests for its bugs."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from regfuse.support.errors import InputError

ROOT = Path(__file__).parents[2]
# The checker is judged apart, and the test that each edit still applies would catch every bug.
_NOT_COUNTED = ("tests/proof", "tests/bench/test_planted.py")


@dataclass(frozen=True, kw_only=True)
class Bug:
    name: str
    what: str
    file: str  # in regfuse/
    old: str  # occurs there exactly once
    new: str
    first: str  # the likeliest file of tests
    folders: Sequence[str]  # the next likeliest
    # A bug that touches packing has code that triggers it, to go in the middle of `frame.ll`.
    kernel: str | None = None
    passes: Sequence[str] = ("pack",)
    shows_in_a_run: bool = True  # not so where the harm is poison, or needs input that the original can't run

    @property
    def path(self) -> str:
        return f"regfuse/{self.file}"

    def trigger(self) -> str:
        assert self.kernel
        return Path(__file__).with_name("frame.ll").read_text().replace("  ; the bug's code\n", self.kernel)

    def edited(self, root: Path) -> str:
        """The text of its file in this tree, with the bug in it."""
        text = (root / self.path).read_text() if (root / self.path).is_file() else ""
        if (count := text.count(self.old)) != 1:
            cause = f"{self.name} no longer applies: {self.old!r} occurs {count} times"
            raise InputError(cause, "Correct its entry in bench/planted/bugs.", self.path)
        return text.replace(self.old, self.new)

    def stages(self, root: Path) -> list[list[str]]:
        """Every file of tests that counts: the likeliest, those in the likely folders, and all the rest."""
        stages: list[list[str]] = []
        for places in [self.first], self.folders, ["tests"]:
            taken = {file for stage in stages for file in stage}
            stages.append([file for place in places for file in _tests_in(root, place) if file not in taken])
        return stages


def all_bugs() -> list[Bug]:
    bugs = []
    for listing in sorted(Path(__file__).with_name("bugs").glob("*.toml")):
        entries = tomllib.loads(listing.read_text())
        folders = entries.pop("folders")
        bugs += [Bug(name=f"{listing.stem}/{key}", folders=folders, **entries[key]) for key in entries]
    return bugs


def _tests_in(root: Path, place: str) -> list[str]:
    files = [root / place] if (root / place).is_file() else sorted((root / place).rglob("test_*.py"))
    if not files:
        raise InputError("there are no tests here", "Correct the entry in bench/planted/bugs.", place)
    names = (file.relative_to(root).as_posix() for file in files)
    return [name for name in names if not name.startswith(_NOT_COUNTED)]
