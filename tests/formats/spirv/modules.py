"""Small modules from assembly text, and ways to look at what comes back."""

import random
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from regfuse.formats.spirv.program import SpirvProgram
from regfuse.formats.spirv.tools.khronos import find_tool
from regfuse.formats.spirv.tools.validator import validate
from regfuse.passes.arrays.to_bitfields import ArraysToBitfields
from regfuse.passes.narrowing import Narrow
from regfuse.passes.pack.packing import Pack
from regfuse.passes.rematerialization import Rematerialize
from regfuse.runtime.invocation import Buffer
from regfuse.runtime.vulkan.invocation import DescriptorSlot, ShaderInvocation
from regfuse.runtime.vulkan.runner import run_shader
from regfuse.ssa.builder import Builder
from regfuse.ssa.machine import MESA_AMD

SHADERS = Path(__file__).parents[3] / "ir" / "shaders"
INCLUDE = Path(__file__).parents[3] / "regfuse" / "include"


def run_tool(name, data, *options):
    return subprocess.run(
        [find_tool(name), *options, "-", "-o", "-"], input=data, capture_output=True, check=True
    ).stdout


@cache
def example(name, optimized=False):
    data = (SHADERS / f"{name}.spv").read_bytes()
    return run_tool("spirv-opt", data, "-O") if optimized else data


def disassemble(data, *options):
    return run_tool("spirv-dis", data, "--no-header", "--no-indent", *options).decode()


@cache
def glsl(source, *options, stage="comp", compiler="glslangValidator"):
    """The source has a buffer of words called `data`, and may include regfuse's tags."""
    prelude = """#version 460
        #extension GL_GOOGLE_include_directive : require
        layout(binding = 0) buffer Data { uint data[]; };
        #line 1"""
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, f"test.{stage}"), Path(folder, "test.spv")
        given.write_text(f"{prelude}\n{source}\n")
        target = ["--target-env=vulkan1.1"] if compiler == "glslc" else ["--target-env", "vulkan1.1"]
        command = [compiler, *target, *options, f"-I{INCLUDE}", given, "-o", made]
        run = subprocess.run(command, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        return made.read_bytes()


def forced(data):
    """With the rewrites of `--force` applied to `main`."""
    edit = Edit(data)
    for step in ArraysToBitfields(force=True), Narrow(), Pack(force=True), Rematerialize():
        step.run(edit.function, MESA_AMD)
    return edit.write()


def results(workers, data):
    """The buffer of a `glsl` shader, which starts as seeded noise, after one workgroup on lavapipe."""
    invocation = ShaderInvocation(
        grid=(1, 1, 1), bound={DescriptorSlot(0, 0): Buffer(random.Random(1).randbytes(4096))}
    )
    return run_shader(workers, data, [invocation], timeout=30)[0].buffers[0]


def shader(
    body,
    *,
    preamble="",
    imports='%glsl = OpExtInstImport "GLSL.std.450"',
    modes="OpExecutionMode %main LocalSize 64 2 1",
    strings="",
    decorations="",
    declarations="",
    variables="",
    functions="",
    interface="",
    version="1.3",
    valid=True,
):
    """A compute shader whose body starts with its buffer's first words in %a and %b, and ends in a return.

    `out N VALUE` stores to the buffer. %uN and %iN are constants. Each id in the body is named after itself.
    """
    body = re.sub(
        r"^\s*out (\d+) (\S+)",
        r"%_\1 = OpAccessChain %word_in %data %u0 %u\1\nOpStore %_\1 \2",
        body,
        flags=re.M,
    )
    code = f"""
        %main = OpFunction %void None %action
        %entry = OpLabel
        {variables}
        %_a = OpAccessChain %word_in %data %u0 %u0
        %a = OpLoad %uint %_a
        %_b = OpAccessChain %word_in %data %u0 %u1
        %b = OpLoad %uint %_b
        {body}
        OpReturn
        OpFunctionEnd
        {functions}"""
    numbers = sorted(set(re.findall(r"%([ui])(\d+)\b", code + declarations + modes)))
    constants = [f"%{kind}{n} = OpConstant {'%uint' if kind == 'u' else '%int'} {n}" for kind, n in numbers]
    names = [f'OpName %{name} "{name}"' for name in re.findall(r"%([a-z]\w*) =", code)]
    text = "\n".join(
        [
            f"""OpCapability Shader
            {preamble}
            {imports}
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main "main" {interface} {"%data" if version >= "1.4" else ""}
            {modes}
            {strings}""",
            *names,
            f"""OpDecorate %words ArrayStride 4
            OpDecorate %buffer Block
            OpMemberDecorate %buffer 0 Offset 0
            OpDecorate %data DescriptorSet 0
            OpDecorate %data Binding 0
            {decorations}
            %void = OpTypeVoid
            %action = OpTypeFunction %void
            %bool = OpTypeBool
            %uint = OpTypeInt 32 0
            %int = OpTypeInt 32 1
            %float = OpTypeFloat 32
            %words = OpTypeRuntimeArray %uint
            %buffer = OpTypeStruct %words
            %buffer_in = OpTypePointer StorageBuffer %buffer
            %word_in = OpTypePointer StorageBuffer %uint
            %local_uint = OpTypePointer Function %uint
            %local_int = OpTypePointer Function %int
            %data = OpVariable %buffer_in StorageBuffer""",
            *constants,
            declarations,
            code,
        ]
    )
    data = run_tool("spirv-as", text.encode(), "--target-env", f"spv{version}")
    if valid:
        validate(data)
    return data


class Edit:
    """A copy of a module's `main` to change. Its operations are found by name."""

    def __init__(self, data):
        self.program = SpirvProgram(data)
        self.function = self.program.functions["main"].copy()

    def __getitem__(self, name):
        (found,) = (operation for operation in self.function.operations() if operation.name == name)
        return found

    def block(self, name):
        return next(block for block in self.function.blocks if block.name == name)

    def having(self, opcode):
        return [operation for operation in self.function.operations() if operation.opcode is opcode]

    def before(self, anchor, make):
        """Insert what `make` emits with a builder, and return what it returns."""
        builder = Builder([])
        made = make(builder)
        block = next(block for block in self.function.blocks if anchor in block.operations)
        index = block.operations.index(anchor)
        block.operations[index:index] = builder.operations
        return made

    def write(self):
        data = self.program.write({"main": self.function})
        validate(data)
        return data

    def text(self):
        return disassemble(self.write())
