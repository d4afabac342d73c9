"""LLVM's types, by their spelling: the `ssa` type and the memory layout of each.

GPU data layouts align every scalar naturally, so only what the module's says of pointers is read.
A pointer that is no plain address, such as AMD's buffer pointers, is not a pointer to `ssa`.
"""

import re
from dataclasses import dataclass

from regfuse.formats.llvm.amdgcn import is_amdgcn
from regfuse.formats.llvm.syntax import NAME, split
from regfuse.ssa.types import VOID, Type, TypeKind, integer
from regfuse.support.alignment import round_up

FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "fp128": 128}
_SEQUENCE = re.compile(r"([<[])(\d+) x (.*)[]>]")
_STRUCT = re.compile(r"(<?)\{(.*)\}>?")
_TENSOR_MEMORY = 6  # NVPTX gives its pointers 32 bits, whatever the module says


@dataclass(frozen=True, slots=True)
class LlvmLayout:
    type: Type
    size: int | None  # in bytes, padding included; None for a type that isn't plain data
    alignment: int = 1
    element: str | None = None  # of an array or vector
    count: int = 0
    is_vector: bool = False
    fields: tuple[tuple[int, str], ...] = ()  # of a struct: each one's offset and type


class LlvmTypes:
    def __init__(self, module: str) -> None:
        self._named = dict(re.findall(rf"^(%{NAME}) = type (.*)$", module, re.MULTILINE))
        data_layout = re.search(r'^target datalayout = "(.*)"', module, re.MULTILINE)
        widths = re.findall(r"\bp(\d*):(\d+)", data_layout[1] if data_layout else "")
        self._pointer_bits = {_TENSOR_MEMORY: 32} | {int(space or 0): int(bits) for space, bits in widths}
        non_integral = re.search(r"\bni((?::\d+)+)", data_layout[1] if data_layout else "")
        self._non_integral = set(map(int, non_integral[1].split(":")[1:])) if non_integral else set()
        self._widest_integer_alignment = 8 if is_amdgcn(module) else 16
        self._layouts: dict[str, LlvmLayout] = {}

    @property
    def names(self) -> frozenset[str]:
        return frozenset(self._named)

    def __getitem__(self, spelling: str) -> Type:
        return self.layout(spelling).type

    def layout(self, spelling: str) -> LlvmLayout:
        pending = [spelling]  # parts are laid out first, so that nothing recurses
        while spelling not in self._layouts:
            if missing := [part for part in self._parts(pending[-1]) if part not in self._layouts]:
                pending += dict.fromkeys(missing)
            else:
                innermost = pending.pop()
                self._layouts[innermost] = self._lay_out(innermost)
        return self._layouts[spelling]

    def is_non_integral(self, spelling: str) -> bool:
        return spelling.startswith("ptr") and self[spelling].kind is TypeKind.OTHER

    def member(self, spelling: str, index: int) -> str:
        layout = self.layout(spelling)
        return layout.element or layout.fields[index][1]

    def _parts(self, spelling: str) -> list[str]:
        body = self._named.get(spelling, spelling)
        if sequence := _SEQUENCE.fullmatch(body):
            return [sequence[3]]
        return split(struct[2]) if (struct := _STRUCT.fullmatch(body)) else []

    def _lay_out(self, spelling: str) -> LlvmLayout:
        body = self._named.get(spelling, spelling)
        if body == "void":
            return LlvmLayout(VOID, None)
        if re.fullmatch(r"i\d+", body):
            return _scalar(integer(int(body[1:])), self._widest_integer_alignment)
        if body in FLOAT_BITS:
            return _scalar(Type(TypeKind.OTHER, FLOAT_BITS[body], spelling))
        if pointer := re.fullmatch(r"ptr(?: addrspace\((\d+)\))?", body):
            space = int(pointer[1] or 0)
            kind = TypeKind.OTHER if space in self._non_integral else TypeKind.POINTER
            return _scalar(Type(kind, self._pointer_bits.get(space, 64), spelling))
        if sequence := _SEQUENCE.fullmatch(body):
            return self._sequence(spelling, sequence[3], int(sequence[2]), is_vector=sequence[1] == "<")
        if struct := _STRUCT.fullmatch(body):
            return self._struct(spelling, split(struct[2]), packed=bool(struct[1]))
        return LlvmLayout(Type(TypeKind.OTHER, 0, spelling), None)

    def _sequence(self, spelling: str, element: str, count: int, is_vector: bool) -> LlvmLayout:
        inner = self.layout(element)
        lanes = count if is_vector and inner.type.is_integer else 0
        type = Type(TypeKind.OTHER, inner.type.bits * count, spelling, lanes)
        if is_vector:
            size = _power_of_two_bytes(type.bits)
            return LlvmLayout(type, size, size, element, count, is_vector=True)
        return LlvmLayout(
            type, None if inner.size is None else inner.size * count, inner.alignment, element, count
        )

    def _struct(self, spelling: str, members: list[str], packed: bool) -> LlvmLayout:
        layouts = [self.layout(member) for member in members]
        offset, alignment, fields = 0, 1, []
        for member, layout in zip(members, layouts, strict=True):
            if not packed:
                offset += -offset % layout.alignment
                alignment = max(alignment, layout.alignment)
            fields.append((offset, member))
            offset += layout.size or 0
        type = Type(TypeKind.OTHER, sum(layout.type.bits for layout in layouts), spelling)
        sized = all(layout.size is not None for layout in layouts)
        return LlvmLayout(
            type, round_up(offset, alignment) if sized else None, alignment, fields=tuple(fields)
        )


def spell_type(type: Type) -> str:
    if type.is_integer:
        return f"i{type.bits}"
    return "void" if type.kind is TypeKind.VOID else str(type.native)


def _scalar(type: Type, widest_alignment: int = 16) -> LlvmLayout:
    size = _power_of_two_bytes(type.bits)
    # Beyond 128 bits, alignment depends on entries of the data layout that are not read here.
    return LlvmLayout(type, size if type.bits <= 128 else None, min(size, widest_alignment))


def _power_of_two_bytes(bits: int) -> int:
    return 1 << max(0, (bits - 1).bit_length() - 3)
