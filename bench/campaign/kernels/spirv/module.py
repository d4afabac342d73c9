"""What a shader's functions share: its types, constants and variables, each declared on first use."""

from itertools import count
from typing import NamedTuple

from bench.campaign.kernels.tree import THREADS, Function

BOOL, FLOAT, UINT = "%bool", "%float", "%u32"
SIZE_ID = 7  # of the one specialization constant
BUFFERS = ("%out", "%seeds", "%counts")
_BUILT_INS = {"%thread": "LocalInvocationIndex", "%group_id": "WorkgroupId", "%lanes": "SubgroupSize"}


class Value(NamedTuple):
    id: str
    type: str


class Place(NamedTuple):
    """A pointer, with what it points to and where."""

    id: str
    type: str
    storage: str = "Function"


def integer(bits: int, signed: bool = False) -> str:
    return BOOL if bits == 1 else f"%{'i' if signed else 'u'}{bits}"


class Module:
    def __init__(self, version: str) -> None:
        self._lists_every_global = self.has_wrap_decorations = version >= "1.4"
        self._numbers = count()
        self._declared: dict[str, str] = {}
        self._globals: dict[str, tuple[str, str]] = {}
        self.names: list[tuple[str, str]] = []
        self.decorations: list[str] = []
        self.functions: dict[Function, str] = {}
        self.uvec3 = self.declare(f"OpTypeVector {UINT} 3")
        words = self.declare(f"OpTypeRuntimeArray {UINT}")
        block = self.declare(f"OpTypeStruct {words}")
        self.decorations += [f"OpDecorate {words} ArrayStride 4", f"OpDecorate {block} Block"]
        self.decorations.append(f"OpMemberDecorate {block} 0 Offset 0")
        for binding, name in enumerate(BUFFERS):
            self.variable(name, block, "StorageBuffer")
            marks = ["DescriptorSet 0", f"Binding {binding}", *["NonWritable"] * (name != "%out")]
            self.decorations += [f"OpDecorate {name} {mark}" for mark in marks]
        for name, built_in in _BUILT_INS.items():
            self.variable(name, self.uvec3 if name == "%group_id" else UINT, "Input")
            self.decorations.append(f"OpDecorate {name} BuiltIn {built_in}")

    def new_id(self, stem: str = "t") -> str:
        return f"%{stem}_{next(self._numbers)}"

    def declare(self, text: str) -> str:
        if text not in self._declared:
            self._declared[text] = self.new_id("d")
        return self._declared[text]

    def pointer(self, type: str, storage: str = "Function") -> str:
        return self.declare(f"OpTypePointer {storage} {type}")

    def array(self, element: str, length: int) -> str:
        return self.declare(f"OpTypeArray {element} {self.constant(UINT, length).id}")

    def struct(self, *members: str) -> str:
        return self.declare(f"OpTypeStruct {' '.join(members)}")

    def constant(self, type: str, number: int) -> Value:
        if type == BOOL:
            return Value(self.declare(f"OpConstant{bool(number)} {BOOL}"), BOOL)
        size = 1 << int(type[2:])
        least = -size // 2 if type.startswith("%i") else 0
        return Value(self.declare(f"OpConstant {type} {(number - least) % size + least}"), type)

    def specialized(self) -> Value:
        """The size of a workgroup, as a constant whose default is wrong."""
        known = len(self._declared)
        id = self.declare(f"OpSpecConstant {UINT} 3")
        self.decorations += [f"OpDecorate {id} SpecId {SIZE_ID}"] * (len(self._declared) - known)
        return Value(id, UINT)

    def undefined(self, type: str) -> Value:
        return Value(self.declare(f"OpUndef {type}"), type)

    def variable(self, name: str, type: str, storage: str, initializer: str = "") -> Place:
        self._globals[name] = storage, f"OpVariable {self.pointer(type, storage)} {storage} {initializer}"
        return Place(name, type, storage)

    def text(self) -> str:
        interface = [
            name
            for name, (storage, _) in self._globals.items()
            if storage == "Input" or self._lists_every_global
        ]
        capabilities = ("Shader", "Int8", "Int16", "Int64", "GroupNonUniform", "GroupNonUniformShuffle")
        lines = [
            *(f"OpCapability {capability}" for capability in capabilities),
            '%glsl = OpExtInstImport "GLSL.std.450"',
            "OpMemoryModel Logical GLSL450",
            f'OpEntryPoint GLCompute %kernel "main" {" ".join(interface)}',
            f"OpExecutionMode %kernel LocalSize {THREADS} 1 1",
            *(f'OpName {id} "{name}"' for id, name in self.names),
            *self.decorations,
            *("%void = OpTypeVoid", f"{BOOL} = OpTypeBool", f"{FLOAT} = OpTypeFloat 32"),
            *(
                f"{integer(bits, bool(sign))} = OpTypeInt {bits} {sign}"
                for bits in (8, 16, 32, 64)
                for sign in (0, 1)
            ),
            *(f"{id} = {text}" for text, id in self._declared.items()),
            *(f"{id} = {text}" for id, (_, text) in self._globals.items()),
            *self.functions.values(),
        ]
        return "\n".join(lines) + "\n"
