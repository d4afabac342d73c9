"""A PTX module's functions and variables. A body is parsed only when something asks for it."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from regfuse.runtime.emulator.ptx.syntax import (
    COMMENT,
    NAME,
    STRING,
    TO_SEMICOLON,
    BlockScope,
    ParsedDeclaration,
    ParsedInstruction,
    ParsedLabel,
    TagComment,
    invalid,
    parse_statements,
    split_operands,
    unreadable,
    without_comments,
)
from regfuse.runtime.invocation import Dimensions

_BLANK = rf"(?:\s++|{COMMENT}|#[^\n]*+)*+"
_START = re.compile(rf"{_BLANK}\.version\b")
_TARGET = re.compile(rf"{_START.pattern}\s*[\d.]+{_BLANK}\.target\s[\w\s,]*?(?:sm|compute)_(\w+)")
_ITEM = re.compile(
    rf"""{_BLANK}(?:
        \.(?P<setting>version|target|address_size|file)\s+(?P<value>[\w.]+(?:\s+{STRING})?(?:\s*,\s*\w+)*)
      | (?:\.(?:visible|extern|weak)\s*)*\.(?P<kind>entry|func)\b
        (?P<header>(?:[^;{{"/]++|{STRING}\s*;|{COMMENT})*+)(?P<opening>[;{{])
      | (?P<section>\.section)[^{{]*+\{{
      | (?P<directive>\.{TO_SEMICOLON});
      | ; | (?P<end>\Z) | (?P<unreadable>)
    )""",
    re.VERBOSE,
)
_HEADER = re.compile(
    rf"\s*(?:\.attribute\s*\([^)]*\)+\s*)?(?:\((?P<results>[^)]*)\))?\s*(?P<name>{NAME})"
    r"\s*(?:\((?P<parameters>[^)]*)\))?(?P<directives>.*)",
    re.DOTALL,
)
_TO_BRACE = re.compile(rf'(?:[^{{}}"/]++|{STRING}|{COMMENT}|/(?!\*))*+([{{}}])')


def is_ptx(text: str) -> bool:
    """Whether the text is PTX, which always starts with its version."""
    return _START.match(text) is not None


def declared_arch(text: str) -> str | None:
    """That of its `.target`, if the text is PTX."""
    found = _TARGET.match(text)
    return f"sm_{found[1]}" if found else None


@dataclass(eq=False)
class ParsedFunction:
    name: str
    is_kernel: bool
    results: list[ParsedDeclaration]
    parameters: list[ParsedDeclaration]
    directives: str
    scope: BlockScope
    text: str  # of the whole module
    span: tuple[int, int]  # of the body, inside its braces

    @property
    def body(self) -> str:
        return self.text[self.span[0] : self.span[1]]

    @cached_property
    def statements(self) -> list[ParsedInstruction | ParsedLabel | TagComment]:
        return parse_statements(self.text, *self.span, BlockScope(self.scope))

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(NAME, without_comments(self.body)))

    def shape(self, directive: str) -> Dimensions | None:
        """The sizes that follow a directive such as `.reqntid`."""
        if not (found := re.search(rf"\.{directive}\s+(\d{{1,9}}(?:\s*,\s*\d{{1,9}})*)", self.directives)):
            return None
        x, y, z, *_ = [max(int(size), 1) for size in found[1].split(",")] + [1, 1]
        return x, y, z

    @property
    def max_threads(self) -> int | None:
        return math.prod(most) if (most := self.shape("maxntid")) else None

    @property
    def cluster(self) -> Dimensions:
        return self.shape("reqnctapercluster") or (1, 1, 1)


class ParsedModule:
    """A PTX module, split into its functions and declarations.

    Raises InputError, with the line, if the text is not a whole module.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.scope = BlockScope()
        self.functions: dict[str, ParsedFunction] = {}  # those with a body, also by their aliases
        self.externals: set[str] = set()  # the other functions
        self.settings: dict[str, str] = {}
        self.header_end = 0  # where a declaration may first stand
        self._aliases: dict[str, str] = {}
        position = 0
        while (item := _ITEM.match(text, position)) and item["end"] is None:
            try:
                position = self._read(item)
            except ValueError:
                raise unreadable(text, item.end() - len(item[0].lstrip())) from None
        self.functions |= {a: self.functions[b] for a, b in self._aliases.items() if b in self.functions}
        self.externals -= self.functions.keys()

    @property
    def version(self) -> int:
        """78 is 7.8."""
        found = re.match(r"(\d{1,3})\.(\d)", self.settings.get("version", ""))
        return int(found[1] + found[2]) if found else 0

    @property
    def arch(self) -> str | None:
        return declared_arch(self.text)

    @property
    def kernels(self) -> dict[str, ParsedFunction]:
        return {name: function for name, function in self.functions.items() if function.is_kernel}

    @property
    def writable(self) -> list[ParsedDeclaration]:
        """The variables in global memory that the module defines."""
        in_memory = (each for each in self.scope.declarations.values() if each.type)
        return [each for each in in_memory if each.space == "global" and "extern" not in each.attributes]

    def reached(self, roots: Iterable[ParsedFunction]) -> list[ParsedFunction]:
        """These, and the device functions that they name, also by way of a variable's initializer."""
        functions = dict.fromkeys(roots)
        pending, seen = [word for root in functions for word in root.words], set[str]()
        while pending:
            if (word := pending.pop()) in seen:
                continue
            seen.add(word)
            if (function := self.functions.get(word)) and not function.is_kernel:
                functions[function] = None
                pending += function.words
            elif variable := self.scope.declarations.get(word):
                pending += re.findall(NAME, variable.initializer)
        return sorted(functions, key=lambda function: function.span)

    def _read(self, item: re.Match[str]) -> int:
        """Returns where the item ends."""
        if item["unreadable"] is not None:
            raise unreadable(self.text, item.end())
        if item["section"]:
            return self._closing(item.end())
        if item["kind"]:
            return self._function(item)
        if item["setting"] and item["setting"] != "file":
            self.settings[item["setting"]] = item["value"]
            self.header_end = item.end()
        elif directive := without_comments(item["directive"] or ""):
            if directive.startswith(".alias"):
                alias, aliased = split_operands(directive.removeprefix(".alias"))
                self._aliases[alias] = aliased
            elif not directive.startswith(".pragma"):
                self.scope.declare(directive, item.end())
        return item.end()

    def _function(self, item: re.Match[str]) -> int:
        if not (header := _HEADER.match(without_comments(item["header"]))):
            raise ValueError(item["header"])
        name = header["name"]
        if item["opening"] == ";":
            self.externals.add(name)
            return item.end()
        scope, end = BlockScope(self.scope), self._closing(item.end())
        results, parameters = (
            [each for part in split_operands(header[group] or "") for each in scope.declare(part, 0)]
            for group in ("results", "parameters")
        )
        is_kernel, span = item["kind"] == "entry", (item.end(), end - 1)
        self.functions[name] = ParsedFunction(
            name, is_kernel, results, parameters, header["directives"], scope, self.text, span
        )
        return end

    def _closing(self, position: int) -> int:
        """Just past the brace that closes the one before `position`."""
        depth, opening = 1, position
        while depth:
            if not (brace := _TO_BRACE.match(self.text, position)):
                raise invalid("this brace is never closed", self.text, opening)
            depth, position = depth + (1 if brace[1] == "{" else -1), brace.end()
        return position
