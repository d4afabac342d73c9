"""Pipes in place of files. `-` stands for standard input, or with `-o` for standard output."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import typer

import regfuse
from regfuse.cli.terminal import Terminal
from regfuse.support.errors import InputError
from regfuse.support.reading import STANDARD_INPUT

DASH = Path("-")
_PIPE_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))  # where a shell's <(...) leads


def is_pipe(path: Path) -> bool:
    return path == DASH or (path.parent in _PIPE_FOLDERS and not path.is_dir())


def resolved(path: Path) -> Path:
    """The path as the library reads it, and as messages spell it."""
    return STANDARD_INPUT if path == DASH else path


def check_standard_input(paths: Sequence[Path | None]) -> None:
    if paths.count(DASH) > 1:
        raise InputError("standard input can stand for only one file", "Name a file for the other.")


def output_argument(terminal: Terminal, source: Path, output: str | None) -> str | Literal[True] | None:
    """`-o` as the library takes it. None is for standard output, which the report then has to leave."""
    if output == "-" or (output is None and is_pipe(source)):
        terminal.free_standard_output()
        return None
    return True if output is None else output


def deliver(result: "regfuse.Result", source: Path) -> "regfuse.FileReport":
    """Print the module if it went to no file, and return its report with the pipes' names filled in."""
    (file,) = result.report.files
    if not file.output:
        typer.echo(result.to_bytes(as_text=sys.stdout.isatty()), nl=False)
    return replace(file, input=str(resolved(source)), output=file.output or "<stdout>")
