"""The interface of an assembler: ptxas, or the copy of it inside a host's linker or compiler."""

from typing import Protocol, runtime_checkable

from regfuse.targets.backend import Build


@runtime_checkable
class Assembler(Protocol):
    """A back end for PTX. Several threads may use one at once."""

    @property
    def description(self) -> str:
        """The tool, its version and its flags."""

    @property
    def identity(self) -> str:
        """All but the PTX and the architecture that decides a build."""

    def compile(self, ptx: str, arch: str, /) -> Build:
        """Assembles the PTX. Raises InputError, with its line where there is one, if it is refused."""

    def with_line_table(self, ptx: str, arch: str, /) -> bytes:
        """The cubin of the same build, with the table that maps its instructions to `.loc` lines."""
