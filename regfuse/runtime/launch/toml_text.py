"""Parses TOML within the limits, and finds the line of a key or an item, which `tomllib` doesn't say."""

import re
import tomllib
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from regfuse.support import limits
from regfuse.support.errors import InputError
from regfuse.support.reading import stray_character

# A comment or a string. One that is never closed runs to the end, so that no text is searched twice.
_PROSE = re.compile(
    r"""
    \#.* | "{3}(?s:[^"\\]|\\.|"(?!""))*+"{0,5} | '{3}(?:[^']|'(?!''))*+'{0,5}
    | "(?:[^"\\\n]|\\.)*+"? | '[^'\n]*'?
    """,
    re.VERBOSE,
)
_TOKEN = re.compile(rf"{_PROSE.pattern} | [-+.:\w]+ | \S", re.VERBOSE)
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+[-\w]++[ \t]*+){{{limits.SETTINGS_NESTING}}}")
_LONG_NUMBER = re.compile(r"\b\d\w{400}")  # Python refuses to print one some ten times as long


def parse_toml(text: str) -> dict[str, Any]:
    code = limits.check_nesting(text, _PROSE, limits.SETTINGS_NESTING)
    if found := _LONG_KEY.search(code):
        raise limits.too_deep("keys are", limits.SETTINGS_NESTING, code.count("\n", 0, found.start()) + 1)
    if found := _LONG_NUMBER.search(code):
        raise InputError("a number is too long", "Correct it.", line=code.count("\n", 0, found.start()) + 1)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        said, _, place = str(error).rpartition(" (at ")
        lines = code.rstrip("\n").split("\n")
        line = int(found[1]) if (found := re.match(r"line (\d+)", place)) else len(lines)
        remedy = _remedy(lines[min(line, len(lines)) - 1], said)
        raise InputError(f"this is not valid TOML: {said or error}", remedy, line=line) from None


def _remedy(code: str, said: str) -> str:
    if re.search(r"\bnull\b", code):
        return 'Write "null" in quotes.'
    if code.startswith("```"):
        return "Remove the Markdown fence."
    if "\\" in said or "hex value" in said:
        return "Write a path with forward slashes, or in single quotes."
    return stray_character(code) or "Correct that line."


def line_of(text: str, key: str, index: int | None = None) -> int | None:
    """The line of a top-level key in valid TOML, or of an item in its array."""
    tokens = list(_tokens(text))
    places = []
    for at, (token, depth, line) in enumerate(tokens):
        before = tokens[at - 1] if at else ("", 0, 0)
        if token.strip("\"'") != key:
            continue
        if before[0] == "[" and _opens_header(tokens, at - depth):
            places.append(line)
        elif depth == 0 and before[2] < line and not places:
            if index is None:
                return line
            places = list(_item_lines(tokens[at + 2 :]))
            break
    return places[index or 0] if (index or 0) < len(places) else None


def _opens_header(tokens: list[tuple[str, int, int]], at: int) -> bool:
    return tokens[at][:2] == ("[", 0) and (at == 0 or tokens[at - 1][0] != "=")


def _item_lines(array: list[tuple[str, int, int]]) -> Iterator[int]:
    for (token, depth, _), (_, _, next_line) in pairwise(array):
        if (token, depth) == ("]", 0):
            return
        if (token, depth) in (("[", 0), (",", 1)):
            yield next_line


def _tokens(text: str) -> Iterator[tuple[str, int, int]]:
    """Each token but comments, with the number of brackets around it and its line."""
    depth, line, position = 0, 1, 0
    for found in _TOKEN.finditer(text):
        token = found[0]
        line += text.count("\n", position, found.start())
        position = found.start()
        depth -= token in ("]", "}")
        if not token.startswith("#"):
            yield token, depth, line
        depth += token in ("[", "{")
