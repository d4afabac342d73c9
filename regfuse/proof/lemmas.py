"""The kinds of claim about the original function that one proof may lean on and another must establish."""

from dataclasses import dataclass

from regfuse.proof.claims import ExitTest
from regfuse.ssa.values import Block, Operation, Value


@dataclass(frozen=True, slots=True)
class InRange:
    value: Value


@dataclass(frozen=True, slots=True)
class InRangeAtUse:
    user: Operation
    position: int


@dataclass(frozen=True, slots=True)
class Defined:
    """The value is neither poison nor undefined."""

    value: Value


@dataclass(frozen=True, slots=True)
class CellsInRange:
    storage: Operation


@dataclass(frozen=True, slots=True)
class CellsDefined:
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
