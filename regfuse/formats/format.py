"""What regfuse needs of a file format. Nothing above `formats` asks which one it holds."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, TypeVar

from regfuse.formats.debug_info import DebugInfo
from regfuse.support.workers import Workers

# A module as a back end takes it: text for LLVM IR and PTX, a binary for SPIR-V.
Code = TypeVar("Code", bound=str | bytes)
TargetName = Literal["nvptx", "amdgcn", "ptx", "vulkan"]


@dataclass(frozen=True)
class Format(ABC, Generic[Code]):
    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]  # of the files that it is written to, the usual one first
    text_suffix: ClassVar[str]  # the one of them that a terminal can show
    how_to_get_lines: ClassVar[str]
    build_suffixes: ClassVar[tuple[str, ...]] = ()  # of what its back end makes, which can be written too

    @abstractmethod
    def recognizes(self, data: bytes) -> bool:
        """Whether this is meant to be such a module. It need not be a valid one."""

    @abstractmethod
    def load(self, workers: Workers, data: bytes) -> Code:
        """The user's module. Raises InputError if it is not valid."""

    @abstractmethod
    def verified(self, workers: Workers, written: bytes) -> Code:
        """A module that regfuse wrote. Raises CannotRunError if it is not valid."""

    @abstractmethod
    def encoded(self, workers: Workers, code: Code, suffix: str) -> bytes:
        """The contents of a file with one of `suffixes`."""

    @abstractmethod
    def default_target(self, code: Code) -> TargetName:
        """Which compilers take this module to a GPU."""

    @abstractmethod
    def debug_info(self, code: Code) -> DebugInfo: ...
