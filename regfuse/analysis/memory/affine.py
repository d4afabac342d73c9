"""Affine forms: an integer as a constant plus a weighted sum of atoms, modulo a power of two."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from regfuse.analysis.ranges.domain import Range
from regfuse.analysis.ranges.transfer import add, transfer
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.types import all_ones, as_signed
from regfuse.ssa.values import Bounds, Value

WIDEST = 64


@dataclass(frozen=True, eq=False, slots=True)
class Atom:
    """An existing value, or an operation on two forms; read as a signed or an unsigned number."""

    number: int
    values: Range
    signed: bool
    source: Value | None = None
    opcode: Opcode | None = None
    operands: tuple["AffineForm", ...] = ()

    @property
    def span(self) -> Bounds:
        return self.values.signed if self.signed else self.values.unsigned


Term = tuple[Atom, int]


class AffineForm(NamedTuple):
    """`constant + sum(atom * weight)`, with its terms in a fixed order so that equal forms compare equal."""

    constant: int = 0
    terms: tuple[Term, ...] = ()

    @staticmethod
    def of(constant: int, terms: Iterable[Term], bits: int = WIDEST) -> "AffineForm":
        weights, mask = dict[Atom, int](), all_ones(bits)
        for atom, weight in terms:
            weights[atom] = (weights.get(atom, 0) + weight) & mask
        ordered = sorted(filter(weights.__getitem__, weights), key=lambda atom: atom.number)
        return AffineForm(
            as_signed(constant & mask, bits), tuple((a, as_signed(weights[a], bits)) for a in ordered)
        )

    def plus(self, other: "AffineForm", times: int = 1) -> "AffineForm":
        scaled = ((atom, weight * times) for atom, weight in other.terms)
        return AffineForm.of(self.constant + other.constant * times, [*self.terms, *scaled])

    def wrapped(self, bits: int) -> "AffineForm":
        return AffineForm.of(self.constant, self.terms, bits)

    @property
    def span(self) -> Bounds:
        low = high = self.constant
        for atom, weight in self.terms:
            least, greatest = atom.span if weight > 0 else atom.span[::-1]
            low, high = low + least * weight, high + greatest * weight
        return low, high

    def fits(self, bits: int, signed: bool) -> bool:
        (low, high), floor = self.span, -(1 << bits - 1) if signed else 0
        return floor <= low and high <= floor + all_ones(bits)

    def range(self, bits: int) -> Range:
        total = Range.constant(bits, self.constant)
        for atom, weight in self.terms:
            resize = Opcode.TRUNC if atom.values.bits >= bits else Opcode.SEXT if atom.signed else Opcode.ZEXT
            values = transfer(resize, None, Trait.NONE, bits, atom.values)
            weighted = transfer(Opcode.MUL, None, Trait.NONE, bits, values, Range.constant(bits, weight))
            total = add(total, weighted)
        return total

    def split(self, bits: int) -> tuple["AffineForm", "AffineForm"]:
        """A low part, and a part that is a multiple of `2 ** bits` by its weights."""
        low = AffineForm(
            self.constant & all_ones(bits), tuple(term for term in self.terms if term[1] & all_ones(bits))
        )
        return low, self.plus(low, -1)
