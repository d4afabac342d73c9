"""Types, as far as registers care: integers by width, pointers, and anything else by its size.

Integers are signless; signedness belongs to the opcode. A flag is a one-bit integer.
"""

from collections.abc import Hashable
from enum import IntEnum, auto
from functools import cache
from typing import NamedTuple


class TypeKind(IntEnum):
    VOID = auto()
    INTEGER = auto()
    POINTER = auto()
    OTHER = auto()


_INTEGER = TypeKind.INTEGER  # an enum's attributes are slow to read


class Type(NamedTuple):
    """A tuple of plain parts, since every constant that is looked up hashes and compares one."""

    kind: TypeKind
    bits: int  # an integer's width; for other kinds, the room that a value takes in registers
    native: Hashable = None  # how the format names it; None for integers and void
    lanes: int = 0  # for a vector of integers, how many it holds
    is_handle: bool = False  # an image or the like, which a shader may not pass through a phi

    @property
    def is_integer(self) -> bool:
        return self.kind is _INTEGER


@cache
def integer(bits: int) -> Type:
    return Type(TypeKind.INTEGER, bits)


VOID = Type(TypeKind.VOID, 0)
FLAG = integer(1)


def all_ones(bits: int) -> int:
    return (1 << bits) - 1


def as_signed(value: int, bits: int) -> int:
    """The two's-complement reading of an unsigned value."""
    return value - (1 << bits) if value >> (bits - 1) else value


# The type of an operation with several results. A `Projection` right after it gives each one.
RESULTS = Type(TypeKind.OTHER, 0, "results")
