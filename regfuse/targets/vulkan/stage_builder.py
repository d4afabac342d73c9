"""Writes a small vertex or fragment shader: one function, with one block of straight code."""

import struct
from collections.abc import Sequence
from itertools import groupby

from regfuse.formats.spirv.binary.encoding import (
    ModuleHeader,
    SpirvInstruction,
    encode,
    encode_string,
    instruction,
)
from regfuse.formats.spirv.binary.grammar import enumerant
from regfuse.formats.spirv.reflection.buffer_layout import Scalar
from regfuse.formats.spirv.reflection.varyings import Varying
from regfuse.targets.vulkan.api.shader import Shader

FLOAT, UINT = Scalar("float", 32), Scalar("uint", 32)
_VERSION_1_3 = 0x10300


class StageBuilder:
    def __init__(self) -> None:
        self._code: list[SpirvInstruction] = []
        self._bound = 1
        self._capabilities = {"Shader"}
        self._decorations: list[SpirvInstruction] = []
        self._declarations: list[SpirvInstruction] = []
        self._declared: dict[tuple[object, ...], int] = {}
        self._variables: list[int] = []

    def do(self, name: str, type: int, *words: int) -> int:
        self._code.append(instruction(name, *words, type=type, result=self._fresh()))
        return self._code[-1].result

    def store(self, variable: int, scalar: Scalar, parts: list[int]) -> None:
        type = self.type(scalar, len(parts))
        whole = self.do("OpCompositeConstruct", type, *parts) if len(parts) > 1 else parts[0]
        self._code.append(instruction("OpStore", variable, whole))

    def number(self, value: float) -> int:
        """A 32-bit constant: a float, or an unsigned integer."""
        scalar, code = (FLOAT, "f") if isinstance(value, float) else (UINT, "I")
        return self._declare(
            "OpConstant", *struct.unpack("I", struct.pack(code, value)), type=self.type(scalar)
        )

    def convert(self, value: int, source: Scalar, target: Scalar) -> int:
        """One of the two is a float."""
        if source == target:
            return value
        letters = [{"float": "F", "int": "S"}.get(scalar.kind, "U") for scalar in (source, target)]
        name = "OpFConvert" if letters == ["F", "F"] else f"OpConvert{letters[0]}To{letters[1]}"
        return self.do(name, self.type(target), value)

    def type(self, scalar: Scalar, width: int = 1) -> int:
        if width > 1:
            return self._declare("OpTypeVector", self.type(scalar), width)
        if scalar.bits != 32:
            self._capabilities.add(f"{'Float' if scalar.kind == 'float' else 'Int'}{scalar.bits}")
        if scalar.bits == 16:
            self._capabilities.add("StorageInputOutput16")
        if scalar.kind == "float":
            return self._declare("OpTypeFloat", scalar.bits)
        return self._declare("OpTypeInt", scalar.bits, int(scalar.kind == "int"))

    def mirror(self, storage: str, varyings: Sequence[Varying]) -> list[tuple[Varying, int]]:
        """Declare variables of the same types and places, and give a pointer to each part.

        Vulkan matches stages variable by variable, so a struct must be met by a struct.
        """
        pointers = []
        for _, group in groupby(varyings, key=lambda item: item.variable):
            parts = list(group)
            variable = self.variable(storage, self._composed(parts))
            if parts[0].path[:1] != (("placed block", 0),):
                self._place("OpDecorate", (variable,), parts[0])
            if storage == "Input" and any(
                item.scalar.kind != "float" or item.scalar.bits == 64 for item in parts
            ):
                self._decorate(variable, "Flat")
            for item in parts:
                pointer = self._pointer(storage, self.type(item.scalar, item.width))
                indices = [self.number(index) for _, index in item.path]
                pointers.append(
                    (item, self.do("OpAccessChain", pointer, variable, *indices) if indices else variable)
                )
        return pointers

    def variable(self, storage: str, type: int, built_in: str | None = None) -> int:
        storage_class = enumerant("StorageClass", storage)
        pointer, variable = self._pointer(storage, type), self._fresh()
        self._declarations.append(instruction("OpVariable", storage_class, type=pointer, result=variable))
        self._variables.append(variable)
        if built_in:
            self._decorate(variable, "BuiltIn", enumerant("BuiltIn", built_in))
        return variable

    def finish(self, stage: str) -> Shader:
        void, main, label = self._declare("OpTypeVoid"), self._fresh(), self._fresh()
        signature = self._declare("OpTypeFunction", void)
        model, origin = enumerant("ExecutionModel", stage), enumerant("ExecutionMode", "OriginUpperLeft")
        instructions = [
            *(instruction("OpCapability", enumerant("Capability", n)) for n in sorted(self._capabilities)),
            instruction("OpMemoryModel", 0, enumerant("MemoryModel", "GLSL450")),
            instruction("OpEntryPoint", model, main, *encode_string("main"), *self._variables),
            *([instruction("OpExecutionMode", main, origin)] if stage == "Fragment" else []),
            *self._decorations,
            *self._declarations,
            instruction("OpFunction", 0, signature, type=void, result=main),
            instruction("OpLabel", result=label),
            *self._code,
            instruction("OpReturn"),
            instruction("OpFunctionEnd"),
        ]
        return Shader(encode(ModuleHeader("<", _VERSION_1_3, 0, self._bound, 0), instructions), stage)

    def _composed(self, parts: list[Varying]) -> int:
        """The type that has these parts, built from the inside out."""
        known = {item.path: (self.type(item.scalar, item.width), item) for item in parts}
        for depth in range(max(map(len, known)), 0, -1):
            deepest = sorted(path for path in known if len(path) == depth)
            for outer, group in groupby(deepest, key=lambda path: path[:-1]):
                paths = list(group)
                kind, (element, first) = paths[0][-1][0], known[paths[0]]
                if kind == "matrix":
                    type = self._declare("OpTypeMatrix", element, len(paths))
                elif kind == "array":
                    type = self._declare("OpTypeArray", element, self.number(len(paths)))
                else:
                    type = self._struct([known[path] for path in paths], kind)
                known[outer] = type, first
        return known[()][0]

    def _struct(self, members: list[tuple[int, Varying]], kind: str) -> int:
        types = tuple(type for type, _ in members)
        if kind == "struct":
            return self._declare("OpTypeStruct", *types)
        block = self._fresh()
        self._declarations.append(instruction("OpTypeStruct", *types, result=block))
        self._decorate(block, "Block")
        for index, (_, first) in enumerate(members if kind == "placed block" else ()):
            self._place("OpMemberDecorate", (block, index), first)
        return block

    def _place(self, how: str, target: tuple[int, ...], item: Varying) -> None:
        self._decorations.append(
            instruction(how, *target, enumerant("Decoration", "Location"), item.location)
        )
        if item.component:
            self._decorations.append(
                instruction(how, *target, enumerant("Decoration", "Component"), item.component)
            )

    def _pointer(self, storage: str, type: int) -> int:
        return self._declare("OpTypePointer", enumerant("StorageClass", storage), type)

    def _decorate(self, target: int, name: str, *words: int) -> None:
        self._decorations.append(instruction("OpDecorate", target, enumerant("Decoration", name), *words))

    def _declare(self, name: str, *words: int, type: int = 0) -> int:
        if (key := (name, type, *words)) not in self._declared:
            self._declared[key] = self._fresh()
            self._declarations.append(instruction(name, *words, type=type, result=self._declared[key]))
        return self._declared[key]

    def _fresh(self) -> int:
        self._bound += 1
        return self._bound - 1
