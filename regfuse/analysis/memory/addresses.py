"""Decomposes a pointer into a base and a byte offset that is linear in its indices."""

from collections.abc import Callable
from dataclasses import dataclass
from math import gcd
from typing import NamedTuple

from regfuse.ssa.opcodes import Opcode, Scaling
from regfuse.ssa.values import Operation, Value, produced_by


class ScaledIndex(NamedTuple):
    """An index with its stride, named by where it is used so that its range there can be looked up."""

    user: Operation
    position: int
    stride: int

    @property
    def value(self) -> Value:
        return self.user.operands[self.position]


@dataclass(frozen=True, slots=True)
class Address:
    """`base + constant + sum(index * stride)`, in bytes."""

    base: Value
    constant: int
    terms: tuple[ScaledIndex, ...]

    @property
    def step(self) -> int:
        """The offset differs from `constant` by a multiple of this; 0 if it is constant."""
        return gcd(*(term.stride for term in self.terms))

    def same_as(self, other: "Address") -> bool:
        def form(address: Address) -> object:
            return address.base, address.constant, [(term.value, term.stride) for term in address.terms]

        return form(self) == form(other)


def address_of(pointer: Value, passes: Callable[[Operation], bool] | None = None) -> Address:
    """Decomposes a pointer, going back through every offset and cast, or for as long as each `passes`."""
    constant, terms = 0, list[ScaledIndex]()
    while (offset := produced_by(pointer, Opcode.OFFSET)) and isinstance(offset.detail, Scaling):
        if passes and not passes(offset):
            break
        constant += offset.detail.constant
        terms[:0] = [
            ScaledIndex(offset, n, stride) for n, stride in enumerate(offset.detail.strides, 1) if stride
        ]
        pointer = offset.operands[0]
    return Address(pointer, constant, tuple(terms))


def bytes_for(bits: int) -> int:
    return -(-bits // 8)
