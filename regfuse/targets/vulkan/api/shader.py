"""An entry point as a driver needs it, in plain numbers.

A worker that is sent one loads nothing of the SPIR-V reader, which takes longer than ten compiles.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

if TYPE_CHECKING:
    from regfuse.formats.spirv.reflection.entry_points import EntryPoint

UNSIZED_ARRAY_LENGTH = 16  # the descriptors in an array that the application sizes


class Descriptor(NamedTuple):
    set: int
    binding: int
    type: int  # a VkDescriptorType
    length: int


class SpecializationEntry(NamedTuple):
    id: int
    size: int
    bits: int


@dataclass(frozen=True)
class Shader:
    code: bytes
    stage: str
    symbol: str = "main"
    extensions: frozenset[str] = frozenset()
    descriptors: tuple[Descriptor, ...] = ()  # those that it uses, and no others
    push_constant_bytes: int = 0
    constants: tuple[SpecializationEntry, ...] = ()
    workgroup_size: tuple[int, int, int] | None = None

    @classmethod
    def of(cls, code: bytes, entry: "EntryPoint", specialization: Mapping[int, int]) -> Self:
        entry.check_bindings()
        sizes = {constant.id: constant.scalar.bits // 8 for constant in entry.spec_constants}
        return cls(
            code,
            entry.stage,
            entry.symbol,
            entry.extensions,
            tuple(
                Descriptor(item.set, item.binding, int(item.kind), item.count or UNSIZED_ARRAY_LENGTH)
                for item in entry.bindings
                if item.used
            ),
            -(-entry.push_constants.min_size // 4) * 4 if entry.push_constants else 0,
            tuple(
                SpecializationEntry(id, sizes[id], bits) for id, bits in specialization.items() if id in sizes
            ),
            entry.workgroup_size,
        )


@dataclass(frozen=True)
class GraphicsState:
    """The rest of a graphics pipeline. Formats are VkFormats."""

    partner: Shader  # the other stage
    attributes: Mapping[int, int]  # formats, by location
    colours: Mapping[int, int]
    input_attachments: int = 0
    blends_two_sources: bool = False
