"""What a pass returns: whether it changed the function, and its remarks, layouts and proofs."""

from dataclasses import dataclass, field

from regfuse.proof.claims import Proof


@dataclass(frozen=True)
class BitField:
    name: str
    offset: int
    bits: int
    contents: str  # its range, or which of its bits are kept


@dataclass(frozen=True)
class PackedWord:
    """The layout of a packed word. Fields overlap where their values are never live together."""

    title: str
    bits: int
    fields: tuple[BitField, ...]


@dataclass
class PassResult:
    """What a pass did. With no change reported it may still have tidied the function: discard that copy."""

    changed: bool = False
    done: list[str] = field(default_factory=list)  # remarks that hold if the rewrite is kept
    declined: list[str] = field(default_factory=list)  # remarks that hold either way
    words: list[PackedWord] = field(default_factory=list, compare=False)  # what `done` says of layouts
    proofs: list[Proof] = field(default_factory=list, compare=False)  # only what is proved has been applied
