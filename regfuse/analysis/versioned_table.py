"""A partially persistent map: it can be read as it stood at any time, without a copy of it for each."""

from bisect import bisect_right
from operator import itemgetter
from typing import Generic, TypeVar

Key = TypeVar("Key")
Entry = TypeVar("Entry")


class VersionedTable(Generic[Key, Entry]):
    def __init__(self) -> None:
        self._changes: dict[Key, list[tuple[int, Entry | None]]] = {}

    def record(self, time: int, key: Key, entry: Entry | None) -> None:
        """Sets the key from this time on, which must not run backwards. None takes the key out again."""
        self._changes.setdefault(key, []).append((time, entry))

    def at(self, time: int, key: Key) -> Entry | None:
        changes = self._changes.get(key, ())
        count = bisect_right(changes, time, key=itemgetter(0))
        return changes[count - 1][1] if count else None
