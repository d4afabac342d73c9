"""Runs passes on one small kernel `@k(ptr %in, ptr %out, ...)`, and checks the result on the CPU."""

import random
from typing import NamedTuple

from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.passes.result import PassResult
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.ssa.machine import NVIDIA
from regfuse.targets.nvidia.llvm_backend import NvptxBackend
from tests.helpers.examples import TRIPLE

NOISE = random.Random(1).randbytes(1 << 14)


class Rewritten(NamedTuple):
    before: str
    after: str
    pass_result: PassResult  # of the first pass


def kernel(body, parameters="", attributes="", outside=""):
    """The body starts in the block `entry`, with the thread's index in `%tid`."""
    return f"""{TRIPLE}{outside}
define ptx_kernel void @k(ptr %in, ptr %out{parameters and ", "}{parameters}) {attributes} {{
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
{body}
  ret void
}}
"""


def rewrite(workers, source, *steps, machine=NVIDIA):
    before = llvm_tools.load(workers, source.encode())
    module = LlvmProgram(before)
    function = module.functions["k"].copy()
    results = [step.run(function, machine) for step in steps]
    return Rewritten(before, llvm_tools.verified(workers, module.write({"k": function}).decode()), results[0])


def assert_same_bytes(workers, rewritten, *argument_lists, block=(4, 1, 1), data=NOISE):
    """Arguments are 64-bit integers."""
    buffers = Buffer(data), Buffer(bytes(len(data)))
    runs = [
        Invocation(
            "k", (1, 1, 1), block, 0, (*buffers, *((n % 2**64).to_bytes(8, "little") for n in numbers))
        )
        for numbers in argument_lists or [()]
    ]
    expected = run_on_cpu(workers, rewritten.before, runs)
    assert any(any(outcome.buffers[1]) for outcome in expected), "the kernel wrote nothing"
    assert run_on_cpu(workers, rewritten.after, runs) == expected


def resources(workers, ir):
    return NvptxBackend(workers).compile(ir, "sm_90").kernels["k"]
