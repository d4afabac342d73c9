"""A set of program points, held as sorted intervals, so that it costs no more in a long function."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Self


class PointSet:
    __slots__ = ("_edges",)

    def __init__(self) -> None:
        self._edges: list[int] = []  # in turn, where a stretch starts and the point after it

    def add(self, first: int, last: int) -> None:
        low, high = bisect_left(self._edges, first), bisect_right(self._edges, last + 1)
        self._edges[low:high] = (first, last + 1)[low % 2 : 2 - high % 2]

    def __ior__(self, other: "PointSet") -> Self:
        fewer = other._edges
        if len(fewer) > len(self._edges):
            fewer, self._edges = self._edges, fewer.copy()
        for index in range(0, len(fewer), 2):
            self.add(fewer[index], fewer[index + 1] - 1)
        return self

    def __contains__(self, point: int) -> bool:
        return bisect_right(self._edges, point) % 2 == 1

    def __bool__(self) -> bool:
        return bool(self._edges)

    def overlaps(self, other: "PointSet") -> bool:
        fewer, more = self._edges, other._edges
        if len(fewer) > len(more):
            fewer, more = more, fewer
        for index in range(0, len(fewer), 2):
            after = bisect_right(more, fewer[index])
            if after % 2 or (after < len(more) and more[after] < fewer[index + 1]):
                return True
        return False

    @property
    def first(self) -> int:
        return self._edges[0]

    def stretches(self) -> Iterator[slice]:
        """Its intervals, in order. No two touch."""
        return map(slice, self._edges[::2], self._edges[1::2])
