"""What a pass claims of a packing, and what the checker answers. This is all that the two share.

The checker believes none of it. A wrong claim can only make a proof fail.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Predicate
from regfuse.ssa.values import Block, Operation, Value


class ClaimedRange(NamedTuple):
    """A range as plain data: both intervals, and known bits. It is empty if an interval is reversed."""

    bits: int
    umin: int
    umax: int
    smin: int
    smax: int
    zeros: int
    ones: int


class StepClaim(NamedTuple):
    """A new value is an earlier one plus a member of `relative`, or else a member of `absolute`."""

    relative: ClaimedRange
    absolute: ClaimedRange


class ExitTest(NamedTuple):
    """A loop goes on only while `phi + offset`, cut to the bound's width, stands in this relation to it."""

    phi: Operation
    offset: int
    predicate: Predicate
    bound: Value


class CellsClaim(NamedTuple):
    """The layout of a local array, and the range of all its cells."""

    pitch: int  # bytes from one to the next
    values: ClaimedRange


class RangeClaims(Protocol):
    """Claims about a function as it was before the rewrite. A value lies in its range, or is poison."""

    def of(self, value: Value) -> ClaimedRange: ...

    def at(self, user: Operation, position: int) -> ClaimedRange: ...

    def is_well_defined(self, value: Value) -> bool:
        """Of local storage, this speaks of every cell."""

    def cells(self, storage: Operation) -> CellsClaim | None: ...

    def step(self, operation: Operation) -> StepClaim | None:
        """Of a loop's phi over one trip, or of what a store writes over a cell of the same array."""

    def most_back_edges(self, header: Block) -> int | None: ...

    def exit_tests(self, header: Block) -> Sequence[ExitTest]: ...


class FieldClaim(NamedTuple):
    """Some bits of a variable, which stand for `base + contents * scale`."""

    variable: Value
    offset: int
    bits: int
    base: int
    scale: int
    always_fits: bool = False  # otherwise the value is cut to fit, and need only fit where it is read


@dataclass
class WordClaims:
    """Which field of which word holds each packed value.

    The function still has all its operations, and the words are variables that it loads and stores.
    """

    word_bits: int
    fields: Mapping[Value, FieldClaim]
    demanded: Mapping[Value, int]  # how many low bits of a value matter
    shortened: Sequence[Value]  # those that are stored without the rest
    puts: dict[Operation, Value] = field(default_factory=dict)  # what a store adds to its word
    relies: dict[Value, Value] = field(default_factory=dict)  # new code, and what it takes a field to hold


@dataclass(frozen=True)
class ArrayClaim:
    """How an array's cells are laid out in words.

    Each access is still there, just after the code that is to replace it.
    """

    storage: Operation
    words: Mapping[Value, Value]  # variables, in order, and what each starts as
    per_word: int
    stride: int  # bits from one cell to the next
    bits: int
    base: int
    scale: int
    results: Mapping[Value, Value]  # what is to stand for each load


@dataclass(frozen=True, kw_only=True)
class Proof:
    """The checker's answer on one word or one array."""

    packing: str = ""
    verdict: Literal["proved", "refuted", "unknown"]
    reason: str | None = None  # the claim that failed, or that could not be decided
    counterexample: Mapping[str, str] = field(default_factory=dict)  # values by name
    assumed: tuple[str, ...] = ()  # the promises of the user and the IR that a proof rests on


class PackingCheck(Protocol):
    """The check of one rewrite, which remembers the function as it was before."""

    def of_words(self, claims: WordClaims) -> Mapping[Hashable, Proof]:
        """A proof for each variable."""

    def of_arrays(self, claims: Sequence[ArrayClaim]) -> Mapping[Hashable, Proof]:
        """A proof for each storage."""


class Checker(Protocol):
    """What a pass needs of the prover, so that it imports no solver."""

    def begin_check(self, function: Function, ranges: RangeClaims) -> PackingCheck:
        """Takes a snapshot before the rewrite. Ask the result once the new code is in place."""
