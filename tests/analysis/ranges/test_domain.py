from itertools import product

from regfuse.analysis.ranges.domain import Range
from tests.analysis.ranges.small_ranges import as_set, every, least_range, members, mixed, values_in

SPANS = [(start, start + length) for start in range(-17, 18) for length in range(-1, 18)]


def in_span(span):
    return as_set(value % 16 for value in range(span[0], span[1] + 1))


def test_within_is_the_least_range_for_any_span_and_known_bits():
    for span, pattern in product(SPANS, every("known bits", 4)):
        found = Range.within(4, span, zeros=pattern.zeros, ones=pattern.ones)
        assert found == least_range(4, in_span(span) & members(pattern)), (span, pattern)


def test_within_two_spans_keeps_what_is_in_both():
    spans = [span for span in SPANS if 0 <= span[0] < 16]
    sets = {span: in_span(span) for span in spans}
    for first, second in product(spans, repeat=2):
        assert not sets[first] & sets[second] & ~members(Range.within(4, first, second)), (first, second)


def test_a_span_of_a_whole_turn_is_full_and_not_empty():
    assert Range.within(32, (5, 4 + 2**32)) == Range.full(32)
    assert Range.within(32, (5, 4)).is_empty


def test_bits_that_contradict_each_other_leave_no_value():
    assert Range.within(8, zeros=4, ones=6).is_empty


def test_holds_and_covering_agree_with_the_members():
    for r in every("general", 4):
        assert as_set(filter(r.holds, range(16))) == members(r)
        assert Range.covering(4, values_in(members(r))) == r


def test_the_empty_range_is_the_unit_of_join_and_absorbs_meet():
    empty = Range.empty(4)
    for r in mixed(4, 40):
        assert r.join(empty) == empty.join(r) == r
        assert r.meet(empty) == empty.meet(r) == empty


def test_a_range_prints_as_its_shorter_interval():
    shown = [Range.within(32, (-2, 1)), Range.within(8, (100, 200)), Range.constant(8, 7), Range.empty(8)]
    assert list(map(str, shown)) == ["-2..1", "100..200", "7", "no value"]
