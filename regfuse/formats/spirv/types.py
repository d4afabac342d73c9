"""A module's types as `ssa` sees them, and a layout for those that a function variable can hold.

SPIR-V gives such variables no layout. This one is C's, with a byte for a bool, and is never written out.
"""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, decode_number, malformed
from regfuse.formats.spirv.binary.grammar import enumerant_name
from regfuse.ssa.types import FLAG, VOID, Type, TypeKind, integer
from regfuse.support.alignment import round_up

IMPLIED_VALUES = {"OpConstantTrue": 1, "OpConstantFalse": 0, "OpConstantNull": 0}
UNDEFINED_LANE = 0xFFFFFFFF  # as an index of a shuffle
_HANDLE_BITS = 32  # a guess at the registers for what has no size: an image, a logical pointer
_WIDEST_NUMBER = 1 << 16

Path = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class SpirvLayout:
    size: int
    alignment: int
    element: int = 0  # of a vector, a matrix or an array, which has `length` of them
    length: int = 0
    members: tuple[tuple[int, int], ...] = ()  # of a struct: (offset, type)
    is_aggregate: bool = False  # anything but a scalar or a vector
    cell_count: int = 1  # the scalars and vectors that it is made of
    has_integers: bool = False  # or bools, that take a register of their own
    leaf_count: int = 1  # the parts that are left once all such are taken out

    def part(self, index: int) -> tuple[int, int]:
        """The offset and the type of an element or a member."""
        return self.members[index] if self.members else (index * (self.size // self.length), self.element)


@dataclass(frozen=True, slots=True)
class Pointer:
    storage: str
    pointee: int


class SpirvTypes:
    def __init__(
        self,
        declarations: list[SpirvInstruction],
        definitions: Mapping[int, SpirvInstruction],
        relaxed: Set[int],
    ) -> None:
        """`relaxed` has the structs whose members may lose precision. They get no layout, so stay whole."""
        self._definitions = definitions
        self._types: dict[int, Type] = {0: VOID}
        self.layouts: dict[int, SpirvLayout] = {}  # none where the size is unknown, or may be specialized
        self.pointers: dict[int, Pointer] = {}
        for declaration in declarations:  # parts are declared before the whole
            if declaration.name.startswith("OpType") and declaration.result:
                if declaration.result not in relaxed and (layout := self._lay_out(declaration)):
                    self.layouts[declaration.result] = layout
                self._types[declaration.result] = self._translate(declaration)

    def __getitem__(self, type_id: int) -> Type:
        return self._types.get(type_id) or Type(TypeKind.OTHER, _HANDLE_BITS, type_id, is_handle=True)

    def __contains__(self, type_id: int) -> bool:
        return type_id in self._types

    def constant(self, value_id: int) -> int | None:
        """The unsigned value of an integer or a bool that specialization can't change."""
        definition = self._definitions.get(value_id)
        if definition is None or not (type := self[definition.type]).is_integer:
            return None
        if definition.name == "OpConstant":
            return decode_number(definition.words, type.bits)
        return IMPLIED_VALUES.get(definition.name)

    def at(self, type_id: int, path: Path) -> int:
        """The type of a part."""
        for index in path:
            type_id = self.layouts[type_id].part(index)[1]
        return type_id

    def cells(self, type_id: int) -> Iterator[tuple[Path, int, int]]:
        """The indices, offset and type of each scalar or vector in a type that has a layout."""
        pending: list[tuple[Path, int, int]] = [((), 0, type_id)]
        while pending:
            path, start, current = pending.pop()
            layout = self.layouts[current]
            if not layout.is_aggregate:
                yield path, start, current
                continue
            for index in reversed(range(layout.length or len(layout.members))):
                offset, part = layout.part(index)
                pending.append(((*path, index), start + offset, part))

    def _translate(self, declaration: SpirvInstruction) -> Type:
        match declaration.name:
            case "OpTypeVoid":
                return VOID
            case "OpTypeBool":
                return FLAG
            case "OpTypeInt":
                return integer(declaration.words[0])
            case "OpTypePointer":
                storage = enumerant_name("StorageClass", declaration.words[0])
                self.pointers[declaration.result] = Pointer(storage, declaration.words[1])
                bits = 64 if storage == "PhysicalStorageBuffer" else _HANDLE_BITS
                return Type(TypeKind.POINTER, bits, declaration.result)
        if layout := self.layouts.get(declaration.result):
            return Type(TypeKind.OTHER, 8 * layout.size, declaration.result)
        return Type(TypeKind.OTHER, _HANDLE_BITS, declaration.result, is_handle=True)

    def _lay_out(self, declaration: SpirvInstruction) -> SpirvLayout | None:
        words = declaration.words
        match declaration.name:
            case "OpTypeBool":
                return SpirvLayout(1, 1, has_integers=True)
            case "OpTypeInt" | "OpTypeFloat":
                if not 1 < words[0] <= _WIDEST_NUMBER:
                    raise malformed(declaration.offset, f"a number can't have a width of {words[0]}")
                size = -(-words[0] // 8)
                return SpirvLayout(size, size, has_integers=declaration.name == "OpTypeInt")
            case "OpTypeVector":
                return self._repeat(words[0], words[1], is_aggregate=False)
            case "OpTypeMatrix":
                return self._repeat(words[0], words[1], is_aggregate=True)
            case "OpTypeArray":
                return self._repeat(words[0], self.constant(words[1]), is_aggregate=True)
            case "OpTypeStruct" if words and all(member in self.layouts for member in words):
                return self._concatenate(words)
        return None

    def _repeat(self, element: int, length: int | None, is_aggregate: bool) -> SpirvLayout | None:
        if not length or (each := self.layouts.get(element)) is None:
            return None
        cell_count = length * each.cell_count if is_aggregate else 1
        has_integers = each.has_integers and (is_aggregate or self[element].bits not in (8, 16))
        counts = cell_count, has_integers, length * each.leaf_count if has_integers else 1
        return SpirvLayout(length * each.size, each.alignment, element, length, (), is_aggregate, *counts)

    def _concatenate(self, member_types: tuple[int, ...]) -> SpirvLayout:
        layouts = [self.layouts[member] for member in member_types]
        end, members = 0, []
        for member, layout in zip(member_types, layouts, strict=True):
            end += -end % layout.alignment
            members.append((end, member))
            end += layout.size
        alignment = max(layout.alignment for layout in layouts)
        cell_count = sum(layout.cell_count for layout in layouts)
        has_integers = any(layout.has_integers for layout in layouts)
        counts = cell_count, has_integers, sum(each.leaf_count for each in layouts) if has_integers else 1
        return SpirvLayout(round_up(end, alignment), alignment, 0, 0, tuple(members), True, *counts)
