from itertools import product

import pytest

from regfuse.ssa.builder import Builder
from regfuse.ssa.evaluate import evaluate
from regfuse.ssa.opcodes import BINARY, CASTS, Opcode, Predicate, Trait
from regfuse.ssa.simplify import simplified
from regfuse.ssa.types import FLAG, integer
from regfuse.ssa.values import Argument, Constant, Operation
from tests.analysis import concrete

I4 = integer(4)
PAIRS = list(product(range(16), repeat=2))


@pytest.mark.parametrize("opcode", sorted(BINARY))
def test_binary_opcodes(opcode):
    for a, b in PAIRS:
        overflows = opcode in ("sdiv", "srem") and (a, b) == (8, 15)  # undefined, so any result will do
        assert overflows or evaluate(opcode, None, [a, b], 4, 4) == concrete.binary(
            opcode, Trait.NONE, a, b, 4
        )


@pytest.mark.parametrize("predicate", Predicate)
def test_predicates_with_their_negations_and_swaps(predicate):
    for a, b in PAIRS:
        expected = concrete.relation(predicate, a, b, 4)
        assert evaluate(Opcode.COMPARE, predicate, [a, b], 4, 1) == expected
        assert evaluate(Opcode.COMPARE, predicate.swapped, [b, a], 4, 1) == expected
        assert evaluate(Opcode.COMPARE, predicate.negated, [a, b], 4, 1) != expected


@pytest.mark.parametrize("opcode", sorted(CASTS))
def test_casts(opcode):
    bits = 2 if opcode is Opcode.TRUNC else 7
    for a in range(16):
        assert evaluate(opcode, None, [a], 4, bits) == concrete.cast(opcode, Trait.NONE, a, 4, bits)


@pytest.mark.parametrize("opcode", sorted(BINARY))
def test_an_identity_holds_for_every_value_of_the_other_operand(opcode):
    x = Argument(I4, "x")
    for constant, order in product(range(16), (1, -1)):
        simple = simplified(Operation(opcode, I4, [x, Constant(I4, constant)][::order]))
        for value in range(16) if simple else ():
            expected = concrete.binary(opcode, Trait.NONE, *(value, constant)[::order], 4)
            assert expected == (value if simple is x else simple.value)


def test_the_builder_emits_only_what_does_something():
    x, emitted = Argument(I4, "x"), []
    builder = Builder(emitted)
    assert builder.and_(builder.mul(builder.shl(builder.add(x, 0), 0), 1), -1) is x
    assert builder.select(Constant(FLAG, 0), x, 3) == builder.freeze(Constant(I4, 3)) == Constant(I4, 3)
    assert builder.resize(Constant(I4, -2), integer(8), signed=True) == Constant(integer(8), 254)
    assert not emitted
    assert [builder.sub(Constant(I4, 0), x), builder.pin(Constant(I4, 1))] == emitted
    assert not any(operation.traits for operation in emitted)
