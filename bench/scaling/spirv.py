"""Writes a synthetic module as SPIR-V, in the form that glslang leaves: every variable is in memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from bench.scaling.writer import ARRAY_CELLS, Operand
from regfuse.formats.spirv.tools.assembly import load_spirv

_OPCODES = {"+": "IAdd", "*": "IMul", "&": "BitwiseAnd", "^": "BitwiseXor", ">>": "ShiftRightLogical"}
_DECLARATIONS = f"""
OpDecorate %thread BuiltIn LocalInvocationIndex
OpDecorate %words ArrayStride 4
OpMemberDecorate %buffer 0 Offset 0
OpDecorate %buffer Block
OpDecorate %data DescriptorSet 0
OpDecorate %data Binding 0
%void = OpTypeVoid
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%float = OpTypeFloat 32
%zero = OpConstant %float 0
%weight = OpConstant %float 0.75
%cells = OpConstant %uint {ARRAY_CELLS}
%array = OpTypeArray %uint %cells
%zeros = OpConstantNull %array
%words = OpTypeRuntimeArray %uint
%buffer = OpTypeStruct %words
%to_buffer = OpTypePointer StorageBuffer %buffer
%to_word = OpTypePointer StorageBuffer %uint
%to_input = OpTypePointer Input %uint
%to_array = OpTypePointer Function %array
%to_local = OpTypePointer Function %uint
%to_float = OpTypePointer Function %float
%kernel = OpTypeFunction %void
%function = OpTypeFunction %uint %uint
%data = OpVariable %to_buffer StorageBuffer
%thread = OpVariable %to_input Input
"""


class SpirvWriter:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._numbers = count()
        self._kernels: list[str] = []
        self._constants: dict[int, str] = {}
        self._storage: list[str] = []
        self._loop_ends: list[str] = []

    @contextmanager
    def kernel(self, name: str) -> Iterator[str]:
        self._kernels.append(name)
        self._lines.append(f"%{name} = OpFunction %void None %kernel")
        with self._body():
            yield self.load("%thread")
            self._lines.append("OpReturn")

    @contextmanager
    def function(self, name: str) -> Iterator[str]:
        self._lines.append(f"%{name} = OpFunction %uint None %function")
        argument = self._emit("FunctionParameter %uint")
        with self._body():
            yield argument

    def give_back(self, value: str) -> None:
        self._lines.append(f"OpReturnValue {value}")

    def call(self, name: str, argument: str) -> str:
        return self._emit(f"FunctionCall %uint %{name} {argument}")

    def compute(self, left: Operand, operator: str, right: Operand) -> str:
        return self._emit(f"{_OPCODES[operator]} %uint {self._id(left)} {self._id(right)}")

    def address(self, index: str, plus: int) -> str:
        return self._emit(f"AccessChain %to_word %data {self._id(0)} {self.compute(index, '+', plus)}")

    def array(self) -> str:
        return self._local("%to_array", "%zeros")

    def cell(self, array: str, index: str) -> str:
        return self._emit(f"AccessChain %to_local {array} {index}")

    def load(self, address: str) -> str:
        return self._emit(f"Load %uint {address}")

    def store(self, address: str, value: str) -> None:
        self._lines.append(f"OpStore {address} {value}")

    def variable(self, value: Operand) -> str:
        return self._local("%to_local", self._id(value))

    def get(self, variable: str) -> str:
        return self.load(variable)

    def set(self, variable: str, value: str) -> None:
        self.store(variable, value)

    def float_sum(self) -> str:
        return self._local("%to_float", "%zero")

    def accumulate(self, total: str, value: str) -> None:
        product = self._emit(f"FMul %float {self._emit(f'ConvertUToF %float {value}')} %weight")
        self.store(total, self._emit(f"FAdd %float {self._emit(f'Load %float {total}')} {product}"))

    def rounded(self, total: str) -> str:
        return self._emit(f"ConvertFToU %uint {self._emit(f'Load %float {total}')}")

    @contextmanager
    def when_below(self, value: str, limit: Operand) -> Iterator[None]:
        join, flag = self._name(), self._is_below(value, limit)
        self._lines.append(f"OpSelectionMerge {join} None")
        self._go_on_if(flag, join)
        yield
        self._jump(join)

    @contextmanager
    def loop(self, trips: Operand, changing: Sequence[str]) -> Iterator[str]:
        header, resume, after, counter = self._name(), self._name(), self._name(), self.variable(0)
        self._jump(header)
        self._lines.append(f"OpLoopMerge {after} {resume} None")
        self._jump(self._name())
        self._go_on_if(self._is_below(self.get(counter), trips), after)
        self._loop_ends.append(after)
        yield self.get(counter)
        self._loop_ends.pop()
        self._jump(resume)
        self.set(counter, self.compute(self.get(counter), "+", 1))
        self._lines += f"OpBranch {header}", f"{after} = OpLabel"

    def break_if_below(self, value: str, limit: Operand) -> None:
        join, flag = self._name(), self._is_below(value, limit)
        self._lines.append(f"OpSelectionMerge {join} None")
        self._go_on_if(flag, join)
        self._lines += f"OpBranch {self._loop_ends[-1]}", f"{join} = OpLabel"

    def instructions(self) -> int:
        return sum("OpLabel" not in line for line in self._lines)

    def module(self) -> bytes:
        lines = [
            "; SPIR-V",
            "; Version: 1.3",
            "OpCapability Shader",
            "OpMemoryModel Logical GLSL450",
            *(f'OpEntryPoint GLCompute %{name} "{name}" %thread' for name in self._kernels),
            *(f"OpExecutionMode %{name} LocalSize 64 1 1" for name in self._kernels),
            _DECLARATIONS,
            *(f"{name} = OpConstant %uint {value}" for value, name in self._constants.items()),
            *self._lines,
        ]
        return load_spirv("\n".join(lines).encode())

    @contextmanager
    def _body(self) -> Iterator[None]:
        self._emit("Label")
        top, self._storage = len(self._lines), []
        yield
        self._lines[top:top] = self._storage
        self._lines.append("OpFunctionEnd")

    def _name(self) -> str:
        return f"%v{next(self._numbers)}"

    def _id(self, operand: Operand) -> str:
        return operand if isinstance(operand, str) else self._constants.setdefault(operand, f"%c{operand}")

    def _emit(self, instruction: str) -> str:
        name = self._name()
        self._lines.append(f"{name} = Op{instruction}")
        return name

    def _local(self, type: str, value: str) -> str:
        name = self._name()
        self._storage.append(f"{name} = OpVariable {type} Function")
        self.store(name, value)
        return name

    def _is_below(self, value: str, limit: Operand) -> str:
        return self._emit(f"ULessThan %bool {value} {self._id(limit)}")

    def _go_on_if(self, flag: str, otherwise: str) -> None:
        taken = self._name()
        self._lines += f"OpBranchConditional {flag} {taken} {otherwise}", f"{taken} = OpLabel"

    def _jump(self, block: str) -> None:
        self._lines += f"OpBranch {block}", f"{block} = OpLabel"
