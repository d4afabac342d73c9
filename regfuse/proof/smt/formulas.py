"""Builds formulas as SMT-LIB text. Names are numbered in order, so like code gives the very same query."""

from typing import NamedTuple

from regfuse.proof.claims import ClaimedRange

TRUE, FALSE = "true", "false"


class SmtTerm(NamedTuple):
    """A value of the function: a bit vector and a poison flag."""

    value: str  # a bit vector, which means nothing where the term is poison; empty for other than integers
    poison: str
    bits: int


class Script:
    """The declarations and assertions of one query."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._names = 0

    def vector(self, bits: int, equal_to: str | None = None) -> str:
        return self._declare(f"(_ BitVec {bits})", equal_to)

    def flag(self, equal_to: str | None = None) -> str:
        return equal_to if equal_to in (TRUE, FALSE) else self._declare("Bool", equal_to)

    def assume(self, formula: str) -> None:
        if formula != TRUE:
            self._lines.append(f"(assert {formula})")

    def denying(self, goal: str) -> str:
        """A script that has a model only if the goal can be false."""
        return "\n".join([*self._lines, f"(assert {negation(goal)})"])

    def _declare(self, sort: str, equal_to: str | None) -> str:
        name, self._names = f"v{self._names}", self._names + 1
        self._lines.append(f"(declare-const {name} {sort})")
        if equal_to:
            self.assume(equal(name, equal_to))
        return name


def every(*formulas: str) -> str:
    return _joined("and", formulas, TRUE, FALSE)


def either(*formulas: str) -> str:
    return _joined("or", formulas, FALSE, TRUE)


def _joined(operator: str, formulas: tuple[str, ...], neutral: str, decisive: str) -> str:
    rest = [formula for formula in formulas if formula != neutral]
    if decisive in rest or not rest:
        return decisive if rest else neutral
    return f"({operator} {' '.join(rest)})" if rest[1:] else rest[0]


def negation(formula: str) -> str:
    return {TRUE: FALSE, FALSE: TRUE}.get(formula) or f"(not {formula})"


def implies(premise: str, formula: str) -> str:
    return either(negation(premise), formula)


def equal(left: str, right: str) -> str:
    return TRUE if left == right else f"(= {left} {right})"


def choice(flag: str, if_true: str, if_false: str) -> str:
    if flag in (TRUE, FALSE) or if_true == if_false:
        return if_false if flag == FALSE else if_true
    return f"(ite {flag} {if_true} {if_false})"


def number(value: int, bits: int) -> str:
    return f"(_ bv{value % (1 << bits)} {bits})"


def extract(vector: str, first: int, bits: int) -> str:
    return f"((_ extract {first + bits - 1} {first}) {vector})"


def resized(vector: str, old: int, new: int, signed: bool = False) -> str:
    if new <= old:
        return vector if new == old else extract(vector, 0, new)
    return f"((_ {'sign' if signed else 'zero'}_extend {new - old}) {vector})"


def between(vector: str, bits: int, low: int, high: int) -> str:
    """That the vector lies in this interval, counting up from `low` and around the end if need be."""
    if high - low >= (1 << bits) - 1:
        return TRUE
    return f"(bvule (bvsub {vector} {number(low, bits)}) {number(high - low, bits)})"


def is_empty(values: ClaimedRange) -> bool:
    return values.umin > values.umax or values.smin > values.smax


def among(vector: str, values: ClaimedRange) -> str:
    """That the vector is a member of the range."""
    if is_empty(values):
        return FALSE
    bits, known = values.bits, values.zeros | values.ones
    spans = dict.fromkeys([(values.umin, values.umax), (values.smin, values.smax)])
    pattern = equal(f"(bvand {vector} {number(known, bits)})", number(values.ones, bits)) if known else TRUE
    return every(*(between(vector, bits, *span) for span in spans), pattern)


def lies_in(term: SmtTerm, values: ClaimedRange) -> str:
    """That the term is poison, or a member of the range."""
    return either(term.poison, among(term.value, values))


def refines(new: SmtTerm, old: SmtTerm, bits: int) -> str:
    """Where the old one isn't poison, neither is the new, and these low bits are the same."""
    same = equal(*(resized(term.value, term.bits, bits) for term in (new, old))) if bits else TRUE
    return either(old.poison, every(negation(new.poison), same))


def shortest_span(values: ClaimedRange) -> tuple[int, int]:
    return min((values.umin, values.umax), (values.smin, values.smax), key=lambda span: span[1] - span[0])


def described(values: ClaimedRange) -> str:
    """The range in words, for a message."""
    if is_empty(values):
        return "no value"
    low, high = shortest_span(values)
    step = (~(values.zeros | values.ones) & ((values.zeros | values.ones) + 1)) if low < high else 1
    return f"{low}..{high}" + (f" in steps of {step}" if step > 1 else "")
