"""The interface to a module's debug information: source files, inlined calls and variable names.

All of it is the module's claim: a path here may name any file, or none.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Location, Value


class SourceFrame(NamedTuple):
    """A position in the source: one level of a stack of inlined calls."""

    file: str
    line: int  # 0 where an optimizer merged several
    column: int = 0  # from 1; 0 if unknown
    function: str = ""


@dataclass
class DebugFile:
    """What the debug information says of one source file."""

    folder: str = ""  # that a relative name starts from
    text: str | None = None  # where the module carries the file itself
    functions: set[tuple[str, int]] = field(default_factory=set)  # each with the line that it starts on


class DebugInfo(Protocol):
    """Maps a module's locations and values back to its source."""

    @property
    def files(self) -> dict[str, DebugFile]:
        """The source files by name: at least those that `frames` has named so far."""

    def frames(self, location: Location) -> tuple[SourceFrame, ...]:
        """The location itself, and then each call that it was inlined at."""

    def variable_names(self, function: Function) -> Mapping[Value, str]:
        """The source's name for each value, also for one that is only a part of a variable."""


def own_frame(debug: DebugInfo, loop: Loop) -> SourceFrame | None:
    """A place in the loop's own statement, which need not be its first line.

    That is in the outermost function where its code has more than one place. None for a loop that has one
    place throughout: it is a library's, such as the one in `sinf`, and that place is the call.
    """
    locations = {
        op.location for block in loop.blocks for op in block.operations if op.opcode is not Opcode.PHI
    }
    chains = [debug.frames(each)[::-1] for each in locations if each]
    for depth, frame in enumerate(debug.frames(loop.location)[::-1] if loop.location else ()):
        if any(chain[depth].line and chain[depth] != frame for chain in chains if chain[depth:]):
            return frame
    return None
