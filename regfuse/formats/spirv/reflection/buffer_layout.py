"""The layout of a buffer or of the push constants, from the module's own decorations.

A block is flattened into fields. A field is one scalar, repeated along the arrays and vectors around it.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Literal

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, Words, malformed
from regfuse.formats.spirv.binary.grammar import enumerant_name
from regfuse.formats.spirv.module import SpirvModule, decoration_name

Decorations = dict[str, Words]


@dataclass(frozen=True, slots=True)
class Scalar:
    kind: Literal["float", "int", "uint", "bool", "address"]
    bits: int

    def __str__(self) -> str:
        """As numpy names it, where numpy has it: "float16", "uint32"."""
        return self.kind if self.kind in ("bool", "address") else f"{self.kind}{self.bits}"


@dataclass(frozen=True, slots=True)
class BufferField:
    """One scalar member, repeated along the arrays and vectors around it."""

    name: str  # "light.colour"; a member without a name goes by its number
    offset: int
    scalar: Scalar
    shape: tuple[tuple[int, int], ...] = ()  # (count, stride in bytes), outermost first

    @property
    def offsets(self) -> list[int]:
        steps = ([index * stride for index in range(count)] for count, stride in self.shape)
        return [self.offset + sum(parts) for parts in product(*steps)]

    @property
    def end(self) -> int:
        return self.offset + sum((count - 1) * stride for count, stride in self.shape) + self.scalar.bits // 8


@dataclass(frozen=True, slots=True)
class RuntimeArray:
    name: str
    offset: int
    stride: int
    fields: tuple[BufferField, ...]  # of one element, with offsets from its start


@dataclass(frozen=True, slots=True)
class BufferLayout:
    fields: tuple[BufferField, ...]
    array: RuntimeArray | None = None  # comes last, and takes the rest of the buffer

    @property
    def min_size(self) -> int:
        """The size in bytes, with no element in the run-time array."""
        return max([self.array.offset if self.array else 0, *(field.end for field in self.fields)])

    @property
    def element(self) -> Scalar | None:
        """The scalar that the run-time array, or else the block, is made of. None for a mixture."""
        scalars = {field.scalar for field in (self.array or self).fields}
        return scalars.pop() if len(scalars) == 1 else None


def decorations_of(module: SpirvModule, target: int) -> Decorations:
    return {decoration_name(item): item.words[2:] for item in module.decorations(target)}


def scalar_of(type: SpirvInstruction) -> Scalar | None:
    match type.name:
        case "OpTypeFloat":
            return Scalar("float", type.words[0])
        case "OpTypeInt":
            return Scalar("int" if type.words[1] else "uint", type.words[0])
        case "OpTypeBool":
            return Scalar("bool", 32)
        case "OpTypePointer" | "OpTypeUntypedPointerKHR":
            return Scalar("address", 64)
    return None


class BufferLayouts:
    """Works out the layout of each of a module's block types."""

    def __init__(self, module: SpirvModule, length: Callable[[int], int]) -> None:
        """`length` gives the value of the constant that sizes an array."""
        self._module = module
        self._length = length
        self._names = module.member_names
        self.member_decorations: defaultdict[Words, Decorations] = defaultdict(dict)  # by struct and index
        for item in module.all("OpMemberDecorate"):
            name = enumerant_name("Decoration", item.words[2])
            self.member_decorations[item.words[:2]][name] = item.words[3:]
        for item in module.all("OpGroupMemberDecorate"):
            for member in zip(item.words[1::2], item.words[2::2], strict=False):
                self.member_decorations[member] |= decorations_of(module, item.words[0])

    def block(self, type_id: int) -> BufferLayout:
        fields, tail = self._flatten(type_id, {})
        if tail is None:
            return BufferLayout(fields)
        name, offset, array, member = tail
        elements, _ = self._flatten(array.words[0], member)
        return BufferLayout(fields, RuntimeArray(name, offset, self._stride(array), elements))

    def all_members_have(self, struct: SpirvInstruction, decoration: str) -> bool:
        members = range(len(struct.words)) if struct.name == "OpTypeStruct" else ()
        return bool(members) and all(decoration in self.member_decorations[struct.result, i] for i in members)

    def _flatten(
        self, type_id: int, member: Decorations
    ) -> tuple[tuple[BufferField, ...], tuple[str, int, SpirvInstruction, Decorations] | None]:
        """The fields, and the run-time array after them. A matrix takes its layout from its `member`."""
        definitions = self._module.definitions
        fields, tail = [], None
        pending: list[tuple[int, str, int, tuple[tuple[int, int], ...], Decorations]]
        pending = [(type_id, "", 0, (), member)]
        while pending:
            current, name, offset, shape, member = pending.pop()
            type = definitions[current]
            if scalar := scalar_of(type):
                fields.append(BufferField(name, offset, scalar, shape))
            elif any(definitions[part].offset >= type.offset for part in type.ids if self._is_inline(part)):
                raise malformed(type.offset, "a type is made of one that is declared after it")
            elif type.name == "OpTypeRuntimeArray":
                tail = name, offset, type, member
            elif type.name == "OpTypeStruct":
                for index in reversed(range(len(type.words))):
                    member = self.member_decorations[current, index]
                    path = ".".join(filter(None, (name, self._names.get((current, index)) or str(index))))
                    start = offset + member.get("Offset", (0,))[0]
                    pending.append((type.words[index], path, start, shape, member))
            else:
                part, repeats = self._repeats(type, member)
                pending.append((part, name, offset, shape + repeats, member))
        return tuple(fields), tail

    def _is_inline(self, type_id: int) -> bool:
        """A pointer alone may be declared after its use."""
        return self._module.definitions[type_id].name != "OpTypePointer"

    def _repeats(
        self, type: SpirvInstruction, member: Decorations
    ) -> tuple[int, tuple[tuple[int, int], ...]]:
        if type.name == "OpTypeArray":
            return type.words[0], ((self._length(type.words[1]), self._stride(type)),)
        vector = self._module.definitions[type.words[0]] if type.name == "OpTypeMatrix" else type
        scalar = vector.name == "OpTypeVector" and scalar_of(self._module.definitions[vector.words[0]])
        if not scalar:
            raise malformed(type.offset, f"a buffer can't hold an {type.name}")
        size = scalar.bits // 8
        if vector is type:
            return vector.words[0], ((vector.words[1], size),)
        stride = member.get("MatrixStride", (vector.words[1] * size,))[0]
        column_step, row_step = (size, stride) if "RowMajor" in member else (stride, size)
        return vector.words[0], ((type.words[1], column_step), (vector.words[1], row_step))

    def _stride(self, array: SpirvInstruction) -> int:
        if stride := decorations_of(self._module, array.result).get("ArrayStride"):
            return stride[0]
        raise malformed(array.offset, "an array in a buffer has no ArrayStride")
