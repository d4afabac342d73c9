"""The kinds of lemma: claims about the original function that one proof uses and another must establish."""

from dataclasses import dataclass

from regfuse.proof.claims import ExitTest
from regfuse.ssa.values import Block, Operation, Value


@dataclass(frozen=True, slots=True)
class InRange:
    """The value lies in its claimed range, or is poison."""

    value: Value


@dataclass(frozen=True, slots=True)
class InRangeAtUse:
    """An operand lies in the narrower range that is claimed for this use, or is poison."""

    user: Operation
    position: int


@dataclass(frozen=True, slots=True)
class Defined:
    """The value is neither poison nor undefined."""

    value: Value


@dataclass(frozen=True, slots=True)
class CellsInRange:
    """Every cell of the array lies in the claimed range, or is poison."""

    storage: Operation


@dataclass(frozen=True, slots=True)
class CellsDefined:
    """No cell of the array is poison or undefined."""

    storage: Operation


@dataclass(frozen=True, slots=True)
class BoundedIncrement:
    """A loop's phi is no further from its start than a step for each trip so far."""

    phi: Operation


@dataclass(frozen=True, slots=True)
class NotPastBound:
    """The trips so far have not taken a counter past its bound."""

    header: Block
    test: ExitTest


@dataclass(frozen=True, slots=True)
class BoundedTrips:
    """The loop takes no more back edges than is claimed."""

    header: Block


Lemma = (
    InRange
    | InRangeAtUse
    | Defined
    | CellsInRange
    | CellsDefined
    | BoundedIncrement
    | NotPastBound
    | BoundedTrips
)
