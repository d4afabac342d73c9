"""The abstract domain of ranges: the reduced product of unsigned and signed intervals and known bits.

Every range is normalized, so that each of the three is as tight as the other two allow. A value "lies in" its
range or is poison; the empty range is for values that are never anything else.
"""

import operator
from collections.abc import Collection
from functools import cache, lru_cache, reduce
from typing import NamedTuple

from regfuse.ssa.opcodes import Predicate
from regfuse.ssa.types import all_ones, as_signed
from regfuse.ssa.values import Bounds

# Unrolled code, and each candidate of a search, asks about the same few ranges again and again.
RESULTS_REMEMBERED = 1 << 14


class Range(NamedTuple):
    """A set of integers of one width."""

    bits: int
    umin: int
    umax: int
    smin: int
    smax: int
    zeros: int  # bits that are clear in every member
    ones: int  # bits that are set in every member

    @staticmethod
    @cache
    def empty(bits: int) -> "Range":
        return Range(bits, 1, 0, 1, 0, all_ones(bits), all_ones(bits))

    @staticmethod
    @cache
    def full(bits: int) -> "Range":
        half = 1 << (bits - 1)
        return Range(bits, 0, 2 * half - 1, -half, half - 1, 0, 0)

    @staticmethod
    @lru_cache(RESULTS_REMEMBERED)
    def constant(bits: int, value: int) -> "Range":
        value &= all_ones(bits)
        signed = as_signed(value, bits)
        return Range(bits, value, value, signed, signed, value ^ all_ones(bits), value)

    @staticmethod
    def covering(bits: int, values: Collection[int]) -> "Range":
        """The least range that holds these unsigned values."""
        if not values:
            return Range.empty(bits)
        signed = [as_signed(value, bits) for value in values]
        spans = (min(values), max(values)), (min(signed), max(signed))
        zeros, ones = ~reduce(operator.or_, values), reduce(operator.and_, values)
        return Range.within(bits, *spans, zeros=zeros, ones=ones)

    @staticmethod
    @lru_cache(RESULTS_REMEMBERED)
    def within(bits: int, *spans: Bounds, zeros: int = 0, ones: int = 0) -> "Range":
        """The values with these known bits that lie in every span.

        A span is in unbounded integers and wraps around, so the results of arithmetic can be given
        as they are: one that covers a whole turn says nothing, and one that runs backwards is empty.
        """
        mask, half = all_ones(bits), 1 << (bits - 1)
        zeros, ones = zeros & mask, ones & mask
        if zeros & ones or any(start > end for start, end in spans):
            return Range.empty(bits)
        arcs = [(start & mask, end & mask) for start, end in spans if end - start < mask]
        # Two intervals, one signed and one unsigned, say the same as one interval for each sign.
        halves, common_zeros, common_ones = [], mask, mask
        for low, high in (ones, (half - 1) & ~zeros), (half | ones, mask & ~zeros):
            for start, end in arcs:
                if start <= end:
                    low, high = max(low, start), min(high, end)
                else:
                    low, high = start if end < low < start else low, end if end < high < start else high
            if low <= high and (zeros or ones):
                low, high = _round_up(low, zeros, ones), mask - _round_up(mask - high, ones, zeros)
            if low <= high:
                halves.append((low, high))
                shared = -(1 << (low ^ high).bit_length())
                common_zeros &= zeros | (~low & shared)
                common_ones &= ones | (low & shared)
        if not halves:
            return Range.empty(bits)
        smin, smax = as_signed(halves[-1][0], bits), as_signed(halves[0][1], bits)
        return Range(bits, halves[0][0], halves[-1][1], smin, smax, common_zeros, common_ones)

    @property
    def is_empty(self) -> bool:
        return self.umin > self.umax

    @property
    def only_value(self) -> int | None:
        return self.umin if self.umin == self.umax else None

    @property
    def unsigned(self) -> Bounds:
        return self.umin, self.umax

    @property
    def signed(self) -> Bounds:
        return self.smin, self.smax

    @property
    def tightest(self) -> Bounds:
        """The shorter of the two intervals."""
        return self.unsigned if self.umax - self.umin <= self.smax - self.smin else self.signed

    @property
    def unknown(self) -> int:
        return all_ones(self.bits) & ~(self.zeros | self.ones)

    @property
    def known_low_bits(self) -> int:
        return trailing_zeros(self.unknown, self.bits)

    @property
    def zero_low_bits(self) -> int:
        return trailing_zeros(~self.zeros, self.bits)

    def interval(self, predicate: Predicate) -> Bounds:
        """The interval in the order that this predicate goes by."""
        return self.signed if predicate.is_signed else self.unsigned

    def holds(self, value: int) -> bool:
        """Whether this unsigned value is a member."""
        in_intervals = (
            self.umin <= value <= self.umax and self.smin <= as_signed(value, self.bits) <= self.smax
        )
        return in_intervals and not value & self.zeros and value & self.ones == self.ones

    def join(self, other: "Range") -> "Range":
        if self.is_empty or other.is_empty or self == other:
            return other if self.is_empty else self
        return Range.within(
            self.bits,
            (min(self.umin, other.umin), max(self.umax, other.umax)),
            (min(self.smin, other.smin), max(self.smax, other.smax)),
            zeros=self.zeros & other.zeros,
            ones=self.ones & other.ones,
        )

    def meet(self, other: "Range") -> "Range":
        return self if self == other else self.restricted(other.unsigned, other.signed, known_from=other)

    def restricted(self, *spans: Bounds, known_from: "Range | None" = None) -> "Range":
        """The members that also lie in every span, and have the known bits of `known_from`."""
        other = known_from or self
        zeros, ones = self.zeros | other.zeros, self.ones | other.ones
        return Range.within(self.bits, self.unsigned, self.signed, *spans, zeros=zeros, ones=ones)

    def __str__(self) -> str:
        if self.is_empty:
            return "no value"
        low, high = self.tightest
        return str(low) if low == high else f"{low}..{high}"


def union(bits: int, *ranges: Range) -> Range:
    result = Range.empty(bits)
    for member in ranges:
        result = result.join(member)
    return result


def trailing_zeros(value: int, bits: int) -> int:
    return min(bits, (value & -value).bit_length() - 1) if value else bits


def _round_up(value: int, zeros: int, ones: int) -> int:
    """The least integer from `value` up that has these known bits."""
    wrong = (value & zeros) | (~value & ones)
    if not wrong:
        return value
    settable = ~value & ~zeros & -(1 << (wrong.bit_length() - 1))
    raised = settable & -settable
    return (value & -raised) | raised | (ones & (raised - 1))
