"""The programs that the build runs. One that is missing or fails becomes a single error that names it."""

import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from regfuse.support.errors import CannotRunError

_LINES_OF_FAILURE_SHOWN = 20


@dataclass(frozen=True)
class Tool:
    """A program on the PATH, or a module that this Python runs with `-m`."""

    name: str
    how_to_install: str
    is_module: bool = False

    def is_installed(self) -> bool:
        find = importlib.util.find_spec if self.is_module else shutil.which
        return find(self.name) is not None

    def run(
        self,
        *arguments: str | Path,
        stdin: bytes = b"",
        cwd: Path | None = None,
        environment: Mapping[str, str] | None = None,
        remedy: str = "",
    ) -> bytes:
        """The tool's standard output. `environment` adds to ours; `remedy` is shown if the tool fails."""
        program = [sys.executable, "-m", self.name] if self.is_module else [self.name]
        variables = {**os.environ, **(environment or {})}
        done = subprocess.run(
            [*program, *arguments], input=stdin, capture_output=True, cwd=cwd, env=variables, check=False
        )
        if done.returncode:
            printed = done.stderr.decode(errors="replace").splitlines()[-_LINES_OF_FAILURE_SHOWN:]
            quoted = "".join(f"\n  {line}" for line in printed)
            raise CannotRunError(
                f"{self.name} exited with status {done.returncode}", f"{remedy} It said:{quoted}".lstrip()
            )
        return done.stdout


HOST_COMPILER = Tool("g++", "run `apt-get install g++`")  # nvcc's preprocessor
APT_GET = Tool("apt-get", "build on Debian 12, or name only the other sources")
DPKG_DEB = Tool("dpkg-deb", "build on Debian 12, or name only the other sources")
PIP = Tool("pip", f"run `{sys.executable} -m ensurepip`", is_module=True)


def require(tools: Iterable[Tool]) -> None:
    """Report every missing tool at once, before any long work."""
    missing = [tool for tool in dict.fromkeys(tools) if not tool.is_installed()]
    if missing:
        lines = "".join(f"\n  {tool.name}: {tool.how_to_install}" for tool in missing)
        raise CannotRunError(f"the corpus needs tools that are not installed:{lines}")
