"""Bitfield allocation: assigns each web to a word, and to an offset in it, by first fit.

Two webs get the same bits only if they are never live together.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from regfuse.analysis.manager import Analyses
from regfuse.analysis.registers.point_set import PointSet
from regfuse.analysis.registers.pressure import RegisterClass
from regfuse.passes.pack.webs import Web
from regfuse.ssa.machine import Machine
from regfuse.ssa.types import all_ones

_OPEN_WORDS = 16
_PEAK_SPACING = 64


@dataclass(eq=False)
class Word:
    """One register, with the field of each web that it holds."""

    bits: int
    offsets: dict[Web, int] = field(default_factory=dict)
    masks: dict[Web, int] = field(default_factory=dict)
    points: PointSet = field(default_factory=PointSet)
    _in_use: dict[int, PointSet] = field(default_factory=dict)  # by mask: thousands of webs may take turns

    def place(self, web: Web) -> bool:
        """Give the web the lowest bits that are free wherever it is live. False if there are none."""
        taken = 0
        for mask, points in self._in_use.items():
            taken |= mask if points.overlaps(web.points) else 0
        bits = web.encoding.bits
        offset = next((n for n in range(self.bits - bits + 1) if not taken >> n & all_ones(bits)), None)
        if offset is None:
            return False
        self.offsets[web], self.masks[web] = offset, all_ones(bits) << offset
        in_use = self._in_use.setdefault(self.masks[web], PointSet())
        in_use |= web.points
        self.points |= web.points
        return True

    def is_needed(self, point: int, besides: Collection[Web]) -> bool:
        """Whether any of its other webs is live there."""
        fields = sum(point in points for points in self._in_use.values())
        return fields > sum(point in web.points for web in besides)

    @property
    def used_bits(self) -> int:
        return max(mask.bit_length() for mask in self.masks.values())


def words_for_tags(webs: list[Web], machine: Machine) -> list[Word]:
    """Pack each tagged group into words of its own, widest field first."""
    groups: dict[str, list[Word]] = {}
    for web in sorted(webs, key=lambda web: -web.encoding.bits):
        assert web.tag
        words = groups.setdefault(web.tag.group, [])
        _first_fit(web, words, words, machine)
    return [word for words in groups.values() for word in words]


def words_for_everything(webs: list[Web], machine: Machine) -> list[Word]:
    """Pack all that overlap. Narrow fields go first, so that wide ones don't scatter a nest's counters."""
    words: list[Word] = []
    for web in sorted(webs, key=lambda web: (web.encoding.bits.bit_length(), web.points.first)):
        overlapping = [word for word in words[-_OPEN_WORDS:] if word.points.overlaps(web.points)]
        _first_fit(web, overlapping, words, machine)
    return [word for word in words if len(word.offsets) > 1]


def words_for_pressure(
    webs: list[Web], tagged: list[Word], analyses: Analyses, machine: Machine, goal: int
) -> list[Word]:
    """Pack the cheapest webs at the points of highest pressure, until the peak has fallen to `goal`."""
    estimate = analyses.pressure(machine)
    pressure = estimate.total.copy()
    for word in tagged:
        _subtract_savings(pressure, word, machine)
    waiting = _IntervalIndex(sorted(webs, key=lambda web: web.cost * web.encoding.bits))
    words = []
    for point in _pressure_peaks(analyses, pressure):
        # Uniform values and flags take per-lane registers only once their own have run out.
        spare = {kind: int(estimate.overflow[kind][point]) for kind in RegisterClass}
        live = waiting.live_at(point, spare) if pressure[point] > goal else []
        while pressure[point] > goal and len(live) > 1:
            word = Word(machine.register_bits)
            for web in live:
                if spare[web.kind] and word.place(web):
                    spare[web.kind] -= 1
            live = [web for web in live if web not in word.offsets and spare[web.kind]]
            if len(word.offsets) > 1:
                words.append(_in_whole_bytes(word))
                waiting.remove(word.offsets)
                _subtract_savings(pressure, word, machine)
    return words


def _in_whole_bytes(word: Word) -> Word:
    """The word with its fields rounded up to a byte or two, if near enough. One instruction moves each."""
    widths = {web: 8 if web.encoding.bits <= 8 else 16 for web in word.offsets}
    is_roundable = all(
        bits // 2 < web.encoding.bits <= bits <= web.members[0].type.bits - web.encoding.shift
        for web, bits in widths.items()
    )
    if not is_roundable or sum(widths.values()) > word.bits:
        return word
    rounded = Word(word.bits)
    for web in sorted(widths, key=lambda web: -widths[web]):
        web.least_bits = widths[web]
        rounded.place(web)
    return rounded


class _IntervalIndex:
    """Finds the webs that are live at a point, in their given order."""

    def __init__(self, webs: list[Web]) -> None:
        self._ranks = {web: rank for rank, web in enumerate(webs)}
        # A stretch is filed by its length, as a power of two, under the one or two such runs that it meets.
        self._runs: dict[tuple[RegisterClass, int, int], dict[Web, None]] = {}
        for web in webs:
            for run in self._runs_of(web):
                self._runs.setdefault(run, {})[web] = None
        self._levels = {level for _, level, _ in self._runs}

    def live_at(self, point: int, spare: Mapping[RegisterClass, int]) -> list[Web]:
        runs = ((kind, level, point >> level) for kind in spare if spare[kind] for level in self._levels)
        live = {web for run in runs for web in self._runs.get(run, ()) if point in web.points}
        return sorted(live, key=self._ranks.__getitem__)

    def remove(self, webs: Iterable[Web]) -> None:
        for web in webs:
            for run in self._runs_of(web):
                self._runs[run].pop(web, None)

    @staticmethod
    def _runs_of(web: Web) -> Iterator[tuple[RegisterClass, int, int]]:
        for stretch in web.points.stretches():
            level = (stretch.stop - stretch.start).bit_length()
            yield from ((web.kind, level, end >> level) for end in (stretch.start, stretch.stop - 1))


def _first_fit(web: Web, choices: Iterable[Word], words: list[Word], machine: Machine) -> None:
    if not any(word.place(web) for word in choices):
        words.append(Word(machine.register_bits))
        words[-1].place(web)


def _pressure_peaks(analyses: Analyses, pressure: NDArray[np.int64]) -> list[int]:
    """The point of highest pressure in each stretch of code, highest first."""
    points = []
    for block, start in analyses.liveness.start.items():
        end = analyses.liveness.end(block) + 1
        for first in range(start, end, _PEAK_SPACING):
            points.append(first + int(pressure[first : min(first + _PEAK_SPACING, end)].argmax()))
    return sorted(points, key=lambda point: -pressure[point])


def _subtract_savings(pressure: NDArray[np.int64], word: Word, machine: Machine) -> None:
    for stretch in word.points.stretches():
        pressure[stretch] += 1
    for web in word.offsets:
        for stretch in web.points.stretches():
            pressure[stretch] -= machine.registers_for(web.members[0].type)
