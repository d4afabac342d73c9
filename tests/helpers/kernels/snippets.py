"""Kernels written by hand around a few lines of IR, and one way to rewrite them that always checks."""

import re
from dataclasses import dataclass

from bench.campaign.kernels.inputs import invocations
from regfuse.analysis.manager import Analyses
from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.ssa.function import Function
from regfuse.ssa.machine import NVIDIA
from regfuse.ssa.opcodes import Opcode

PAUSE = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)\n" * 10  # long enough to be worth packing


def kernel(body, outside="", attributes=""):
    """`body` sees the thread's index %t, its own random %x and the argument %n, and defines the i32 %r."""
    return f"""target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @kernel(ptr %out, ptr %seeds, i32 noundef %n) {attributes} {{
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %seed = getelementptr i32, ptr %seeds, i32 %t
  %x = load i32, ptr %seed, !noundef !{{}}
  %slot = getelementptr i32, ptr %out, i32 %t
{body}
  store i32 %r, ptr %slot
  ret void
}}
{outside}"""


def tag(value, bits, group="g"):
    return f'call void asm sideeffect "// regfuse.pack {bits} {group} $0", "r"(i32 {value})'


def named(function, name):
    return next(value for value in (*function.arguments, *function.operations()) if value.name == name)


def analyses_of(workers, ir, function="kernel"):
    return Analyses(LlvmProgram(llvm_tools.load(workers, ir.encode())).functions[function])


@dataclass
class Rewritten:
    function: Function
    ir: str
    done: str
    declined: str

    def all(self, opcode):
        return [operation for operation in self.function.operations() if operation.opcode is opcode]

    @property
    def has_stack(self):
        return bool(self.all(Opcode.LOCAL))

    @property
    def field_widths(self):
        return sorted(int(last or first) - int(first) + 1 for first, last in re.findall(_FIELD, self.done))


_FIELD = r", bits? (\d+)(?:-(\d+))?\)"


def rewrite(workers, ir, *steps, run=True):
    """Asserts that the output is valid and, if it is `run`, that it gives the same bytes."""
    module = LlvmProgram(llvm_tools.load(workers, ir.encode()))
    function = module.functions["kernel"].copy()
    outcomes = [step.run(function, NVIDIA) for step in steps]
    output = llvm_tools.verified(workers, module.write({"kernel": function}).decode())
    if run:
        before, after = (run_on_cpu(workers, text, invocations()) for text in (ir, output))
        assert [each.buffers for each in after] == [each.buffers for each in before]
    done = "\n".join(remark for outcome in outcomes for remark in outcome.done)
    declined = "\n".join(remark for outcome in outcomes for remark in outcome.declined)
    return Rewritten(function, output, done, declined)


def unfrozen_sources(value):
    """Everything whose being poison or undefined would make this value so."""
    found, pending = set(), [value]
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            if getattr(value, "opcode", Opcode.FREEZE) is not Opcode.FREEZE:
                pending += value.operands
    return found
