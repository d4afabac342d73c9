"""The semantics of each integer operation, poison included, as LLVM's language reference has it."""

from collections.abc import Sequence

from regfuse.proof.smt.formulas import (
    FALSE,
    Script,
    SmtTerm,
    choice,
    either,
    equal,
    every,
    extract,
    negation,
    number,
    resized,
)
from regfuse.ssa.formulas import Expression
from regfuse.ssa.opcodes import Opcode, Predicate, Trait
from regfuse.ssa.types import integer
from regfuse.ssa.values import Constant, Leaf, Operation

_VECTOR_OPERATORS = {
    Opcode.ADD: "bvadd",
    Opcode.SUB: "bvsub",
    Opcode.MUL: "bvmul",
    Opcode.UDIV: "bvudiv",
    Opcode.SDIV: "bvsdiv",
    Opcode.UREM: "bvurem",
    Opcode.SREM: "bvsrem",
    Opcode.SHL: "bvshl",
    Opcode.LSHR: "bvlshr",
    Opcode.ASHR: "bvashr",
    Opcode.AND: "bvand",
    Opcode.OR: "bvor",
    Opcode.XOR: "bvxor",
}
_EXTREMES = {Opcode.UMIN: "bvule", Opcode.UMAX: "bvuge", Opcode.SMIN: "bvsle", Opcode.SMAX: "bvsge"}
_CASTS = (Opcode.ZEXT, Opcode.SEXT, Opcode.TRUNC)
_OTHERS = (Opcode.COMPARE, Opcode.SELECT, Opcode.FREEZE, Opcode.PIN)
DIVISIONS = frozenset({Opcode.UDIV, Opcode.SDIV, Opcode.UREM, Opcode.SREM})
MODELLED = frozenset({*_VECTOR_OPERATORS, *_EXTREMES, *_CASTS, *_OTHERS})


def is_modelled(operation: Operation) -> bool:
    return operation.opcode in MODELLED and operation.type.is_integer


def is_set(flag: SmtTerm) -> str:
    return equal(flag.value, "#b1")


def compared(predicate: Predicate, left: str, right: str) -> str:
    if predicate in (Predicate.EQ, Predicate.NE):
        return equal(left, right) if predicate is Predicate.EQ else negation(equal(left, right))
    return f"(bv{predicate} {left} {right})"


def result_of(script: Script, operation: Operation, traits: Trait, operands: Sequence[SmtTerm]) -> SmtTerm:
    """The operation's result on these operands, if it has the no-wrap and like flags in `traits`."""
    opcode, bits, first = operation.opcode, operation.type.bits, operands[0]
    if opcode is Opcode.PIN:
        return first
    if opcode is Opcode.FREEZE:
        anything = script.vector(bits) if first.poison != FALSE else first.value
        return SmtTerm(choice(first.poison, anything, first.value), FALSE, bits)
    if opcode is Opcode.SELECT:
        _, if_true, if_false = operands
        poison = either(first.poison, choice(is_set(first), if_true.poison, if_false.poison))
        return SmtTerm(choice(is_set(first), if_true.value, if_false.value), poison, bits)
    value = _value(operation, operands)
    broken = _broken_claims(opcode, traits, value, bits, operands)
    return SmtTerm(
        value, either(*(operand.poison for operand in operands), *broken, traps(opcode, operands)), bits
    )


def result_of_formula(script: Script, formula: Expression, operands: Sequence[SmtTerm]) -> SmtTerm:
    """The result of an opaque operation with this formula."""
    if isinstance(formula, Leaf):
        return operands[formula.number]
    if isinstance(formula, Constant):
        return SmtTerm(number(formula.value, formula.type.bits), FALSE, formula.type.bits)
    step = Operation(formula.opcode, integer(formula.bits), detail=formula.detail)
    parts = [result_of_formula(script, part, operands) for part in formula.operands]
    value, poison, bits = result_of(script, step, Trait.NONE, parts)
    return SmtTerm(script.vector(bits, value), script.flag(poison), bits)


def traps(opcode: Opcode, operands: Sequence[SmtTerm]) -> str:
    """When LLVM makes the operation undefined behaviour. For a shader or new code, it counts as poison."""
    if opcode not in DIVISIONS:
        return FALSE
    (left, left_is_poison, bits), right = operands[0], operands[1].value
    overflows = every(
        negation(left_is_poison), equal(left, number(1 << bits - 1, bits)), equal(right, number(-1, bits))
    )
    return either(equal(right, number(0, bits)), overflows if opcode in (Opcode.SDIV, Opcode.SREM) else FALSE)


def _value(operation: Operation, operands: Sequence[SmtTerm]) -> str:
    opcode, left, right = operation.opcode, operands[0].value, operands[-1].value
    if opcode in _CASTS:
        return resized(left, operands[0].bits, operation.type.bits, signed=opcode is Opcode.SEXT)
    if opcode in _EXTREMES:
        return choice(f"({_EXTREMES[opcode]} {left} {right})", left, right)
    if isinstance(operation.detail, Predicate):
        return choice(compared(operation.detail, left, right), "#b1", "#b0")
    return f"({_VECTOR_OPERATORS[opcode]} {left} {right})"


def _broken_claims(
    opcode: Opcode, traits: Trait, value: str, bits: int, operands: Sequence[SmtTerm]
) -> list[str]:
    left, right, width = operands[0].value, operands[-1].value, operands[0].bits
    zero, broken = number(0, width), []
    if opcode in (Opcode.SHL, Opcode.LSHR, Opcode.ASHR):
        broken.append(f"(bvuge {right} {number(width, width)})")
    for claim, signed in (Trait.NO_UNSIGNED_WRAP, False), (Trait.NO_SIGNED_WRAP, True):
        if claim in traits:
            broken.append(negation(_is_exact(opcode, signed, value, bits, operands)))
    if Trait.EXACT in traits:
        remainder = f"({'bvsrem' if opcode is Opcode.SDIV else 'bvurem'} {left} {right})"
        is_exact = equal(remainder, zero) if opcode in DIVISIONS else equal(f"(bvshl {value} {right})", left)
        broken.append(negation(is_exact))
    if Trait.DISJOINT in traits:
        broken.append(negation(equal(f"(bvand {left} {right})", zero)))
    if Trait.NON_NEGATIVE in traits:
        broken.append(f"(bvslt {left} {zero})")
    if Trait.SAME_SIGN in traits:
        broken.append(negation(equal(extract(left, width - 1, 1), extract(right, width - 1, 1))))
    return broken


def _is_exact(opcode: Opcode, signed: bool, value: str, bits: int, operands: Sequence[SmtTerm]) -> str:
    """Whether the result is the one that unbounded integers would give."""
    left, right = operands[0], operands[-1]
    if opcode is Opcode.TRUNC:
        return equal(resized(value, bits, left.bits, signed), left.value)
    if opcode is Opcode.SHL:
        return equal(f"({'bvashr' if signed else 'bvlshr'} {value} {right.value})", left.value)
    wide = 2 * bits if opcode is Opcode.MUL else bits + 1
    exact = (
        f"({_VECTOR_OPERATORS[opcode]} {' '.join(resized(t.value, bits, wide, signed) for t in operands)})"
    )
    return equal(resized(value, bits, wide, signed), exact)
