"""The checker's formulas against the tests' own reading of LLVM, on every three-bit input and on poison."""

from functools import partial
from itertools import product

import pytest

from regfuse.proof.smt.formulas import FALSE, TRUE, Script, SmtTerm, equal, every, negation, number
from regfuse.proof.smt.semantics import MODELLED, result_of
from regfuse.proof.smt.solver import SmtSolver
from regfuse.ssa.opcodes import BINARY, Opcode, Predicate, Trait
from regfuse.ssa.types import integer
from regfuse.ssa.values import Operation
from tests.analysis import concrete
from tests.analysis.concrete import NSW, NUW

BITS, NONE, POISON = 3, Trait.NONE, None
CLAIMS = {
    **dict.fromkeys(("add", "sub", "mul", "shl", "trunc"), (NUW, NSW, NUW | NSW)),
    **dict.fromkeys(("udiv", "sdiv", "lshr", "ashr"), (Trait.EXACT,)),
    "or": (Trait.DISJOINT,),
    "zext": (Trait.NON_NEGATIVE,),
}


def with_claims(opcodes):
    return [(opcode, claims) for opcode in sorted(opcodes) for claims in (NONE, *CLAIMS.get(opcode, ()))]


def strictly(meaning):
    return lambda *operands: POISON if POISON in operands else meaning(*operands)


def agrees(workers, opcode, claims, widths, bits, meaning, detail=None):
    script, facts = Script(), []
    operation = Operation(opcode, integer(bits), [], detail=detail)
    for values in product(*([*range(1 << width), POISON] for width in widths)):
        operands = [
            SmtTerm(script.vector(width), TRUE, width)
            if value is POISON
            else SmtTerm(number(value, width), FALSE, width)
            for value, width in zip(values, widths, strict=True)
        ]
        result, expected = result_of(script, operation, claims, operands), meaning(*values)
        is_same = every(negation(result.poison), equal(result.value, number(expected or 0, bits)))
        facts.append(result.poison if expected is POISON else is_same)
    return SmtSolver(workers).solve(script.denying(every(*facts))).status == "unsat"


@pytest.mark.parametrize(("opcode", "claims"), with_claims(BINARY & MODELLED), ids=str)
def test_arithmetic(workers, opcode, claims):
    meaning = strictly(partial(concrete.binary, opcode, claims, bits=BITS))
    assert agrees(workers, opcode, claims, (BITS, BITS), BITS, meaning)


@pytest.mark.parametrize(("opcode", "claims"), with_claims((Opcode.ZEXT, Opcode.SEXT, Opcode.TRUNC)), ids=str)
def test_casts(workers, opcode, claims):
    bits = 2 if opcode is Opcode.TRUNC else 5
    meaning = strictly(partial(concrete.cast, opcode, claims, bits=BITS, result_bits=bits))
    assert agrees(workers, opcode, claims, (BITS,), bits, meaning)


@pytest.mark.parametrize("predicate", Predicate)
def test_comparisons(workers, predicate):
    for claims in NONE, Trait.SAME_SIGN:
        meaning = strictly(partial(concrete.compare, predicate, claims, bits=BITS))
        assert agrees(workers, Opcode.COMPARE, claims, (BITS, BITS), 1, meaning, predicate)


def test_a_select_ignores_poison_in_the_other_arm(workers):
    def meaning(flag, if_true, if_false):
        return POISON if flag is POISON else if_true if flag else if_false

    assert agrees(workers, Opcode.SELECT, NONE, (1, 2, 2), 2, meaning)
    assert not agrees(workers, Opcode.SELECT, NONE, (1, 2, 2), 2, strictly(meaning))


def test_frozen_poison_may_be_any_value(workers):
    script = Script()
    poison = SmtTerm(number(0, BITS), TRUE, BITS)
    frozen = result_of(script, Operation(Opcode.FREEZE, integer(BITS), []), NONE, [poison])
    assert frozen.poison == FALSE
    assert SmtSolver(workers).solve(script.denying(equal(frozen.value, poison.value))).status == "sat"
