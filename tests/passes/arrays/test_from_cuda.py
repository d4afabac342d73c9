"""Arrays that clang has compiled lose their stack, whatever shape its optimizer has left them in."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from bench.campaign.kernels.inputs import invocations
from bench.campaign.steps import rewritten
from ir.build import FOLDER, cuda
from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.passes.arrays.to_bitfields import ArraysToBitfields
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.ssa.machine import NVIDIA
from regfuse.ssa.opcodes import Opcode

SOURCE = Path(__file__).with_name("local_arrays.cu")


def arrays(functions):
    return sum(op.opcode is Opcode.LOCAL for function in functions.values() for op in function.operations())


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3"])
def test_small_arrays_leave_local_memory_and_give_the_same_bytes(workers, level):
    command = cuda(str(SOURCE), level, "-I.")
    assert shutil.which(command[0]), f"this test needs {command[0]}"
    text = llvm_tools.load(
        workers, subprocess.run(command, cwd=FOLDER, capture_output=True, check=True).stdout
    )
    module = LlvmProgram(llvm_tools.run_o3(workers, text, "sm_90") if level == "-O0" else text)
    assert arrays(module.functions) >= len(module.kernels)

    functions, _ = rewritten(module, [ArraysToBitfields()], NVIDIA)
    assert arrays(functions) == 0
    output = llvm_tools.verified(workers, module.write(functions).decode())
    runs = [replace(run, kernel=name) for name in module.kernels for run in invocations()]
    assert run_on_cpu(workers, output, runs) == run_on_cpu(workers, module.text, runs)
