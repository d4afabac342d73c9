"""Finds the code that no launch may reach, since a condition follows from the declared range of an argument.

Intervals are followed through integer arithmetic while they stay clear of the sign bit, so nothing wraps, and
signed and unsigned instructions agree.
"""

import operator
import re
from collections.abc import Callable, Sequence
from functools import cache

from regfuse.runtime.signature.model import IntegerRange
from regfuse.runtime.verify.coverage.listing import ArgumentOperand, ListedInstruction, Listing, Operand
from regfuse.support.graphs import reachable

Ranges = Sequence[tuple[int, int, IntegerRange]]  # by the argument's position, and the offset in it

_COMPARISON = re.compile(
    r"setp\.(eq|ne|[lg][te])\.([bsu])\d+ ;_,_,_$|icmp (?:samesign )?([su]?)(eq|ne|[lg][te]) i\d+ "
)
_LOGIC = re.compile(r"(?:and|or)(?:\.pred ;_,_,_| i1 _, _)$")
_ARITHMETIC = re.compile(r"\w+(?:\.lo|\.wide)?\.[bsu]\d+ ;_,_,_$|\w+ (?:exact )?i\d+ _, _$")
_RESIZING = re.compile(r"cvt\.[su]\d+\.[su]\d+ ;_,_$|(?:[sz]ext|trunc) i\d+ _ to i\d+$")
# Each is monotonic in either operand, so its extremes are at the corners.
_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.floordiv,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "min": min,
    "max": max,
}
_MOST_DEPTH = 16


class RangeConditions:
    """Decides the branches and selects whose outcome follows from the arguments' ranges."""

    def __init__(self, listing: Listing, ranges: Ranges) -> None:
        self._listing = listing
        self._ranges = ranges
        self._interval = cache(self._find_interval)
        self._truth = cache(self._find_truth)

    def outcome(self, step: ListedInstruction) -> bool | None:
        """Of a branch or a select, if every launch gives the same."""
        if not self._ranges or step.kind not in ("branch", "select") or not step.operands:
            return None
        truth = self._truth(step.operands[0], _MOST_DEPTH)
        return None if truth is None else truth != ("!" in step.spelling)

    def ruled_out(self) -> set[int]:
        """The blocks that no launch may enter."""
        if not self._ranges:
            return set()
        listing = self._listing
        entries = (block for block in listing.blocks if not listing.predecessors.get(block))
        reached = reachable(entries, lambda block: listing.successors[block] - self._never_taken(block))
        return listing.blocks.keys() - reached

    def _never_taken(self, block: int) -> set[int]:
        listing = self._listing
        branch = next((step for step in listing.blocks[block] if step.kind == "branch"), None)
        if not branch or branch.spelling.startswith("switch") or (is_taken := self.outcome(branch)) is None:
            return set()
        targets = [label.block for name in branch.operands[1:] for label in listing.definitions[name]]
        sides = [*targets, block + 1][:2]  # PTX falls through
        return {sides[is_taken]} - {sides[not is_taken]} if targets else set()

    def _definition(self, operand: Operand, depth: int) -> ListedInstruction | None:
        steps = self._listing.definitions[operand]
        return steps[0] if depth and len(steps) == 1 and steps[0].guard is None else None

    def _find_truth(self, condition: Operand, depth: int) -> bool | None:
        if not (test := self._definition(condition, depth)):
            return None
        if _LOGIC.match(test.spelling):
            truths, decisive = {self._truth(each, depth - 1) for each in test.operands}, test.kind == "or"
            return decisive if decisive in truths else None if None in truths else not decisive
        found = _COMPARISON.match(test.spelling)
        if not found or len(test.operands) != 2 or not isinstance(bound := test.operands[1], int):
            return None
        compare, is_signed = getattr(operator, found[1] or found[4]), "s" in found.group(2, 3)
        bits = _width(test.spelling)
        candidates = [each for each in self._declared(test.operands[0]) if each.bits == bits]
        if values := self._interval(test.operands[0], depth):
            candidates.append(IntegerRange(bits, values[0], values[1] - values[0] + 1))
        size = 1 << bits
        least = -size // 2 if is_signed else 0
        for allowed in candidates:
            low, constant = ((number - least) % size + least for number in (allowed.first, bound))
            high = low + allowed.count - 1
            outcomes = {compare(value, constant) for value in (low, high, min(max(constant, low), high))}
            if high < least + size and len(outcomes) == 1:
                return bool(outcomes.pop())
        return None

    def _declared(self, operand: Operand) -> list[IntegerRange]:
        """Of an argument or a field that is read whole."""
        if not isinstance(operand, ArgumentOperand):
            return []
        ranges = (each for at, offset, each in self._ranges if (at, offset) == operand[:2])
        return [each for each in ranges if not operand.type or _width(operand.type) == each.bits]

    def _find_interval(self, operand: Operand, depth: int) -> tuple[int, int] | None:
        """Its least value and its greatest."""
        if isinstance(operand, int):
            return operand, operand
        for allowed in self._declared(operand):
            if found := _without_sign(allowed.first, allowed.first + allowed.count - 1, allowed.bits):
                return found
        step = self._definition(operand, depth)
        if not step or not (_ARITHMETIC.match(step.spelling) or _RESIZING.match(step.spelling)):
            return None
        bits, sources = _width(step.spelling), [self._interval(each, depth - 1) for each in step.operands]
        match sources:
            case [(low, high)] if _RESIZING.match(step.spelling):
                return _without_sign(low, high, bits)
            case [(low, high), (least, most)] if _without_sign(low, high, bits):
                if step.kind == "and" and least == most:
                    return _without_sign(0, min(high, most & (1 << high.bit_length()) - 1), bits)
                floor = {"add": least, "div": 1}.get(step.kind, 0)
                ceiling = bits if step.kind in ("shl", "shr") else 1 << bits - 1
                if step.kind in _OPERATIONS and floor <= least and most < ceiling:
                    corners = [_OPERATIONS[step.kind](a, b) for a in (low, high) for b in (least, most)]
                    return _without_sign(min(corners), max(corners), bits)
        return None


def _width(spelling: str) -> int:
    """That of the narrowest type in it."""
    return min(map(int, re.findall(r"\d+", spelling)))


def _without_sign(low: int, high: int, bits: int) -> tuple[int, int] | None:
    return (low, high) if low >= 0 and high < 1 << bits - 1 else None
