"""Every small range of each kind, and ranges as plain sets of bits, in which bit n stands for the value n."""

import random
from functools import cache
from itertools import combinations_with_replacement, product

import numpy as np

from regfuse.analysis.ranges.domain import Range
from tests.analysis.concrete import signed

KINDS = ("unsigned", "signed", "known bits")


def values_in(members):
    return [value for value in range(members.bit_length()) if members >> value & 1]


def as_set(values):
    return sum(1 << value for value in set(values))


@cache
def members(r):
    return as_set(
        value
        for value in range(2**r.bits)
        if r.umin <= value <= r.umax
        and r.smin <= signed(value, r.bits) <= r.smax
        and (value & r.zeros, value & r.ones) == (0, r.ones)
    )


@cache
def least_range(bits, members):
    """The best that the domain can say of a set."""
    if not (values := values_in(members)):
        return Range.empty(bits)
    readings = [signed(value, bits) for value in values]
    zeros = as_set(n for n in range(bits) if not any(value >> n & 1 for value in values))
    ones = as_set(n for n in range(bits) if all(value >> n & 1 for value in values))
    return Range(bits, min(values), max(values), min(readings), max(readings), zeros, ones)


def view(kind, r):
    return {"unsigned": r.unsigned, "signed": r.signed, "known bits": (r.zeros, r.ones)}[kind]


@cache
def every(kind, bits):
    size = 2**bits
    if kind == "known bits":
        patterns = [(mask, ones) for mask, ones in product(range(size), repeat=2) if ones & mask == ones]
        sets = [as_set(value for value in range(size) if value & mask == ones) for mask, ones in patterns]
    elif kind == "general":
        sets = sorted({a & b for a, b in product(*(map(members, every(k, bits)) for k in KINDS[:2]))})
        sets = sorted({a & b for a, b in product(sets, map(members, every("known bits", bits)))})
    else:
        first = 0 if kind == "unsigned" else -size // 2
        ends = combinations_with_replacement(range(first, first + size), 2)
        sets = [as_set(value % size for value in range(low, high + 1)) for low, high in ends]
    return [least_range(bits, each) for each in sets]


@cache
def mixed(bits, count):
    """A sample of ranges in which the two intervals and the known bits all have a say."""
    rng = random.Random(bits)
    return [least_range(bits, as_set(rng.sample(range(2**bits), rng.randint(1, 5)))) for _ in range(count)]


def images(bits, meanings, operands):
    """For each pair of these ranges, the set of all that the meanings give on their members, None aside."""
    values = range(2**bits)
    table = np.array([[as_set({f(a, b) for f in meanings} - {None}) for b in values] for a in values])
    has = np.array([[members(operand) >> value & 1 for value in values] for operand in operands])
    by_left = np.bitwise_or.reduce(has[:, :, None] * table, axis=1)
    return np.bitwise_or.reduce(by_left[:, None, :] * has, axis=2).ravel().tolist()
