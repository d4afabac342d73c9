"""Finds the wide integers that can be narrowed to their low half, and the operation that computes it.

That half is always exact: a value qualifies only if each of its uses reads nothing else, or can get the rest
back by extending it. So no other value changes in any bit.
"""

from collections.abc import Callable
from typing import NamedTuple

from regfuse.analysis.ranges.domain import Range
from regfuse.analysis.ranges.value_ranges import Ranges
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.evaluate import SHIFTS
from regfuse.ssa.opcodes import BINARY, CASTS, Opcode, Predicate, Trait
from regfuse.ssa.types import all_ones
from regfuse.ssa.values import Operation

_LOW_BITS_DECIDE = frozenset({Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.AND, Opcode.OR, Opcode.XOR})
_COPIES = frozenset({Opcode.PHI, Opcode.SELECT, Opcode.FREEZE, Opcode.PIN})
_UNSIGNED = {
    Opcode.SDIV: Opcode.UDIV,
    Opcode.SREM: Opcode.UREM,
    Opcode.ASHR: Opcode.LSHR,
    Opcode.SMIN: Opcode.UMIN,
    Opcode.SMAX: Opcode.UMAX,
}


class NarrowForm(NamedTuple):
    """An operation as it is at half the width."""

    opcode: Opcode
    predicate: Predicate | None = None
    claims: Trait = Trait.NONE


def fits(values: Range, bits: int, signed: bool) -> bool:
    """Whether every member is the extension of its low bits."""
    if values.is_empty:
        return True
    if signed:
        return -(1 << bits - 1) <= values.smin and values.smax < 1 << bits - 1
    return values.umax < 1 << bits


class NarrowingAnalysis:
    """The largest set of operations that can be narrowed to `bits`, among those that `may_change`."""

    def __init__(
        self, flow: ControlFlow, ranges: Ranges, bits: int, may_change: Callable[[Operation], bool]
    ) -> None:
        self._ranges = ranges
        self._bits = bits
        self._users = flow.function.users()
        # What to do on low halves. That includes comparisons and truncations, whose results stay as they are.
        self.forms = {op: form for op in flow.position if may_change(op) and (form := self._form(op))}
        pending = list(self.forms)
        while pending:
            operation = pending.pop()
            if (
                operation in self.forms
                and self.is_wide(operation)
                and not self._needs_only_low_half(operation, may_change)
            ):
                del self.forms[operation]
                pending += (operand for operand in operation.operands if isinstance(operand, Operation))
        # Those that have to be computed in full, but can be cut short at once.
        self.shortened = [
            operation
            for operation in flow.position
            if self.is_wide(operation) and operation not in self.forms and operation.opcode not in CASTS
            if operation.opcode is not Opcode.PHI and not operation.targets and may_change(operation)
            if self._needs_only_low_half(operation, may_change)
        ]

    def is_wide(self, operation: Operation) -> bool:
        return operation.type.is_integer and self._bits < operation.type.bits <= 2 * self._bits

    def extension(self, user: Operation, position: int) -> Opcode | None:
        """What gives this operand back from its low half, if anything does."""
        values = self._ranges.at(user, position)
        if fits(values, self._bits, signed=False):
            return Opcode.ZEXT
        return Opcode.SEXT if fits(values, self._bits, signed=True) else None

    def _needs_only_low_half(self, value: Operation, may_change: Callable[[Operation], bool]) -> bool:
        return all(
            user in self.forms or (may_change(user) and self.extension(user, position))
            for user in self._users[value]
            for position, operand in enumerate(user.operands)
            if operand is value
        )

    def _form(self, operation: Operation) -> NarrowForm | None:
        opcode, bits = operation.opcode, self._bits
        if opcode is Opcode.TRUNC:
            drops_high_half = operation.type.bits <= bits < operation.operands[0].type.bits
            return NarrowForm(opcode) if drops_high_half else None
        if isinstance(predicate := operation.detail, Predicate):
            return self._comparison(operation, predicate) if operation.operands[0].type.bits > bits else None
        if not self.is_wide(operation) or opcode not in BINARY | _COPIES:
            return None
        if opcode in _COPIES:
            return NarrowForm(opcode)
        left, right = self._ranges.at(operation, 0), self._ranges.at(operation, 1)
        if opcode in SHIFTS and right.umax >= bits:
            return None
        if opcode in _LOW_BITS_DECIDE or opcode is Opcode.SHL:
            return NarrowForm(opcode, claims=self._claims(operation))
        if self._operands_fit(operation, signed=False):
            return NarrowForm(_UNSIGNED.get(opcode, opcode))
        # The least narrow integer divided by -1 overflows, though both operands fit.
        overflows = left.smin == -(1 << bits - 1) and right.holds(all_ones(right.bits))
        if opcode in _UNSIGNED and not (overflows and opcode in (Opcode.SDIV, Opcode.SREM)):
            return NarrowForm(opcode) if self._operands_fit(operation, signed=True) else None
        return None

    def _comparison(self, operation: Operation, predicate: Predicate) -> NarrowForm | None:
        if self._operands_fit(operation, signed=True):  # sign extension keeps both orders
            return NarrowForm(Opcode.COMPARE, predicate)
        if self._operands_fit(operation, signed=False):
            return NarrowForm(Opcode.COMPARE, Predicate(predicate.replace("s", "u")))
        return None

    def _claims(self, operation: Operation) -> Trait:
        """Those that hold at the narrow width. Later analyses need them to see through an extension."""
        if operation.opcode not in (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.SHL):
            return operation.traits & Trait.DISJOINT
        claims, result = Trait.NONE, self._ranges.of(operation)
        for claim, signed in (Trait.NO_UNSIGNED_WRAP, False), (Trait.NO_SIGNED_WRAP, True):
            if self._operands_fit(operation, signed) and fits(result, self._bits, signed):
                claims |= claim
        # Twice the width holds any exact result of narrow operands. Less may have wrapped into range.
        return claims if operation.type.bits == 2 * self._bits else Trait.NONE

    def _operands_fit(self, operation: Operation, signed: bool) -> bool:
        return all(fits(self._ranges.at(operation, position), self._bits, signed) for position in (0, 1))
