"""The options that have a syntax of their own, as the values that the library takes."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from regfuse.support.errors import InputError
from regfuse.targets.nvidia.nvcc.source import CudaSource

if TYPE_CHECKING:
    from regfuse.cli.streams import Given

Setting = TypeVar("Setting")
_NUMBER = r"\s*(-?(?:0[xX][0-9a-fA-F]{1,32}|[0-9]{1,40}))\s*"


def block(text: str | None) -> list[int] | None:
    if text is not None and not re.fullmatch(r"[0-9]{1,9}([,x] ?[0-9]{1,9})*", text):
        raise InputError(f"--block {text} is malformed", "Write it as 256, or as 32,8.")
    return None if text is None else [int(size) for size in re.split("[,x]", text)]


def loops(texts: list[str]) -> dict[str, str]:
    return _settings("--loop", texts, r"(.+)=(.+)", "kernel.cu:9=rolled", lambda found: found[2])


def packs(texts: list[str]) -> dict[str, tuple[int, str]]:
    pattern = r"(.+):([0-9]{1,9}):(.+)"
    return _settings("--pack", texts, pattern, "i:2:counters", lambda found: (int(found[2]), found[3]))


def assumptions(texts: list[str]) -> dict[str, tuple[int, int]]:
    pattern = rf"(.+)={_NUMBER}\.\.{_NUMBER}"
    return _settings(
        "--assume", texts, pattern, "n=0..255", lambda found: (_number(found[2]), _number(found[3]))
    )


def constants(texts: list[str]) -> dict[int | str, int | float]:
    pattern = rf"(.+)=(?:{_NUMBER}|(true|false)|(-?[0-9]{{1,40}}\.?[0-9]{{0,40}}(?:[eE][-+]?[0-9]{{1,3}})?))"

    def value(found: re.Match[str]) -> int | float:
        return _number(found[2]) if found[2] else found[3] == "true" if found[3] else float(found[4])

    return dict(_settings("--spec", texts, pattern, "0=64", value).items())


def sources(
    paths: list[Path], includes: list[str] | None, defines: list[str] | None, flags: list[str] | None
) -> list["Given"]:
    """The paths and what pipes hold, with nvcc's options on those that may lead to CUDA source."""
    from regfuse.cli.streams import read_streams

    given = read_streams(paths)
    if not (includes or defines or flags):
        return given
    given = [
        CudaSource(s) if isinstance(s, Path) and (s.suffix.lower() == ".cu" or s.is_dir()) else s
        for s in given
    ]
    if not any(isinstance(source, CudaSource) for source in given):
        given = [CudaSource(s) if isinstance(s, Path) and s.suffix.lower() == ".ptx" else s for s in given]
    if not any(isinstance(source, CudaSource) for source in given):
        raise InputError("an option for nvcc was given, but no .cu file", "Leave out the option.")
    parts = (text.partition("=") for text in defines or [])
    define = {name: value if equals else "1" for name, equals, value in parts}
    return [
        replace(s, include=includes or (), define=define, flags=flags or ())
        if isinstance(s, CudaSource)
        else s
        for s in given
    ]


def _number(text: str) -> int:
    return int(text, 16 if "x" in text.lower() else 10)


def _settings(
    option: str, texts: list[str], pattern: str, example: str, read: Callable[[re.Match[str]], Setting]
) -> dict[str, Setting]:
    settings: dict[str, Setting] = {}
    for text in texts:
        if not (found := re.fullmatch(pattern, text)):
            raise InputError(f"{option} {text} is malformed", f"Write it as {option} {example}.")
        if settings.setdefault(found[1], read(found)) != read(found):
            raise InputError(
                f"{option} {text} contradicts an earlier {option} for {found[1]}", "Keep one of them."
            )
    return settings
