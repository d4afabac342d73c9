"""One concrete run of a kernel, and what came of it: the contract that every device keeps.

Only bytes cross this boundary, so a device knows nothing of launch files or element types.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

Dimensions = tuple[int, int, int]
POINTER_BYTES = 8


@dataclass(frozen=True)
class Buffer:
    """Global memory with these initial contents. The kernel receives its address."""

    data: bytes


class AnyInvocation(Protocol):
    """What an invocation of a kernel and one of a shader have in common."""

    @property
    def buffers(self) -> Mapping[int, Buffer]:
        """By the numbers that its `Outputs` gives them."""


Invoked = TypeVar("Invoked", bound=AnyInvocation)


class PointerField(NamedTuple):
    """A pointer inside an argument that is passed by value."""

    argument: int
    at: int  # its place in the argument, in bytes
    offset: int = 0  # how many bytes into its buffer it points

    def __str__(self) -> str:
        return f"argument {self.argument}'s pointer at byte {self.at}"


@dataclass(frozen=True)
class Invocation:
    """One run of a kernel, with the bytes of all its inputs.

    An argument given as plain bytes is passed by value: a scalar, a struct or a null pointer.

    A buffer's number is its argument's position. Those that fields point to are numbered on from there.
    """

    kernel: str
    grid: Dimensions
    block: Dimensions
    shared_bytes: int
    arguments: tuple[bytes | Buffer, ...]
    pointees: tuple[tuple[PointerField, Buffer], ...] = ()
    variables: tuple[tuple[str, bytes], ...] = ()  # copied to the start of each that the module has

    @property
    def buffers(self) -> dict[int, Buffer]:
        numbered = enumerate([*self.arguments, *(buffer for _, buffer in self.pointees)])
        return {number: each for number, each in numbered if isinstance(each, Buffer)}

    def name_of(self, number: int) -> str:
        beyond = number - len(self.arguments)
        return f"argument {number}" if beyond < 0 else str(self.pointees[beyond][0])

    def values(self, addresses: Mapping[int, int]) -> list[bytes]:
        """What the kernel is passed, once the buffer with each number has its address."""
        values = [
            _pointer(addresses[position]) if isinstance(argument, Buffer) else argument
            for position, argument in enumerate(self.arguments)
        ]
        for number, ((position, at, offset), _) in enumerate(self.pointees, len(values)):
            whole = values[position]
            values[position] = whole[:at] + _pointer(addresses[number] + offset) + whole[at + POINTER_BYTES :]
        return values


def _pointer(address: int) -> bytes:
    return address.to_bytes(POINTER_BYTES, "little")


@dataclass(frozen=True)
class Outputs:
    """The memory that a run left behind."""

    buffers: dict[int, bytes]  # final contents, by number
    variables: dict[str, bytes]  # final contents of the module's writable global variables
