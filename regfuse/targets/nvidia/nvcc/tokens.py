"""Preprocessed C++ as tokens, with their lines and their brackets paired. It knows no types."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

Edit = tuple[int, int, str]  # a span of the preprocessed source, and what takes its place

_MARKER = re.compile(r'^#(?:line)? (\d+) "((?:[^"\\\n]|\\.)*)"((?: \d)*)\n', re.MULTILINE)
_TOKEN = re.compile(
    r"""\n | \#[^\n]*
      | (?:u8|[uUL])?R"(?P<delimiter>[^(\s]*)\((?s:.*?)\)(?P=delimiter)"
      | "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)*'
      | \.?\d(?:[eEpP][-+]|'?\w|\.)* | [\w$]+
      | \.\.\. | :: | -> | \+\+ | -- | && | \|\| | (?:<<|>>|[-+*/%&|^=!<>])= | << | \S""",
    re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    text: str  # a pragma is one token
    start: int
    file: str
    line: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def own_files(preprocessed: str) -> set[str]:
    """The user's own files: all but the system's headers and the toolkit's."""
    markers = list(_MARKER.finditer(preprocessed))
    files = set(map(_file, markers)) - {_file(marker) for marker in markers if marker[3].startswith(" 1 3")}
    toolkit = tuple(file.removesuffix("cuda_runtime.h") for file in files if file.endswith("/cuda_runtime.h"))
    return {file for file in files if not file.startswith(toolkit)}


class Tokens:
    """The tokens of some of the files. Past either end there are empty ones, so no caller checks a bound."""

    def __init__(self, preprocessed: str, is_wanted: Callable[[str], bool]) -> None:
        self.all = list(_scan(preprocessed, is_wanted))
        self.partner: dict[int, int] = {}  # of each bracket
        self.parent: list[int | None] = []  # the opening bracket around each token
        opened: list[int] = []
        for index, token in enumerate(self.all):
            if opened and token.text == _CLOSERS[self[opened[-1]]]:
                self.partner[index] = opening = opened.pop()
                self.partner[opening] = index
            self.parent.append(opened[-1] if opened else None)
            if token.text in _CLOSERS:
                opened.append(index)

    def __getitem__(self, index: int) -> str:
        return self.all[index].text if 0 <= index < len(self.all) else ""

    def positions(self, *texts: str) -> list[int]:
        return [index for index, token in enumerate(self.all) if token.text in texts]

    def after(self, index: int) -> int:
        """The next token, or the one after the bracket that this one opens."""
        return max(index, self.partner.get(index, index)) + 1

    def siblings(self, start: int, stop: int) -> Iterator[int]:
        """The positions at one depth: without what brackets hold, and without those that close."""
        while start < stop:
            yield start
            start = self.after(start)

    def around(self, index: int) -> Iterator[int]:
        """The opening brackets around a token, innermost first."""
        while (parent := self.parent[index]) is not None:
            yield (index := parent)

    def start_of_statement(self, index: int) -> int:
        """The position after the last semicolon or brace at this depth, so with any governing `if`."""
        while self[index - 1] not in (";", "{", "}", "(", "[", ""):
            index = min(index - 1, self.partner.get(index - 1, index))
        return index

    def end_of_statement(self, index: int) -> int:
        """The last token of the statement that starts here."""
        while True:
            word = self[index]
            if word in ("for", "while", "switch"):
                index = self.after(index + 1)
            elif word == "if":
                end = self.end_of_statement(self.after(index + 1 + (self[index + 1] == "constexpr")))
                if self[end + 1] != "else":
                    return end
                index = end + 2
            elif word.startswith("#") or word == self[index + 1] == "[":  # a pragma or an attribute
                index = self.after(index)
            elif word == "{":
                return self.after(index) - 1
            else:
                return self.semicolon_from(self.end_of_statement(index + 1) + 1 if word == "do" else index)

    def semicolon_from(self, index: int) -> int:
        """The next semicolon at this depth, or the bracket that closes first."""
        while self[index] not in (";", ")", "]", "}", ""):
            index = self.after(index)
        return min(index, len(self.all) - 1)


def _scan(text: str, is_wanted: Callable[[str], bool]) -> Iterator[Token]:
    markers = list(_MARKER.finditer(text))
    wanted = set(filter(is_wanted, set(map(_file, markers))))
    for marker, end in zip(markers, [*(each.start() for each in markers[1:]), len(text)], strict=False):
        file, line = _file(marker), int(marker[1])
        for found in _TOKEN.finditer(text, marker.end(), end) if file in wanted else ():
            if found[0] != "\n":
                yield Token(found[0], found.start(), file, line)
            line += found[0].count("\n")


def _file(marker: re.Match[str]) -> str:
    return re.sub(r"\\(.)", r"\1", marker[2])
