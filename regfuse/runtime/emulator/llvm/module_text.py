"""Cuts a module, as LLVM prints it, into its functions and variables: all the reading the oracle does.

Strings are masked and symbols renamed first, so no pattern can match inside a name or a literal,
and no device function can stand in for a host one that shares its name.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_SYMBOL = re.compile(r'@(?:"\d+"|[-\w$.]+)')
_TOP_LEVEL = re.compile(
    r"^(?:define .*\{\n(?:(?!\}).*\n)*\}|declare .*|@.*|%.* = type .*|attributes .*)", re.MULTILINE
)
_REQUIRED_SIZE = re.compile(r"^(define .*) !reqd_work_group_size (!\d+)", re.MULTILINE)
_METADATA = re.compile(r"^ +#dbg_.*\n|,? ![-\w.]+ !\d+| *;.*", re.MULTILINE)
_RENAMED = re.compile(r"@device\.\d+")
_BRACKET_OR_COMMA = re.compile(r"[][(){}<>,]")


@dataclass(frozen=True)
class GlobalDefinition:
    """The text of one function or variable."""

    name: str  # as the user knows it
    label: str  # as `text` refers to it, such as "@device.3"
    text: str

    @property
    def is_function(self) -> bool:
        return not self.text.startswith("@")


class ModuleText:
    def __init__(self, printed: str) -> None:
        numbers: dict[str, int] = {}
        text = re.sub(r'"[^"]*"', lambda string: f'"{numbers.setdefault(string[0], len(numbers))}"', printed)
        self._strings = list(numbers)
        layout = re.search(r'^target datalayout = "(.*)"', printed, re.MULTILINE)
        self.data_layout = layout[1] if layout else ""

        nodes = dict(re.findall(r"^(!\d+) = !\{(i32 .*)\}$", text, re.MULTILINE))
        self.required_sizes = {
            self.literal(_SYMBOL.findall(header)[0][1:]): nodes.get(node, "").replace("i32", "")
            for header, node in _REQUIRED_SIZE.findall(text)
        }
        entities = _TOP_LEVEL.findall(_METADATA.sub("", text))
        self.types = [entity for entity in entities if entity.startswith("%")]
        self._attribute_groups = {each.split()[1]: each for each in entities if each.startswith("attributes")}
        by_name = {_SYMBOL.findall(each)[0]: each for each in entities if each.startswith(("de", "@"))}
        labels = {name: f"@device.{number}" for number, name in enumerate(by_name)}
        self.symbols = {
            labels[name]: GlobalDefinition(
                self.literal(name[1:]), labels[name], _SYMBOL.sub(lambda m: labels.get(m[0], m[0]), entity)
            )
            for name, entity in by_name.items()
        }

    def unmask(self, text: str) -> str:
        return re.sub(r'"(\d+)"', lambda mask: self._strings[int(mask[1])], text)

    def literal(self, masked: str) -> str:
        """What a masked string or a name stands for, without its quotes and escapes."""
        escaped = self.unmask(masked).strip('"').encode()
        plain = re.sub(rb"\\(\\|\w\w)", lambda m: m[1] if m[1] == b"\\" else bytes([int(m[1], 16)]), escaped)
        return plain.decode(errors="replace")

    def attribute(self, function: GlobalDefinition, key: str) -> str | None:
        group = re.search(r"#\d+", function.text.partition("\n")[0])
        attributes = self.unmask(self._attribute_groups[group[0]]) if group else ""
        found = re.search(f'"{re.escape(key)}"="([^"]*)"', attributes)
        return found[1] if found else None

    def external_function_in(self, text: str) -> str | None:
        """The name of a function that `text` refers to and the module doesn't define."""
        symbols = (self.symbols[label] for label in _RENAMED.findall(text))
        return next((symbol.name for symbol in symbols if symbol.text.startswith("declare")), None)

    def reachable(
        self, roots: Iterable[GlobalDefinition], through_functions: bool = True
    ) -> list[GlobalDefinition]:
        """The roots and all that they refer to, in the module's order."""
        pending = list(roots)
        seen = {root.label for root in pending}
        while pending:
            symbol = pending.pop()
            if through_functions or not symbol.is_function:
                found = set(_RENAMED.findall(symbol.text)) - seen
                seen |= found
                pending += [self.symbols[label] for label in found]
        return [symbol for label, symbol in self.symbols.items() if label in seen]


def split_list(text: str) -> tuple[list[str], str]:
    """The items of a comma-separated list, which ends at an unmatched bracket, and the text after that."""
    items, start, depth, end = [], 0, 0, len(text)
    for mark in _BRACKET_OR_COMMA.finditer(text):
        depth += (mark[0] in "([{<") - (mark[0] in ")]}>")
        if depth < 0:
            end = mark.start()
            break
        if depth == 0 and mark[0] == ",":
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    last = text[start:end].strip()
    return [*items, last] if last else items, text[end + 1 :]


def leading_type(text: str) -> str:
    """The type that `text` starts with."""
    if text[0] in "[{<":
        return text[: len(text) - len(split_list(text[1:])[1])]
    found = re.match(r"ptr addrspace\(\d+\)|[^ ,()]+", text)
    assert found
    return found[0]
