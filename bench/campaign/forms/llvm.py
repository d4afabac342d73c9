"""NVPTX and amdgcn IR, plain or after -O3."""

from dataclasses import dataclass
from functools import cache

from bench.campaign.forms.base import RUN_SECONDS, Form
from bench.campaign.kernels import tree
from bench.campaign.kernels.inputs import invocations
from bench.campaign.kernels.llvm import to_amdgcn, to_llvm
from bench.campaign.poison import trapping_on_poison
from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.formats.program import Program
from regfuse.runtime.cuda.runner import run_on_gpu
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.ssa.machine import LLVM_AMD
from regfuse.support.errors import CannotRunError
from regfuse.support.workers import Workers
from regfuse.targets.nvidia.driver import local_arch
from regfuse.targets.nvidia.llvm_backend import NvptxBackend


@dataclass(frozen=True)
class Llvm(Form):
    is_optimized: bool = False

    suffix = "ll"

    def make(self, workers: Workers, kernel: tree.Function) -> bytes:
        text = to_amdgcn(kernel) if self.machine is LLVM_AMD else to_llvm(kernel)
        text = llvm_tools.load(workers, text.encode())
        return (llvm_tools.run_o3(workers, text, self.arch) if self.is_optimized else text).encode()

    def read(self, module: bytes) -> Program:
        return LlvmProgram(module.decode())

    def verified(self, workers: Workers, module: bytes) -> bytes:
        if self.machine is LLVM_AMD and (b"nvvm" in module or b".pragma" in module):
            raise CannotRunError("IR for AMD holds something of NVIDIA's")
        return llvm_tools.verified(workers, module.decode()).encode()

    def run(self, workers: Workers, module: bytes) -> bytes:
        return self.run_plainly(workers, trapping_on_poison(module.decode()))

    def run_plainly(self, workers: Workers, text: str) -> bytes:
        outcomes = run_on_cpu(workers, text, invocations(), RUN_SECONDS, arch=self.arch)
        return b"".join(outcome.buffers[0] for outcome in outcomes)

    def run_on(self, workers: Workers, module: bytes, device: str) -> bytes:
        if device == "cpu":
            return self.run_plainly(workers, llvm_tools.run_o3(workers, module.decode(), self.arch))
        backend, arch = cuda_compiler(workers)
        cubin = backend.compile(module.decode(), arch).cubin
        assert cubin
        outcomes = run_on_gpu(workers, cubin, invocations(), timeout=RUN_SECONDS)
        return b"".join(outcome.buffers[0] for outcome in outcomes)


@cache
def cuda_compiler(workers: Workers) -> tuple[NvptxBackend, str]:
    if not (arch := local_arch(workers)):
        raise CannotRunError("there is no NVIDIA GPU", "Use --device cpu.")
    return NvptxBackend(workers), arch
