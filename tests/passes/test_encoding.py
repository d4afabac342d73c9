from itertools import combinations

import pytest

from regfuse.analysis.ranges.domain import Range, union
from regfuse.passes.encoding import Encoding, blend
from regfuse.ssa.builder import Builder
from regfuse.ssa.types import integer
from regfuse.ssa.values import Constant

WORD = integer(32)


def holding(bits, values):
    return union(bits, *(Range.constant(bits, value) for value in values))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (range(100, 104), Encoding(2, 100)),
        ((0, 16, 32, 48), Encoding(2, 0, 16)),
        ((5, 21, 37, 53), Encoding(2, 5, 16)),
        (range(-2, 2), Encoding(2, -2)),
        (range(1, 4), Encoding(2)),  # a base would save nothing, and cost an addition
        (range(5), Encoding(3)),
        ((2**31 - 1, 2**31), Encoding(1, 2**31 - 1)),
        ((7,), Encoding(1, 7)),
    ],
)
def test_a_field_is_as_narrow_as_its_values_allow(values, expected):
    assert Encoding.for_range(holding(32, values)) == expected


def test_every_member_of_every_small_range_comes_back_past_junk_above_its_field():
    type = integer(5)
    for values in {holding(5, trio) for trio in combinations(range(32), 3)}:
        encoding = Encoding.for_range(values)
        assert encoding.covers(values)
        for member in filter(values.holds, range(32)):
            field = encoding.encode(Builder([]), Constant(type, member), WORD, well_defined=True)
            word = Constant(WORD, field.value | -1 << encoding.bits)
            assert encoding.decode(Builder([]), word, type) == Constant(type, member)


@pytest.mark.parametrize("outsiders", [(0, 64), (0, 8), (-16, 0)])
def test_values_beyond_or_between_its_steps_are_not_covered(outsiders):
    assert not Encoding(2, 0, 16).covers(holding(32, outsiders))


def test_a_step_is_counted_in_the_fields_own_units():
    def step(addend, negate=False):
        return Encoding(2, 0, 16).step(Builder([]), Constant(integer(8), addend), negate, WORD, True)

    assert step(32) == Constant(WORD, 2)
    assert step(-16) == step(16, negate=True) == Constant(WORD, -1)
    assert step(8) is None


def test_blending_changes_only_the_bits_under_the_mask():
    word, incoming, mask = (Constant(WORD, n) for n in (0x12345678, 0xFFFFFF9F, 0xF0))
    assert blend(Builder([]), word, incoming, mask) == Constant(WORD, 0x12345698)
