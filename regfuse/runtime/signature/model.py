"""What it takes to launch a module's kernels: their parameters, their bounds and what they use.

This is plain data. `llvm.py` and `ptx.py` read it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from regfuse.runtime.element_types import ELEMENT_TYPES, Number
from regfuse.runtime.invocation import Dimensions
from regfuse.support.errors import InputError
from regfuse.support.wording import listed


@dataclass(frozen=True)
class IntegerRange:
    """LLVM's `range` attribute: `count` values from `first` on, wrapping at 2 ** `bits`."""

    bits: int
    first: int
    count: int

    def __contains__(self, value: int) -> bool:
        return (value - self.first) % (1 << self.bits) < self.count

    def covers(self, other: "IntegerRange | None") -> bool:
        """Whether it holds every value of the other range. None stands for all values."""
        size = 1 << self.bits
        if self.count >= size:
            return True
        return other is not None and (other.first - self.first) % size + other.count <= self.count

    def __str__(self) -> str:
        return f"{self.first} to {self.first + self.count - 1}"


@dataclass(frozen=True, kw_only=True)
class Usage:
    """How a kernel seems to use a parameter. It only guides the choice of inputs, so it may be wrong."""

    used: bool = True
    divisor: bool = False
    loaded: frozenset[str] = frozenset()  # the element types read through a pointer
    stored: frozenset[str] = frozenset()


@dataclass(frozen=True)
class ScalarField:
    """A scalar inside a parameter. `type` is "ptr", "i" and a width, or a float element type."""

    offset: int
    size: int
    type: str
    usage: Usage = field(default=Usage(), compare=False)  # in a struct, where that is known

    @property
    def kind(self) -> Literal["pointer", "integer", "float"]:
        return "pointer" if self.type == "ptr" else "integer" if self.type[0] == "i" else "float"

    @property
    def bits(self) -> int:
        return int(self.type[1:]) if self.kind == "integer" else 8 * self.size

    def value_in(self, argument: bytes) -> Number:
        data = argument[self.offset : self.offset + self.size]
        if self.kind == "float":
            return float(ELEMENT_TYPES[self.type].decode(data)[0])
        return int.from_bytes(data, "little", signed=self.bits == 8 * self.size)


@dataclass(frozen=True, kw_only=True)
class KernelParameter:
    kind: Literal["pointer", "integer", "float", "aggregate"]
    size: int
    fields: tuple[ScalarField, ...]  # exactly one, unless it is an aggregate
    range: IntegerRange | None = None
    field_ranges: tuple[tuple[int, IntegerRange], ...] = ()  # of a struct's integers, by offset
    nonnull: bool = False
    usage: Usage = Usage()
    # PTX declares too little to tell `kind` and `fields`, so they are inferred. This is its word for the
    # type, such as "u64", or "b8" for a struct. It is None where the module does declare them.
    untyped: str | None = None

    @property
    def ranges(self) -> tuple[tuple[int, IntegerRange], ...]:
        """Each stated range, with the offset of its integer."""
        return ((0, self.range),) if self.range else self.field_ranges

    def ranges_at(self, offset: int) -> list[IntegerRange]:
        return [allowed for at, allowed in self.ranges if at == offset]

    def broken_range(self, data: bytes) -> tuple[int, IntegerRange] | None:
        """The first of `ranges` that this argument lies outside."""
        broken = (each for each in self.ranges if int.from_bytes(data[each[0] :], "little") not in each[1])
        return next(broken, None)

    def __str__(self) -> str:
        if self.kind == "aggregate":
            return f"a struct of {self.size} bytes"
        return "a pointer" if self.kind == "pointer" else self.fields[0].type


@dataclass(frozen=True, kw_only=True)
class DeviceSymbol:
    """A `__constant__` or `__device__` variable that the host can set before a launch."""

    name: str
    size: int
    usage: Usage  # by one kernel
    initializer: str  # as the module spells it; empty for zeros


@dataclass(frozen=True, kw_only=True)
class KernelSignature:
    """A kernel's parameters and launch bounds, and the shared memory, ids and variables that it uses."""

    name: str
    parameters: tuple[KernelParameter, ...]
    required_block: Dimensions | None = None
    max_threads: int | None = None
    cluster: Dimensions = (1, 1, 1)
    static_shared: bool = False
    dynamic_shared: bool = False
    special_registers: frozenset[str] = frozenset()  # such as "tid.y" and "nctaid.x"
    symbols: tuple[DeviceSymbol, ...] = ()


@dataclass(frozen=True, kw_only=True)
class WritableVariable:
    """A module variable that a kernel may write."""

    name: str
    element: str  # "u8" where its type is mixed
    visible: bool  # to the host; an optimizer is free to drop the others
    is_named: bool = True  # by any function or initializer; nvcc leaves in many that are not


@dataclass(frozen=True)
class ModuleInterface:
    """All that a host sees of a module: its kernels and its writable variables."""

    kernels: Mapping[str, KernelSignature]
    variables: tuple[WritableVariable, ...] = ()


def counterparts(
    name: str, old: ModuleInterface, new: ModuleInterface
) -> tuple[KernelSignature, KernelSignature]:
    """The kernel in both modules, which one launch must suit."""
    for module, interface in (("OLD", old), ("NEW", new)):
        if name not in interface.kernels:
            raise InputError(f"{module} has no kernel '{name}'", list_kernels(list(interface.kernels)))
    before, after = old.kernels[name], new.kernels[name]
    remedy = "Compare two builds of the same kernel."
    if len(before.parameters) != len(after.parameters):
        counts = f"{len(before.parameters)} in OLD and {len(after.parameters)} in NEW"
        raise InputError(f"the number of parameters of '{name}' is {counts}", remedy)
    for position, (was, now) in enumerate(zip(before.parameters, after.parameters, strict=True)):
        if was.size != now.size if was.untyped or now.untyped else str(was) != str(now):
            raise InputError(f"parameter {position} of '{name}' is {was} in OLD and {now} in NEW", remedy)
    return _typed_like(before, after), _typed_like(after, before)


def _typed_like(kernel: KernelSignature, other: KernelSignature) -> KernelSignature:
    """What the other build declares is worth more than what was inferred of this one."""

    def typed(own: KernelParameter, declared: KernelParameter) -> KernelParameter:
        if not own.untyped or declared.untyped:
            return own
        usages = {each.offset: each.usage for each in own.fields}
        fields = tuple(replace(each, usage=usages.get(each.offset, each.usage)) for each in declared.fields)
        return replace(declared, fields=fields, range=own.range, field_ranges=own.field_ranges)

    return replace(kernel, parameters=tuple(map(typed, kernel.parameters, other.parameters)))


def list_kernels(names: Sequence[str]) -> str:
    if not names:
        return "It has no kernels at all: give device code, marked .entry, ptx_kernel or amdgpu_kernel."
    return f"Its kernels: {listed(names, most=8)}."
