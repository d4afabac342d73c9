import hashlib
import math
import struct

import numpy as np
import pytest

from regfuse.runtime.element_types import ELEMENT_TYPES

# From NumPy's own known-answer file for PCG64, whose stream it promises never to change.
FIRST_WORDS_OF_SEED_0 = [0xA30FEBCFD9C2825F, 0x4510BDF882D9D721, 0x0A7D3DA94ECDE8B8]


def drawn(name, count, low, high, seed=0):
    element = ELEMENT_TYPES[name]
    return element.decode(element.random(count, low, high, seed))


def test_random_contents_follow_the_documented_formulas():
    assert drawn("u64", 3, 0, 2**64 - 1).tolist() == FIRST_WORDS_OF_SEED_0
    assert drawn("i8", 3, -5, 5).tolist() == [word % 11 - 5 for word in FIRST_WORDS_OF_SEED_0]
    fractions = [(word >> 11) / 2**53 for word in FIRST_WORDS_OF_SEED_0]
    assert drawn("f64", 3, -1, 3).tolist() == [-1 * (1 - u) + 3 * u for u in fractions]


def test_random_contents_never_change():
    digest = hashlib.sha256()
    for element in ELEMENT_TYPES.values():
        digest.update(element.random(70_000, 0 if element.kind == "u" else -100, 100, seed=7))
    assert digest.hexdigest()[:16] == "141db860e9ab87d4"


@pytest.mark.parametrize("name", [name for name, element in ELEMENT_TYPES.items() if not element.is_float])
def test_random_integers_reach_both_bounds_at_either_end_of_their_type(name):
    lowest, highest = ELEMENT_TYPES[name].integer_limits
    assert set(drawn(name, 200, lowest, lowest + 2).tolist()) == {lowest, lowest + 1, lowest + 2}
    assert set(drawn(name, 200, highest - 1, highest).tolist()) == {highest - 1, highest}


@pytest.mark.parametrize(
    ("name", "limit"), [("f16", 65504), ("bf16", 2.0**127), ("f32", 2.0**127), ("f64", 1.7e308)]
)
def test_random_floats_fill_the_widest_bounds(name, limit):
    values = drawn(name, 1000, -limit, limit).astype(np.float64)
    assert -limit <= values.min() < -limit / 2
    assert limit / 2 < values.max() <= limit


def test_bfloat16_rounds_to_nearest_even():
    numbers = [1.0, 1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-20, -math.inf, math.nan]
    bits = struct.unpack("<6H", ELEMENT_TYPES["bf16"].encode(numbers))
    assert bits == (0x3F80, 0x3F80, 0x3F82, 0x3F81, 0xFF80, 0x7FC0)


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [
        ("u8", 255, 256),
        ("i8", -128, -129),
        ("u32", 1, 1.0),
        ("f16", 65504, 65520),
        ("f64", math.inf, 10**400),
    ],
)
def test_a_type_holds_what_does_not_overflow(name, inside, outside):
    assert ELEMENT_TYPES[name].holds(inside)
    assert not ELEMENT_TYPES[name].holds(outside)
