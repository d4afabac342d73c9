"""Changing a bit that isn't demanded must never change one that is."""

from itertools import product

import pytest

from regfuse.analysis.demanded_bits import demanded_bits
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import BINARY, CASTS, Opcode, Predicate, Trait
from regfuse.ssa.types import VOID, integer
from regfuse.ssa.values import Argument, Block, Constant, Operation
from tests.analysis import concrete
from tests.analysis.annotated import check_annotations

I4 = integer(4)
OTHER_OPERANDS = [None, *range(16)]  # unknown, or each constant


def demanded_of(opcode, operands, bits, wanted, detail=None):
    """What the arguments among the operands must get right, for the result's low `wanted` bits."""
    result = Operation(opcode, integer(bits), operands, detail=detail)
    kept = Operation(Opcode.AND, result.type, [result, Constant(result.type, 2**wanted - 1)])
    arguments = [operand for operand in operands if isinstance(operand, Argument)]
    body = Block("", [result, kept, Operation(Opcode.EXIT, VOID, [kept])])
    return demanded_bits(Function("f", arguments, [body]))


def really_needed(results, wanted):
    """The fewest low bits of x that decide the low bits of results[x], and whether it is poison."""
    seen = [None if result is None else result % 2**wanted for result in results]
    return next(bits for bits in range(5) if all(seen[x] == seen[x % 2**bits] for x in range(16)))


def binary_outcomes(opcode):
    for position, other, wanted in product((0, 1), OTHER_OPERANDS, range(1, 5)):
        x = Argument(I4, "x")
        operands = [x, Argument(I4, "y") if other is None else Constant(I4, other)][:: 1 - 2 * position]
        needed = max(
            really_needed(
                [concrete.binary(opcode, Trait.NONE, *(a, b)[:: 1 - 2 * position], 4) for a in range(16)],
                wanted,
            )
            for b in (range(16) if other is None else [other])
        )
        yield (position, other, wanted), demanded_of(opcode, operands, 4, wanted)[x], needed


@pytest.mark.parametrize("opcode", sorted(BINARY))
def test_every_bit_that_matters_is_demanded(opcode):
    assert not [case for case, demanded, needed in binary_outcomes(opcode) if demanded < needed]


@pytest.mark.parametrize("opcode", ["add", "sub", "and", "or", "xor", "shl", "lshr", "ashr"])
def test_no_other_bit_is_demanded(opcode):
    is_shift = opcode in ("shl", "lshr", "ashr")
    for (position, other, wanted), demanded, needed in binary_outcomes(Opcode(opcode)):
        if not is_shift or (position == 0 and other in range(4)):
            assert demanded == needed, (position, other, wanted)


@pytest.mark.parametrize("opcode", sorted(CASTS))
def test_a_cast_demands_exactly_what_matters(opcode):
    x, bits = Argument(I4, "x"), 3 if opcode is Opcode.TRUNC else 6
    for wanted in range(bits + 1):
        needed = really_needed([concrete.cast(opcode, Trait.NONE, a, 4, bits) for a in range(16)], wanted)
        assert demanded_of(opcode, [x], bits, wanted)[x] == needed


@pytest.mark.parametrize("predicate", Predicate)
def test_a_comparison_demands_everything(predicate):
    x = Argument(I4, "x")
    assert demanded_of(Opcode.COMPARE, [x, Constant(I4, 1)], 1, 1, predicate)[x] == 4


def test_demand_follows_copies_and_goes_round_loops(workers):
    text = """
    define i8 @f(i32 %a, i32 %b, i32 %c, ptr %p) {
    entry:
      br label %loop
    loop:
      %hash = phi i32 [ %a, %entry ], [ %chosen, %loop ]       ; 8
      %sliding = phi i32 [ %b, %entry ], [ %slid, %loop ]      ; 32
      %unused = phi i32 [ 0, %entry ], [ %bumped, %loop ]      ; 0
      %bumped = add i32 %unused, 1                             ; 0
      %slid = lshr i32 %sliding, 1                             ; 32
      %scaled = mul i32 %hash, 31                              ; 8
      %mixed = xor i32 %scaled, %slid                          ; 8
      %frozen = freeze i32 %mixed                              ; 8
      %index = add i32 %c, 1                                   ; 32
      %at = getelementptr i8, ptr %p, i32 %index
      %flag = load i1, ptr %at                                 ; 1
      %chosen = select i1 %flag, i32 %frozen, i32 %hash        ; 8
      br i1 %flag, label %loop, label %done
    done:
      %low = trunc i32 %chosen to i8
      ret i8 %low
    }"""
    check_annotations(workers, text, lambda analyses, value: analyses.demanded[value])
