"""Reads the instructions that allocate, address and access memory. Each returns its template."""

import re
from collections.abc import Callable

from regfuse.formats.llvm.context import ModuleContext
from regfuse.formats.llvm.reader.operands import OperandReader
from regfuse.formats.llvm.syntax import literal, split, split_at_type, split_typed
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.types import TypeKind
from regfuse.ssa.values import Operation

_PRIVATE_POINTER = "ptr addrspace(5)"


class AccessReader:
    def __init__(self, context: ModuleContext, operands: OperandReader) -> None:
        self._context = context
        self._types = context.types
        self._operands = operands
        self.readers: dict[str, Callable[[Operation, str, str], str]] = {
            **dict.fromkeys(["atomicrmw", "cmpxchg", "fence", "va_arg"], self._effect),
            "alloca": self._alloca,
            "getelementptr": self._offset,
            "load": self._load,
            "store": self._store,
        }

    def _effect(self, operation: Operation, mnemonic: str, text: str) -> str:
        if mnemonic != "fence":
            type = split_at_type(split(text)[1])[1]
            operation.type = self._types[f"{{ {type}, i1 }}" if mnemonic == "cmpxchg" else type]
        operation.traits = Trait.DIVERGENT | Trait.READS | Trait.WRITES | Trait.VOLATILE
        return self._operands.with_holes(operation, text)

    def _alloca(self, operation: Operation, mnemonic: str, text: str) -> str:
        first, *options = split(text)
        space = [option for option in options if option.startswith("addrspace(")]
        operation.type = self._types[" ".join(["ptr", *space])]
        operation.traits = Trait.DIVERGENT | Trait.WELL_DEFINED
        allocated = split_at_type(first)[1]
        size = self._types.layout(allocated).size
        counts = [option.split()[-1] for option in options if re.match(r"i\d+ ", option)]
        if size is not None and all(count.isdigit() for count in counts):
            operation.opcode, operation.detail = Opcode.LOCAL, size * int(counts[0] if counts else 1)
            # rustc and SROA declare a struct as an array of bytes, which only its alignment gives away.
            is_bytes = allocated.endswith(" x i8]") and "align 1" not in options and "align" in text
            if is_bytes or not (counts or allocated.startswith("[")):
                operation.traits |= Trait.MAY_BE_STRUCT
        return self._operands.with_holes(operation, text)

    def _offset(self, operation: Operation, mnemonic: str, text: str) -> str:
        first, base, *indices = split(text)
        typed = [split_typed(index) for index in indices]
        pointer = split_at_type(base)[1]
        widest = max(
            (self._types.layout(type) for type in [pointer, *(t for t, _ in typed)]), key=lambda t: t.count
        )
        if widest.is_vector and not self._types.layout(pointer).is_vector:
            pointer = f"<{widest.count} x {pointer}>"
        operation.type = self._types[pointer]
        is_address = operation.type.kind is TypeKind.POINTER
        found = self._context.constants.scaling(split_at_type(first)[1], typed) if is_address else None
        if found is None:
            return self._operands.with_holes(operation, text)
        operation.opcode, (operation.detail, variable) = Opcode.OFFSET, found
        if len(split_at_type(first)[0]) > 1:  # `inbounds`, `nusw` or `nuw`
            operation.traits = Trait.FIXED_CLAIMS
        parts = [literal(first), self._operands.add(operation, base)]
        parts += [
            self._operands.add(operation, index) if n in variable else index
            for n, index in enumerate(indices)
        ]
        return ", ".join(parts)

    def _load(self, operation: Operation, mnemonic: str, text: str) -> str:
        first, pointer, *options = split(text)
        words, type, _ = split_at_type(first)
        operation.type = self._types[type]
        if len(words) > 1:
            operation.traits = Trait.DIVERGENT | Trait.READS | Trait.WRITES | Trait.VOLATILE
            return self._operands.with_holes(operation, text)
        operation.opcode, operation.traits, operation.detail = Opcode.LOAD, Trait.READS, _alignment(options)
        operation.traits |= self._composition(type)
        # On AMD, one flat address leads each lane to its own private memory.
        if split_at_type(pointer)[1] in (_PRIVATE_POINTER, "ptr" if self._context.is_amdgcn else None):
            operation.traits |= Trait.DIVERGENT
        return ", ".join([literal(first), self._operands.add(operation, pointer), *options])

    def _store(self, operation: Operation, mnemonic: str, text: str) -> str:
        first, pointer, *options = split(text)
        if len(split_at_type(first)[0]) > 1:
            operation.traits = Trait.READS | Trait.WRITES | Trait.VOLATILE
            return self._operands.with_holes(operation, text)
        operation.opcode, operation.traits, operation.detail = Opcode.STORE, Trait.WRITES, _alignment(options)
        operation.traits |= self._composition(split_at_type(first)[1])
        address = self._operands.add(operation, pointer)
        return ", ".join(
            [f"store {self._operands.add(operation, first.removeprefix('store '))}", address, *options]
        )

    def _composition(self, type: str) -> Trait:
        layout = self._types.layout(type)
        if self._types.is_non_integral(layout.element or type):
            return Trait.COMPOSITE
        if layout.is_vector and layout.element:
            lane = self._types[layout.element]
            is_plain = lane.kind is not TypeKind.POINTER and lane.bits % 8 == 0
        else:
            is_plain = not layout.element and not layout.fields and layout.type.bits > 0
        return Trait.NONE if is_plain else Trait.COMPOSITE


def _alignment(options: list[str]) -> int | None:
    return next((int(option[6:]) for option in options if option.startswith("align ")), None)
