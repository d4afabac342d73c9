"""Adds a storage buffer to a module, and code that writes to it. No block of the module is split.

It works on instructions and not through `ssa`, so that a fault in the optimizer's reader can't hide here.
"""

import contextlib
import struct
from collections.abc import Iterator, Mapping
from dataclasses import replace

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, encode, instruction, split, unpack
from regfuse.formats.spirv.binary.grammar import core_grammar, enumerant
from regfuse.formats.spirv.module import FunctionBody, SpirvModule, decoration_name
from regfuse.formats.spirv.signatures import signatures


def entry_instruction(module: SpirvModule, kernel: str) -> SpirvInstruction:
    known = signatures(module)
    return next(entry for entry in module.all("OpEntryPoint") if known[entry.words[1]].name == kernel)


def free_binding(module: SpirvModule) -> int:
    taken = [item.words[2] for item in module.all("OpDecorate") if decoration_name(item) == "Binding"]
    return max(taken, default=-1) + 1


def without_unroll_hints(binary: bytes) -> bytes:
    header, words = unpack(binary)
    changed, merge = list(words), core_grammar().instructions.numbers["OpLoopMerge"]
    for offset, opcode, _ in split(words):
        if opcode == merge:
            changed[offset + 3] &= ~enumerant("LoopControl", "Unroll")
    return struct.pack(f"{header.byte_order}{len(changed)}I", *changed)


class Instrumenter:
    """Adds code to a module, and a buffer for it: an array of words at `binding` of set 0."""

    def __init__(self, module: SpirvModule, entry: SpirvInstruction, binding: int) -> None:
        self.module = module
        self.code: list[SpirvInstruction] = []  # where `emit` appends
        self.interface: list[int] = []  # variables for the entry point to list
        self._entry = entry
        self._bound = module.header.bound
        self._declarations: list[SpirvInstruction] = []
        self._decorations: list[SpirvInstruction] = []
        self._declared = {
            (item.name, 0, *item.words): item.result
            for item in module.globals
            if item.name.startswith("OpType")
        }
        self.word = self.declare("OpTypeInt", 32, 0)
        is_recent = module.header.version >= (1, 3)
        self._storage = enumerant("StorageClass", "StorageBuffer" if is_recent else "Uniform")
        array = self._declare_anew("OpTypeRuntimeArray", self.word)
        block = self._declare_anew("OpTypeStruct", array)
        self._buffer = self.variable(self._storage, block)
        self.interface += [self._buffer] * (module.header.version >= (1, 4))
        self._decorations.append(
            instruction("OpMemberDecorate", block, 0, enumerant("Decoration", "Offset"), 0)
        )
        self.decorate(array, "ArrayStride", 4)
        self.decorate(block, "Block" if is_recent else "BufferBlock")
        self.decorate(self._buffer, "DescriptorSet", 0)
        self.decorate(self._buffer, "Binding", binding)
        self._wrapped = 0  # the id that the entry point's function moves to
        self._wrapper: list[SpirvInstruction] = []

    @contextlib.contextmanager
    def around_entry(self) -> Iterator[int]:
        """Inside, code goes to a new function that takes the entry point's place. Gives its first label."""
        self._wrapped, start = self.new_id(), self.new_id()
        self.code = [self.module.definitions[self._entry.words[1]], instruction("OpLabel", result=start)]
        yield start
        self._wrapper = [*self.code, instruction("OpReturn"), instruction("OpFunctionEnd")]

    def call_entry(self) -> None:
        self.emit("OpFunctionCall", self.module.type_of(self._entry.words[1]), self._wrapped)

    def finish(self, replaced: Mapping[int, list[SpirvInstruction]]) -> bytes:
        """`replaced` has code to stand in for the instructions with these results."""
        items: list[SpirvInstruction] = []
        decorations, declarations = self._decorations, self._declarations
        for item in self.module.items:
            if isinstance(item, FunctionBody):
                first, *rest = item.instructions
                is_wrapped = self._wrapped and item.id == self._entry.words[1]
                items += *declarations, replace(first, result=self._wrapped) if is_wrapped else first
                items += (new for old in rest for new in replaced.get(old.result, [old]))
                declarations = []
                continue
            if item.name.startswith("OpType") or item.name in ("OpLine", "OpNoLine"):
                items += decorations
                decorations = []
            is_entry = item.name == "OpEntryPoint"
            items.append(replace(item, words=(*item.words, *self.interface)) if is_entry else item)
        return encode(replace(self.module.header, bound=self._bound), items + self._wrapper)

    def cell(self, index: int) -> int:
        """A pointer to the buffer's word at the index with this id."""
        pointer = self.declare("OpTypePointer", self._storage, self.word)
        return self.emit("OpAccessChain", pointer, self._buffer, self.constant(0), index)

    def emit(self, name: str, type: int, *words: int) -> int:
        self.code.append(instruction(name, *words, type=type, result=self.new_id()))
        return self.code[-1].result

    def constant(self, value: int) -> int:
        return self.declare("OpConstant", value, type=self.word)

    def variable(self, storage: int, pointee: int) -> int:
        return self._declare_anew("OpVariable", storage, type=self.declare("OpTypePointer", storage, pointee))

    def decorate(self, target: int, name: str, *words: int) -> None:
        self._decorations.append(instruction("OpDecorate", target, enumerant("Decoration", name), *words))

    def declare(self, name: str, *words: int, type: int = 0) -> int:
        if (key := (name, type, *words)) not in self._declared:
            self._declared[key] = self._declare_anew(name, *words, type=type)
        return self._declared[key]

    def new_id(self) -> int:
        self._bound += 1
        return self._bound - 1

    def _declare_anew(self, name: str, *words: int, type: int = 0) -> int:
        self._declarations.append(instruction(name, *words, type=type, result=self.new_id()))
        return self._declarations[-1].result
