"""Runs a generated shader with no driver, as LLVM IR that is made from Khronos's disassembly of it.

It shares nothing with regfuse's reader, and is stricter than a driver: a value that Vulkan leaves
undefined is junk here, and undefined behaviour traps.
"""

from bench.campaign.kernels.inputs import dispatch
from bench.campaign.kernels.tree import THREADS
from bench.campaign.translation.function import Function
from bench.campaign.translation.module import Module, UntranslatedError
from regfuse.formats.spirv.tools.khronos import run_tool
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Invocation
from regfuse.support.workers import Workers

__all__ = ["UntranslatedError", "run_translated"]

_PRELUDE = """target triple = "nvptx64-nvidia-cuda"
define internal void @require(i1 %holds) {
  br i1 %holds, label %good, label %bad
bad:
  call void @llvm.trap()
  unreachable
good:
  ret void
}"""


def run_translated(workers: Workers, binary: bytes, timeout: float = 60.0) -> bytes:
    """What `dispatch()` leaves in the first buffer."""
    asked = dispatch()
    listing = run_tool("spirv-dis", binary, "--raw-id", "--no-header", "--no-indent").stdout.decode()
    module = Module(listing, asked.specialization)
    bodies = [Function(module, code).text() for code in module.functions]
    text = "\n".join([_PRELUDE, *module.shared, *bodies, module.kernel()])
    invocation = Invocation("kernel", asked.grid, (THREADS, 1, 1), 0, tuple(asked.bound.values()))
    return run_on_cpu(workers, text, [invocation], timeout)[0].buffers[0]
