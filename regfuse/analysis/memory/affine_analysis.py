"""Finds the affine form of each integer, so that what two addresses have in common can be seen.

    sext ((i + 3) * 4)    =>    12 + 4 * sext i        if nothing wraps

Constants are drawn out through products, extensions, shifts and masks wherever ranges or no-wrap
claims allow. Atoms are shared between forms, so nothing known only at one place is recorded in one.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

from regfuse.analysis.memory.affine import WIDEST, AffineForm, Atom
from regfuse.analysis.ranges.domain import Range
from regfuse.analysis.ranges.transfer import exact_spans, transfer
from regfuse.analysis.ranges.value_ranges import Ranges
from regfuse.ssa.opcodes import CASTS, Opcode, Trait
from regfuse.ssa.types import all_ones
from regfuse.ssa.values import Constant, Operation, Value

_MOST_TERMS = 12
_SUMS = frozenset({Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.SHL, Opcode.OR})
_SEEN_THROUGH = _SUMS | CASTS | {Opcode.AND, Opcode.XOR, Opcode.LSHR}


class _Forms(NamedTuple):
    """A value's form modulo its width, and the forms of its two extensions to the widest."""

    wrapping: AffineForm
    unsigned: AffineForm
    signed: AffineForm


class AffineForms:
    """The affine forms of a function's integers, each computed when first asked for."""

    def __init__(self, ranges: Ranges, undefined: Collection[Value]) -> None:
        self._ranges = ranges
        self._undefined = undefined
        self._atoms: dict[object, Atom] = {}
        self._forms: dict[Value, _Forms] = {}

    def sign_extended(self, value: Value) -> AffineForm:
        """A form equal to the value's sign extension, modulo `2 ** WIDEST`, unless the value is poison."""
        return self._forms_of(value).signed

    def wrapping(self, value: Value) -> AffineForm:
        """A form equal to the value modulo its own width, so it sees through sums that may wrap."""
        return self._forms_of(value).wrapping

    def _forms_of(self, value: Value) -> _Forms:
        pending = [value]
        while pending:
            operation = self._seen_through(top := pending[-1])
            waiting = [v for v in operation.operands if v not in self._forms] if operation else []
            if waiting:
                pending += waiting
            elif pending.pop() not in self._forms:
                self._forms[top] = self._analyse(top, operation)
        return self._forms[value]

    def _seen_through(self, value: Value) -> Operation | None:
        if not isinstance(value, Operation) or value.opcode not in _SEEN_THROUGH:
            return None
        if value.operands[0].type.bits > WIDEST:
            return None
        # Multiplied out, a product reads a factor twice, and an undefined one may differ each time.
        if value.opcode is Opcode.MUL and value in self._undefined:
            return value if any(isinstance(factor, Constant) for factor in value.operands) else None
        return value

    def _analyse(self, value: Value, operation: Operation | None) -> _Forms:
        if isinstance(value, Constant):
            return _Forms(AffineForm(value.signed), AffineForm.of(value.value, ()), AffineForm(value.signed))
        bits, values = value.type.bits, self._ranges.of(value)
        values = Range.full(bits) if values.is_empty else values
        wrapping = self._wrapping(operation) if operation else None
        if wrapping is None or len(wrapping.terms) > _MOST_TERMS:
            operation, wrapping = None, self._as_atom(value, values, signed=True)
        wrapping = wrapping.wrapped(bits)

        def extended(signed: bool) -> AffineForm | None:
            if bits == WIDEST or wrapping.fits(bits, signed):
                return wrapping
            form = self._without_wrapping(operation, signed) if operation else None
            return form if form and len(form.terms) <= _MOST_TERMS else None

        unsigned, signed = extended(False), extended(True)
        if values.smin >= 0:
            unsigned = signed = unsigned or signed
        return _Forms(
            wrapping,
            unsigned or self._as_atom(value, values, False),
            signed or self._as_atom(value, values, True),
        )

    def _as_atom(self, value: Value, values: Range, signed: bool) -> AffineForm:
        if values.only_value is not None:
            return AffineForm.of(values.smin if signed else values.umin, ())
        signed = signed and values.smin < 0
        return self._atom((value, signed), lambda number: Atom(number, values, signed, value))

    def _wrapping(self, operation: Operation) -> AffineForm | None:
        opcode, bits = operation.opcode, operation.type.bits
        first = self._forms[operation.operands[0]]
        if opcode is Opcode.TRUNC:
            return first.wrapping
        if opcode in CASTS:
            is_unsigned = opcode is Opcode.ZEXT and Trait.NON_NEGATIVE not in operation.traits
            return first.unsigned if is_unsigned else first.signed
        left, right = first.wrapping, self._forms[operation.operands[1]].wrapping
        if opcode is Opcode.LSHR:
            return self._shifted_right(left, right, bits)
        if opcode in _SUMS and (opcode is not Opcode.OR or self._is_disjoint(operation)):
            return self._sum(operation, left, right, bits)
        return self._bitwise(opcode, left, right, bits)

    def _without_wrapping(self, operation: Operation, signed: bool) -> AffineForm | None:
        opcode, bits = operation.opcode, operation.type.bits
        if opcode is Opcode.ZEXT or (opcode is Opcode.SEXT and signed):
            return self._wrapping(operation)
        if opcode not in _SUMS:
            return None
        if opcode is Opcode.OR:
            is_exact = self._is_disjoint(operation)
        else:
            is_exact = (Trait.NO_SIGNED_WRAP if signed else Trait.NO_UNSIGNED_WRAP) in operation.traits
        operands = [self._ranges.at(operation, position) for position in (0, 1)]
        if not is_exact and opcode in (Opcode.ADD, Opcode.SUB, Opcode.MUL):
            low, high = exact_spans(opcode, *operands)[signed]
            is_exact = AffineForm(low).fits(bits, signed) and AffineForm(high).fits(bits, signed)
        forms = (self._forms[operand] for operand in operation.operands)
        left, right = (form.signed if signed else form.unsigned for form in forms)
        return self._sum(operation, left, right, WIDEST) if is_exact else None

    def _is_disjoint(self, operation: Operation) -> bool:
        zeros = self._ranges.at(operation, 0).zeros | self._ranges.at(operation, 1).zeros
        return Trait.DISJOINT in operation.traits or zeros == all_ones(operation.type.bits)

    def _sum(self, operation: Operation, left: AffineForm, right: AffineForm, bits: int) -> AffineForm | None:
        if operation.opcode is Opcode.SHL:
            is_plain = not right.terms and 0 <= right.constant < operation.type.bits
            return AffineForm().plus(left, 1 << right.constant) if is_plain else None
        if operation.opcode is not Opcode.MUL:
            return left.plus(right, -1 if operation.opcode is Opcode.SUB else 1)
        factors = AffineForm(0, left.terms), AffineForm(0, right.terms)
        outer = (
            AffineForm(left.constant * right.constant)
            .plus(factors[0], right.constant)
            .plus(factors[1], left.constant)
        )
        if left.terms and right.terms:
            return outer.plus(self._operation(Opcode.MUL, *factors, bits))
        return outer

    def _bitwise(self, opcode: Opcode, left: AffineForm, right: AffineForm, bits: int) -> AffineForm:
        """Adding a multiple of a power of two commutes with whatever happens to the bits below it."""
        left, right = sorted(
            (left, right), key=lambda form: (bool(form.terms), form.range(bits).umax), reverse=True
        )
        mask = right.range(bits)
        low, high = left.split(mask.umax.bit_length())
        values = low.range(bits)
        if opcode is Opcode.AND:
            clears_nothing = values.zeros | mask.ones == all_ones(bits)
            return low if clears_nothing else self._operation(opcode, low, right, bits)
        if values.zeros | mask.zeros == all_ones(bits):
            return left.plus(right)
        return high.plus(self._operation(opcode, low, right, bits))

    def _shifted_right(self, value: AffineForm, amount: AffineForm, bits: int) -> AffineForm | None:
        if amount.terms or not 0 <= amount.constant < bits:
            return None
        low, high = value.split(amount.constant)
        if not (value.fits(bits, signed=False) and low.fits(bits, signed=False)):
            low, high = value, AffineForm()
        shifted = AffineForm.of(
            high.constant >> amount.constant, ((a, w >> amount.constant) for a, w in high.terms)
        )
        return shifted.plus(self._operation(Opcode.LSHR, low, amount, bits))

    def _operation(self, opcode: Opcode, left: AffineForm, right: AffineForm, bits: int) -> AffineForm:
        operands = left.wrapped(bits), right.wrapped(bits)
        values = transfer(opcode, None, Trait.NONE, bits, *(form.range(bits) for form in operands))
        if values.only_value is not None:
            return AffineForm(values.smin)
        signed = values.smin < 0
        return self._atom((opcode, operands, bits), lambda n: Atom(n, values, signed, None, opcode, operands))

    def _atom(self, key: object, make: Callable[[int], Atom]) -> AffineForm:
        if key not in self._atoms:
            self._atoms[key] = make(len(self._atoms))
        return AffineForm(0, ((self._atoms[key], 1),))
