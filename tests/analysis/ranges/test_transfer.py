"""Pairs each abstract operation with its concrete meaning, and tries it on every four-bit input.

That is every pair of unsigned intervals, of signed intervals and of known-bits patterns; then every pair
of general two-bit ranges, and a sample of general four-bit ones.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import product, starmap
from typing import NamedTuple

import pytest

from regfuse.analysis.ranges.domain import Range
from regfuse.analysis.ranges.transfer import constrain, invert, ordered_difference, transfer, transfer_formula
from regfuse.formats.llvm.intrinsics import formula_of
from regfuse.ssa.opcodes import BINARY, CASTS, Opcode, Predicate, Trait
from tests.analysis import concrete
from tests.analysis.concrete import NSW, NUW
from tests.analysis.ranges.small_ranges import (
    KINDS,
    as_set,
    every,
    images,
    least_range,
    members,
    mixed,
    values_in,
    view,
)

NONE = Trait.NONE
BEST = (100, 100, 100)


class Row(NamedTuple):
    name: str
    abstract: Callable  # (left, right) ranges
    meanings: list[Callable]  # (a, b, bits); the result must allow for each of them
    # For each of KINDS: on what percentage of such operands, at least, the result can't be bettered.
    precision: tuple[int, int, int]
    bits: int = 4


def arithmetic(opcode, precision, claims=NONE, bits=4):
    meanings = [partial(concrete.binary, opcode, claims)]
    if opcode in ("shl", "lshr", "ashr"):
        meanings += [partial(masked_shift, opcode), partial(saturated_shift, opcode)]
    name = f"{opcode} {claims.name.lower()}" if claims else opcode
    return Row(name, lambda a, b: transfer(opcode, None, claims, a.bits, a, b), meanings, precision, bits)


def masked_shift(opcode, a, b, bits):
    return concrete.binary(opcode, NONE, a, b % bits, bits) if b >= bits else None


def saturated_shift(opcode, a, b, bits):
    return (2**bits - 1 if opcode == "ashr" and concrete.signed(a, bits) < 0 else 0) if b >= bits else None


def comparison(predicate, claims=NONE, precision=BEST, bits=4):
    abstract = partial(transfer, Opcode.COMPARE, predicate, claims, 1)
    name = f"compare {'samesign ' if claims else ''}{predicate}"
    return Row(name, abstract, [partial(concrete.compare, predicate, claims)], precision, bits)


def constraint(predicate):
    def meaning(a, b, bits):
        return a if concrete.relation(predicate, a, b, bits) else None

    return Row(f"constrain {predicate}", lambda a, b: constrain(a, predicate, b), [meaning], BEST)


def difference(order):
    def meaning(a, b, bits):
        return (a - b) % 2**bits if concrete.relation(order, a, b, bits) else None

    return Row(f"difference {order}", partial(ordered_difference, order), [meaning], (96, 89, 100), bits=3)


def intrinsic(name, meaning, precision, *constants):
    def abstract(a, b):
        arguments = [f"i{a.bits} {text}" for text in ("%a", "%b", *constants)]
        return transfer_formula(formula_of(f"llvm.{name}.i{a.bits}", a.bits, arguments), a, b)

    return Row(name, abstract, [lambda a, b, bits: meaning(a, b, bits) % 2**bits], precision, bits=3)


def signed_saturation(sign, a, b, bits):
    exact = concrete.signed(a, bits) + sign * concrete.signed(b, bits)
    return max(-(2 ** (bits - 1)), min(exact, 2 ** (bits - 1) - 1))


TABLE = [
    arithmetic(Opcode.ADD, BEST),
    arithmetic(Opcode.ADD, (100, 88, 100), NUW),
    arithmetic(Opcode.ADD, (99, 100, 100), NSW),
    arithmetic(Opcode.SUB, BEST),
    arithmetic(Opcode.SUB, (100, 88, 100), NUW),
    arithmetic(Opcode.SUB, (99, 100, 100), NSW),
    arithmetic(Opcode.MUL, (74, 73, 82)),
    arithmetic(Opcode.MUL, (84, 32, 77), NUW),
    arithmetic(Opcode.MUL, (25, 62, 66), NSW),
    arithmetic(Opcode.UDIV, (100, 60, 79)),
    arithmetic(Opcode.SDIV, (86, 98, 81)),
    arithmetic(Opcode.UREM, (89, 42, 68)),
    arithmetic(Opcode.SREM, (87, 89, 55)),
    arithmetic(Opcode.SHL, (19, 18, 40)),
    arithmetic(Opcode.SHL, (19, 17, 40), NUW),
    arithmetic(Opcode.SHL, (16, 18, 39), NSW),
    arithmetic(Opcode.LSHR, (86, 32, 40)),
    arithmetic(Opcode.ASHR, (91, 87, 62)),
    arithmetic(Opcode.AND, (92, 57, 100)),
    arithmetic(Opcode.OR, (52, 44, 100)),
    arithmetic(Opcode.OR, (46, 49, 95), Trait.DISJOINT),
    arithmetic(Opcode.XOR, (75, 71, 100)),
    *(arithmetic(opcode, BEST) for opcode in (Opcode.UMIN, Opcode.UMAX, Opcode.SMIN, Opcode.SMAX)),
    *map(comparison, Predicate),
    *map(constraint, Predicate),
    Row("join", Range.join, [lambda a, b, bits: a, lambda a, b, bits: b], BEST),
    Row("meet", Range.meet, [lambda a, b, bits: a if a == b else None], BEST),
    # These run no code that the rows above don't, so three bits will do.
    arithmetic(Opcode.ADD, (92, 88, 94), NUW | NSW, bits=3),
    arithmetic(Opcode.SUB, (92, 88, 94), NUW | NSW, bits=3),
    arithmetic(Opcode.MUL, (65, 43, 79), NUW | NSW, bits=3),
    arithmetic(Opcode.SHL, (34, 29, 65), NUW | NSW, bits=3),
    arithmetic(Opcode.UDIV, (38, 36, 36), Trait.EXACT, bits=3),
    arithmetic(Opcode.SDIV, (28, 77, 39), Trait.EXACT, bits=3),
    arithmetic(Opcode.LSHR, (81, 39, 64), Trait.EXACT, bits=3),
    arithmetic(Opcode.ASHR, (85, 84, 78), Trait.EXACT, bits=3),
    *map(difference, (Predicate.UGT, Predicate.UGE, Predicate.SGT, Predicate.SGE)),
    intrinsic("usub.sat", lambda a, b, bits: max(a - b, 0), (100, 78, 100)),
    intrinsic("uadd.sat", lambda a, b, bits: min(a + b, 2**bits - 1), (100, 78, 100)),
    intrinsic("sadd.sat", partial(signed_saturation, 1), (80, 100, 100)),
    intrinsic("ssub.sat", partial(signed_saturation, -1), (80, 100, 100)),
    intrinsic("abs", lambda a, b, bits: abs(concrete.signed(a, bits)), (66, 100, 85)),
    intrinsic("fshl", lambda a, b, bits: (a << bits | b) << 1 % bits >> bits, (100, 91, 100), 1),
    intrinsic("fshr", lambda a, b, bits: (a << bits | b) >> 5 % bits, (25, 29, 6), 5),
    comparison(Predicate.ULT, Trait.SAME_SIGN, (80, 64, 60), bits=3),
]


def try_all_pairs(row, operands):
    """For each pair, the range inferred and the set of results that there really are."""
    bits = operands[0].bits
    truths = images(bits, [partial(meaning, bits=bits) for meaning in row.meanings], operands)
    return zip(starmap(row.abstract, product(operands, repeat=2)), truths, strict=True)


@pytest.fixture(scope="module", params=TABLE, ids=lambda row: row.name)
def trial(request):
    row, operands = request.param, {kind: every(kind, request.param.bits) for kind in KINDS}
    operands |= {
        "one bit": every("general", 1)[1:],
        "general": every("general", 2)[1:],
        "mixed": mixed(4, 40),
    }
    return row, operands, {kind: Counter(try_all_pairs(row, ranges)) for kind, ranges in operands.items()}


def test_no_result_is_left_out(trial):
    row, operands, outcomes = trial
    for kind, ranges in operands.items():
        if wrong := {(inferred, truth) for inferred, truth in outcomes[kind] if truth & ~members(inferred)}:
            cases = zip(product(ranges, repeat=2), try_all_pairs(row, ranges), strict=True)
            pair, (inferred, truth) = next(case for case in cases if case[1] in wrong)
            pytest.fail(f"{pair} give {values_in(truth)}, not only {inferred!r}")


def test_results_are_normalized(trial):
    for inferred in {inferred for outcomes in trial[2].values() for inferred, _ in outcomes}:
        assert inferred == least_range(inferred.bits, members(inferred))


def test_precision(trial):
    row, _, outcomes = trial
    for kind, wanted in zip(KINDS, row.precision, strict=True):
        best = sum(
            count
            for (inferred, truth), count in outcomes[kind].items()
            if view(kind, inferred) == view(kind, least_range(inferred.bits, truth))
        )
        assert 100 * best // outcomes[kind].total() >= wanted, kind


def test_the_table_has_every_opcode():
    assert {row.name for row in TABLE} >= BINARY


@pytest.mark.parametrize("opcode", sorted(BINARY))
def test_an_operand_that_is_always_poison_gives_no_value(opcode):
    for operands in (Range.empty(4), Range.full(4)), (Range.full(4), Range.empty(4)):
        assert transfer(opcode, None, NONE, 4, *operands).is_empty


CAST_TABLE = [
    (Opcode.ZEXT, NONE, 5, "unsigned"),
    (Opcode.ZEXT, Trait.NON_NEGATIVE, 5, "unsigned"),
    (Opcode.SEXT, NONE, 5, "signed"),
    *((Opcode.TRUNC, NONE, bits, "known bits") for bits in (1, 2, 3)),
    (Opcode.TRUNC, NUW, 3, "unsigned"),
    (Opcode.TRUNC, NSW, 3, "signed"),
    (Opcode.TRUNC, NUW | NSW, 3, None),
]


def cast_image(opcode, claims, source, bits):
    results = (concrete.cast(opcode, claims, value, 4, bits) for value in values_in(members(source)))
    return as_set(result for result in results if result is not None)


@pytest.mark.parametrize(("opcode", "claims", "bits", "_"), CAST_TABLE)
def test_a_cast_leaves_no_result_out(opcode, claims, bits, _):
    for source in every("general", 4):
        inferred = transfer(opcode, None, claims, bits, source)
        assert not cast_image(opcode, claims, source, bits) & ~members(inferred), source


@pytest.mark.parametrize(("opcode", "claims", "bits", "kind"), [row for row in CAST_TABLE if row[-1]])
def test_a_cast_loses_nothing_of_its_own_kind(opcode, claims, bits, kind):
    for source in every(kind, 4):
        best = least_range(bits, cast_image(opcode, claims, source, bits))
        assert view(kind, transfer(opcode, None, claims, bits, source)) == view(kind, best), source


@pytest.mark.parametrize(("opcode", "claims", "bits", "_"), [*CAST_TABLE, (Opcode.ADD, NONE, 4, None)])
def test_inverting_keeps_every_source_of_a_result(opcode, claims, bits, _):
    addend = [] if opcode in CASTS else [Range.constant(4, 5)]
    forward = [(a + 5) % 16 if addend else concrete.cast(opcode, claims, a, 4, bits) for a in range(16)]
    results = mixed(bits, 20) if bits > 2 else every("general", bits)
    for result in results:
        sources = as_set(a for a, b in enumerate(forward) if b is not None and members(result) >> b & 1)
        for source in {*every("unsigned", 4), *every("signed", 4)}:
            kept = members(invert(opcode, claims, source, result, *addend))
            assert not members(source) & sources & ~kept, (source, result)
            assert not kept & ~members(source), (source, result)
