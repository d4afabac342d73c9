"""What the rest of regfuse needs from a module, whichever format it came in."""

from collections.abc import Mapping
from typing import Protocol

from regfuse.ssa.function import Function


class Program(Protocol):
    @property
    def functions(self) -> Mapping[str, Function]:
        """Every function with a body, by a unique name, in the module's order. Edit copies only."""

    def write(self, rewritten: Mapping[str, Function]) -> bytes:
        """The module with these functions in place of their namesakes, and all else as it was read."""

    def excerpt(self, rewritten: Mapping[str, Function]) -> bytes:
        """Only what `write` would put in, which tells two rewrites apart at the cost of their own size."""
