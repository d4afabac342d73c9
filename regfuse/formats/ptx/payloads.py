"""What the reader leaves on values for the writer, so that untouched code is written as it was."""

from typing import NamedTuple

from regfuse.formats.ptx.outline import Definition, VariableDeclaration
from regfuse.ssa.types import Type, TypeKind
from regfuse.ssa.values import Pattern

PRAGMA_AS_READ = "nounroll"  # the payload of a loop's marks, where the input had the pragma


def pointer(bits: int, space: str = "") -> Type:
    """A pointer type. Only pointers into local arrays have a space: "local" or "generic"."""
    return Type(TypeKind.POINTER, bits, space)


class PtxSpelling(NamedTuple):
    """An instruction as it was written. Its template numbers the results first, and then the operands."""

    opcode: str
    template: str
    sources: tuple[str, ...] = ()  # the register that it read each operand from
    results: tuple[Type, ...] = ()
    tied: tuple[tuple[int, int], ...] = ()  # a result, with the operand that it keeps unless it is written
    addresses: tuple[int, ...] = ()  # the operands that may be written as a register plus a constant
    pattern: Pattern | None = None  # what it computes, where that is modelled
    is_plain_access: bool = False  # a load or a store that does nothing but move its registers


class Move(NamedTuple):
    """On a DEBUG operation: here a `mov` gave its operand to this register."""

    register: str
    template: str  # with a slot for its source, unless that was an immediate or a name
    source: str


class DebugLabel(NamedTuple):
    """On a DEBUG operation: a label that no branch names, as debug information has."""

    name: str


class Jump(NamedTuple):
    """How a conditional branch was written."""

    source: str
    opcode: str
    taken: int  # the target that the conditional instruction names
    other: str | None  # the opcode of the jump to the other target, unless that was fallen into


class Element(NamedTuple):
    """One element of a load or store of a local array, which may have been of a vector."""

    opcode: str
    number: int
    register_bits: int
    address_source: str = ""
    source: str = ""  # of what is stored


class DepotSlot(NamedTuple):
    """Where an array lay in a `.local` variable."""

    variable: VariableDeclaration
    offset: int
    alignment: int


class Loc(NamedTuple):
    """A `.loc` directive, with that of the call that it was inlined at."""

    text: str  # what follows `.loc`
    inlined_at: "Loc | None" = None


class FunctionPreamble(NamedTuple):
    """What a function holds besides its instructions."""

    definition: Definition
    declarations: tuple[str, ...]
    slots: frozenset[DepotSlot]
    debug_labels: tuple[str, ...]
