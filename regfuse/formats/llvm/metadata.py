"""Reads metadata (locations, variable names, ranges, loop annotations), and spells a loop's annotations."""

import re
from dataclasses import dataclass

from regfuse.formats.llvm.syntax import split, unescape
from regfuse.ssa.values import Bounds, Location, LoopMarks, LoopPolicy, Unroll
from regfuse.support.errors import InputError

LOOP_ATTACHMENT = re.compile(r", !llvm\.loop (!\d+)")
_UNROLL = "llvm.loop.unroll."
_POLICY_NAMES = {"disable": Unroll.ROLLED, "full": Unroll.FULL, "enable": Unroll.WANTED}
_POLICY_KEYS = {_UNROLL + name for name in (*_POLICY_NAMES, "count")}
# Carries a policy through LLVM's optimizer, which meanwhile sees the loop as rolled.
_WITHHELD = "regfuse.withheld"


@dataclass(frozen=True, slots=True)
class LoopAnnotations:
    """A loop's metadata as read, so that the writer can tell whether its policy has changed."""

    policy: LoopPolicy | None
    withheld: bool
    others: tuple[str, ...]


class Metadata:
    def __init__(self, module: str) -> None:
        self._nodes = dict(re.findall(r"^(!\d+) = (?:distinct )?(.*)$", module, re.MULTILINE))
        self._locations: dict[str, Location] = {}
        self.next_number = 1 + max((int(name[1:]) for name in self._nodes), default=-1)

    def location(self, node: str) -> Location:
        if node not in self._locations:
            file = self.field(self.field(self.field(node, "scope"), "file"), "filename")
            line = int(self.field(node, "line") or 0)
            self._locations[node] = Location(unescape(file[1:-1]).decode(errors="replace"), line, node)
        return self._locations[node]

    def variable_name(self, node: str) -> str:
        return unescape(self.field(node, "name")[1:-1]).decode(errors="replace")

    def bounds(self, node: str) -> Bounds | None:
        """The hull of a `!range`'s half-open intervals, which are listed in signed order."""
        ends = [int(item.split()[-1]) for item in self._items(node) if item[-1].isdigit()]
        return (ends[0], ends[-1] - 1) if ends else None

    def loop_marks(self, node: str) -> LoopMarks:
        items = self._items(node)[1:]
        places = [item for item in items if self._nodes.get(item, "").startswith("!DILocation")]
        location = self.location(places[0]) if places else None
        settings = {self._key(item): self._items(item)[-1] for item in items if self._key(item)}
        others = tuple(item for item in items if self._key(item) not in {*_POLICY_KEYS, _WITHHELD})
        withheld = _WITHHELD in settings
        policy = _decode_withheld(settings[_WITHHELD]) if withheld else _policy(settings, location)
        # Front ends add a place or `mustprogress` to a loop's annotations. LLVM's unroller adds nothing.
        is_bare = policy is Unroll.ROLLED and not withheld and not others
        return LoopMarks(policy, location, LoopAnnotations(policy, withheld, others), withheld, is_bare)

    def integers(self, node: str) -> list[int]:
        return [int(item.split()[-1]) for item in self._items(node) if re.fullmatch(r"i\d+ -?\d+", item)]

    def module_flag(self, name: str) -> int | None:
        flags = (node for node, text in self._nodes.items() if f', !"{name}", ' in text)
        return next((self.integers(flag)[-1] for flag in flags if self.integers(flag)), None)

    def scopes(self, node: str) -> set[str]:
        """The members of a list of alias scopes."""
        return set(self._items(node))

    def _items(self, node: str) -> list[str]:
        text = self._nodes.get(node, "")
        return split(text[2:-1]) if text.startswith("!{") else []

    def _key(self, node: str) -> str:
        items = self._items(node)
        return items[0][2:-1] if items and items[0].startswith('!"') else ""

    def field(self, node: str, name: str) -> str:
        found = re.search(rf'[( ]{name}: ("[^"]*"|[^,)]*)', self._nodes.get(node, ""))
        return found[1] if found else ""


def marks_changed(marks: LoopMarks) -> bool:
    """Whether a loop's policy differs from the one that it was read with."""
    read = marks.payload if isinstance(marks.payload, LoopAnnotations) else LoopAnnotations(None, False, ())
    return (marks.policy, marks.withheld) != (read.policy, read.withheld)


def without_withheld(module: bytes) -> bytes:
    """The module without the marks that carried loop policies through LLVM's optimizer.

    That includes the marks that no loop leads to any more, such as one on a cycle with two entries.
    """
    nodes = set(re.findall(rf'^(!\d+) = !\{{!"{re.escape(_WITHHELD)}"'.encode(), module, re.MULTILINE))

    def cleared(line: re.Match[bytes]) -> bytes:
        return re.sub(rb", (!\d+)", lambda item: b"" if item[1] in nodes else item[0], line[0])

    return re.sub(rb"^!\d+ = distinct !\{.*", cleared, module, flags=re.MULTILINE) if nodes else module


def loop_items(marks: LoopMarks) -> list[str]:
    """The operands of a loop's node, after its reference to itself."""
    items = list(marks.payload.others) if isinstance(marks.payload, LoopAnnotations) else []
    if marks.withheld:
        policy = marks.policy.name if isinstance(marks.policy, Unroll) else marks.policy or ""
        return [*items, f'!{{!"{_UNROLL}disable"}}', f'!{{!"{_WITHHELD}", !"{policy}"}}']
    if isinstance(marks.policy, int):
        return [*items, f'!{{!"{_UNROLL}count", i32 {marks.policy}}}']
    return items + [
        f'!{{!"{_UNROLL}{name}"}}' for name, policy in _POLICY_NAMES.items() if policy is marks.policy
    ]


def _decode_withheld(item: str) -> LoopPolicy | None:
    text = item[2:-1]
    return int(text) if text.isdigit() else Unroll.__members__.get(text)


def _policy(settings: dict[str, str], location: Location | None) -> LoopPolicy | None:
    written_count = settings.get(_UNROLL + "count", "").rpartition(" ")[2]
    count = int(written_count) if written_count.isdigit() else 0
    if count and _UNROLL + "full" in settings:
        loop = f"the loop at {location}" if location else "a loop"
        raise InputError(f"{loop} is marked both to unroll fully and by {count}", "Keep one of the two.")
    if count and _UNROLL + "disable" not in settings:
        return Unroll.ROLLED if count == 1 else count
    return next((policy for name, policy in _POLICY_NAMES.items() if _UNROLL + name in settings), None)
