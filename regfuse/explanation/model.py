"""An explanation, as plain data. Its fields are the JSON's: they are added to, never changed or removed.

`Figures` are the back end's. Every other count of registers here is regfuse's estimate from the IR.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from regfuse.search.results import Figures, KernelReport

SCHEMA = 1


def base_name(file: str) -> str:
    return file.replace("\\", "/").rpartition("/")[2]


@dataclass(frozen=True)
class SourceLine:
    file: str
    line: int
    function: str = ""
    inlined_at: "SourceLine | None" = None  # for a line of a header: the line of the kernel's own file

    def __str__(self) -> str:
        return f"{base_name(self.file)}:{self.line}"


@dataclass(frozen=True, kw_only=True)
class LiveValues:
    """Values of one kind that share a name, or a line if they have none."""

    kind: str
    name: str | None
    count: int
    registers: int
    range: tuple[int, int] | None  # inclusive; only for integers that are known to be small
    defined_at: SourceLine | None
    used_at: SourceLine | None  # next after the peak


@dataclass(frozen=True, kw_only=True)
class Peak:
    """The point of highest register pressure, and what is live there."""

    estimated_registers: int
    function: str
    place: SourceLine | None
    block: str  # its label in the IR
    loops: tuple[str, ...]  # the names of those around it, outermost first
    loads: int  # in its innermost loop that is left, or else in its block
    live: tuple[LiveValues, ...]


@dataclass(frozen=True, kw_only=True)
class DynamicAccess:
    """A run-time index or an escaping address, which keeps a variable from being split into scalars."""

    place: SourceLine | None
    text: str  # such as `deck[i]`
    range: tuple[int, int] | None
    cause: str
    loop: str | None = None  # unrolling this one would make it a constant


@dataclass(frozen=True, kw_only=True)
class LocalVariable:
    """An array or a struct that the optimizer left in memory."""

    name: str
    bytes: int
    is_array: bool  # false for a struct, and where the input doesn't say
    in_local_memory: bool | None  # going by the back end's stack frame; None without one
    declared_at: SourceLine | None
    cells: tuple[int, int] | None  # the range of what it holds
    indices: tuple[DynamicAccess, ...]
    library_use: str | None = None  # "printf" or "trigonometry", for storage that is theirs


@dataclass(frozen=True, kw_only=True)
class SourceLoop:
    """A loop of the source, and how far it was unrolled."""

    name: str  # as --loop takes it
    place: SourceLine | None
    estimated_registers: int
    operations: int  # in the optimized IR, with every copy and the loops inside
    in_ir: str  # "rolled", "unrolled" or "unrolled fully"
    copies: int | None  # of its body in the IR, going by repeated lines
    marked_rolled: bool
    back_end_unrolls: bool | None = None  # None where no compile tells
    instructions_if_rolled: tuple[int, int] | None = None  # the kernel's, before and after


@dataclass(frozen=True, kw_only=True)
class OccupancyStep:
    """The next higher occupancy, and what it takes."""

    occupancy: float
    registers: int  # the most that it allows
    shared_bytes_to_free: int


@dataclass(frozen=True, kw_only=True)
class Suggestion:
    """A change to the kernel, with the figures of a build with it and of one without."""

    what: str
    before: Figures
    after: Figures
    in_source: str | None = None  # the pragma or attribute that does it
    command: str | None = None
    caveat: str | None = None


@dataclass(frozen=True, kw_only=True)
class RegisterCap:
    """A limit that the kernel states itself, and at which it spills."""

    cause: str  # as CUDA spells it
    registers: int
    looser: Suggestion | None  # None where only a smaller block would allow more registers


@dataclass(frozen=True, kw_only=True)
class LinePressure:
    file: str
    line: int
    estimated_registers: int


@dataclass(frozen=True, kw_only=True)
class KernelExplanation:
    name: str
    source_name: str
    arch: str
    figures: Figures | None  # None where there is no back end
    estimated: bool  # even the figures are regfuse's guess
    block_threads: int | None
    block_assumed: bool
    next_step: OccupancyStep | None = None
    register_cap: RegisterCap | None = None
    peak: Peak | None = None  # None for a kernel that regfuse can't read
    arrays: tuple[LocalVariable, ...] = ()
    loops: tuple[SourceLoop, ...] = ()
    lines: tuple[LinePressure, ...] = ()
    suggestions: tuple[Suggestion, ...] = ()
    rejected: tuple[Suggestion, ...] = ()  # compiled too, and no gain
    remarks: tuple[str, ...] = ()
    _report: KernelReport | None = field(default=None, repr=False)  # what `optimize` makes of it


@dataclass(frozen=True, kw_only=True)
class Explanation:
    input: str | None  # None for a module that was given in memory
    backend: str | None
    kernels: tuple[KernelExplanation, ...]
    _sources: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False)  # each file's lines

    def to_json(self) -> dict[str, Any]:
        kernels = [asdict(replace(kernel, _report=None), dict_factory=_public) for kernel in self.kernels]
        return {"schema": SCHEMA, "input": self.input, "backend": self.backend, "kernels": kernels}


def _public(items: list[tuple[str, Any]]) -> dict[str, Any]:
    return {
        name: list(value) if isinstance(value, tuple) else value for name, value in items if name[0] != "_"
    }
