"""A copy of the tree, which has at most one bug in it at a time. The tree itself is only read."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from bench.planted.catalogue import Bug
from regfuse.support.errors import CannotRunError

_NOT_COPIED = shutil.ignore_patterns(".git", ".venv", ".*_cache", ".hypothesis", "__pycache__")
_MOST_SECONDS = 3600


@dataclass(frozen=True)
class Failure:
    test: str
    message: str


class Scratch:
    def __init__(self, tree: Path, folder: Path) -> None:
        self.root = Path(shutil.copytree(tree, folder / "tree", symlinks=True, ignore=_NOT_COPIED))
        self._passing: set[str] = set()

    @contextmanager
    def planted(self, bug: Bug) -> Iterator[None]:
        file = self.root / bug.path
        sound = file.read_text()
        _rewrite(file, bug.edited(self.root))
        try:
            yield
        finally:
            _rewrite(file, sound)

    def catch(self, bug: Bug, tests: Sequence[str]) -> Failure | None:
        """The first test in these files that fails with the bug. All of them must pass without it."""
        if failure := self._first_failure([file for file in tests if file not in self._passing]):
            raise CannotRunError(f"it fails with no bug planted: {failure.message}", "Fix it.", failure.test)
        self._passing.update(tests)
        with self.planted(bug):
            return self._first_failure(tests)

    def run(self, module: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        # The copy comes before any installed regfuse. With enough columns, pytest doesn't cut its summary.
        environment = os.environ | {"PYTHONPATH": str(self.root), "COLUMNS": "400"}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        environment.pop("PYTEST_ADDOPTS", None)
        try:
            return subprocess.run(
                [sys.executable, "-m", module, *arguments],
                cwd=self.root,
                env=environment,
                capture_output=True,
                text=True,
                timeout=_MOST_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise CannotRunError(f"{module} did not end within {_MOST_SECONDS} seconds") from None

    def _first_failure(self, tests: Sequence[str]) -> Failure | None:
        if not tests:
            return None
        ran = self.run("pytest", "-xq", "--tb=no", "-rfE", "--color=no", "-pno:cacheprovider", *tests)
        if ran.returncode == pytest.ExitCode.OK:
            return None
        # An edit that keeps a file of tests from being imported is a broken edit, and no bug was caught.
        if found := re.search(r"(?m)^(?:FAILED|ERROR) (\S+::\w+(?:\[.*?\])?)(?: - (.*))?$", ran.stdout):
            return Failure(found[1], found[2] or "")
        raise CannotRunError(f"pytest could not run the tests: {(ran.stdout + ran.stderr).strip()[-500:]}")


def _rewrite(file: Path, text: str) -> None:
    """Python would trust its cached bytecode after an edit of the same length in the same second."""
    file.write_text(text)
    for compiled in file.parent.glob(f"__pycache__/{file.stem}.*.pyc"):
        compiled.unlink()
