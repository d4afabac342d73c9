"""What a synthetic module is written with, so that each shape is described once for both formats.

Values are 32-bit unsigned integers, passed around as their names. Every kernel has one buffer.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

Operand = str | int
ARRAY_CELLS = 32


class Writer(Protocol):
    def kernel(self, name: str) -> AbstractContextManager[str]:
        """Gives the thread's index."""

    def function(self, name: str) -> AbstractContextManager[str]:
        """Gives the argument. The body ends with `give_back`."""

    def give_back(self, value: str) -> None: ...

    def call(self, name: str, argument: str) -> str: ...

    def compute(self, left: Operand, operator: str, right: Operand) -> str: ...

    def address(self, index: str, plus: int) -> str: ...

    def array(self) -> str:
        """A local one, of zeros."""

    def cell(self, array: str, index: str) -> str: ...

    def load(self, address: str) -> str: ...

    def store(self, address: str, value: str) -> None: ...

    def variable(self, value: Operand) -> str: ...

    def get(self, variable: str) -> str: ...

    def set(self, variable: str, value: str) -> None: ...

    def float_sum(self) -> str:
        """A variable for `accumulate` and `rounded`."""

    def accumulate(self, total: str, value: str) -> None:
        """With a multiply and an add that may fuse."""

    def rounded(self, total: str) -> str: ...

    def when_below(self, value: str, limit: Operand) -> AbstractContextManager[None]: ...

    def loop(self, trips: Operand, changing: Sequence[str]) -> AbstractContextManager[str]:
        """Gives the counter. `changing` has every variable from outside that the body sets."""

    def break_if_below(self, value: str, limit: Operand) -> None:
        """Only directly in a loop, not in a branch of it."""

    def instructions(self) -> int: ...

    def module(self) -> bytes: ...
