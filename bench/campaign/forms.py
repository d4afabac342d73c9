"""The forms that regfuse meets a kernel in, and for each how to make it, read it, check it and run it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache

from bench.campaign.kernels import tree
from bench.campaign.kernels.inputs import dispatch, invocations
from bench.campaign.kernels.llvm import to_amdgcn, to_llvm
from bench.campaign.kernels.spirv import STYLES, to_spirv
from bench.campaign.poison import trapping_on_poison
from bench.campaign.translation import run_translated
from regfuse.errors import CannotRunError
from regfuse.execute.cpu import run_on_cpu
from regfuse.execute.gpu import run_on_gpu
from regfuse.execute.vulkan.runner import pick_device, run_shader
from regfuse.formats import spirv
from regfuse.formats.llvm import toolchain
from regfuse.formats.llvm.module import LlvmModule
from regfuse.formats.program import Program
from regfuse.machine import LLVM_AMD, MESA_AMD, NVIDIA, Machine
from regfuse.targets.nvidia.backend import LlvmBackend
from regfuse.targets.nvidia.driver import local_arch
from regfuse.workers import Workers

_RUN_SECONDS = 20.0
_vulkan_device = cache(pick_device)


@dataclass(frozen=True)
class Form(ABC):
    arch: str
    machine: Machine
    share: int  # of a hundred kernels

    @property
    def is_shader(self) -> bool:
        return self.machine is MESA_AMD

    @abstractmethod
    def make(self, workers: Workers, kernel: tree.Function) -> bytes: ...

    @abstractmethod
    def read(self, module: bytes) -> Program: ...

    @abstractmethod
    def verified(self, workers: Workers, module: bytes) -> bytes: ...

    @abstractmethod
    def run(self, workers: Workers, module: bytes) -> bytes:
        """On the CPU runner, which no driver has a part in. Undefined behaviour traps."""

    @abstractmethod
    def run_on(self, workers: Workers, module: bytes, device: str) -> bytes:
        """After the compilers that follow regfuse, which exploit every claim that it makes."""


@dataclass(frozen=True)
class Llvm(Form):
    is_optimized: bool = False

    def make(self, workers: Workers, kernel: tree.Function) -> bytes:
        text = to_amdgcn(kernel) if self.machine is LLVM_AMD else to_llvm(kernel)
        text = toolchain.load(workers, text.encode())
        return (toolchain.run_o3(workers, text, self.arch) if self.is_optimized else text).encode()

    def read(self, module: bytes) -> Program:
        return LlvmModule(module.decode())

    def verified(self, workers: Workers, module: bytes) -> bytes:
        if self.machine is LLVM_AMD and (b"nvvm" in module or b".pragma" in module):
            raise CannotRunError("IR for AMD holds something of NVIDIA's")
        return toolchain.verified(workers, module.decode()).encode()

    def run(self, workers: Workers, module: bytes) -> bytes:
        return self.run_plainly(workers, trapping_on_poison(module.decode()))

    def run_plainly(self, workers: Workers, text: str) -> bytes:
        outcomes = run_on_cpu(workers, text, invocations(), _RUN_SECONDS, arch=self.arch)
        return b"".join(outcome.buffers[0] for outcome in outcomes)

    def run_on(self, workers: Workers, module: bytes, device: str) -> bytes:
        if device == "cpu":
            return self.run_plainly(workers, toolchain.run_o3(workers, module.decode(), self.arch))
        backend, arch = cuda_compiler(workers)
        cubin = backend.compile(module.decode(), arch).cubin
        assert cubin
        outcomes = run_on_gpu(workers, cubin, invocations(), timeout=_RUN_SECONDS)
        return b"".join(outcome.buffers[0] for outcome in outcomes)


@dataclass(frozen=True)
class Spirv(Form):
    style: str

    def make(self, workers: Workers, kernel: tree.Function) -> bytes:
        return to_spirv(kernel, self.style)

    def read(self, module: bytes) -> Program:
        program = spirv.read(module)
        if program.passed_through:
            raise CannotRunError(f"the reader passed through {', '.join(program.passed_through)}")
        return program

    def verified(self, workers: Workers, module: bytes) -> bytes:
        spirv.validate(module, "vulkan1.2")
        return module

    def run(self, workers: Workers, module: bytes) -> bytes:
        return run_translated(workers, module, _RUN_SECONDS)

    def run_on(self, workers: Workers, module: bytes, device: str) -> bytes:
        info = _vulkan_device(workers, device)
        return run_shader(workers, module, [dispatch()], device=info, timeout=_RUN_SECONDS)[0].buffers[0]


_PLAINEST = Llvm("sm_90", NVIDIA, 48)
FORMS: dict[str, Form] = {
    "nvptx": _PLAINEST,
    "nvptx-O3": Llvm("sm_90", NVIDIA, 24, is_optimized=True),
    "amdgcn": Llvm("gfx1100", LLVM_AMD, 7),
    "amdgcn-O3": Llvm("gfx942", LLVM_AMD, 3, is_optimized=True),
    **{f"spirv-{style}": Spirv("gfx1030", MESA_AMD, 6, style) for style in STYLES},
}


def expected_of(workers: Workers, kernel: tree.Function) -> bytes:
    """What it must give in every form."""
    return _PLAINEST.run_plainly(workers, to_llvm(kernel))


@cache
def cuda_compiler(workers: Workers) -> tuple[LlvmBackend, str]:
    if not (arch := local_arch(workers)):
        raise CannotRunError("there is no NVIDIA GPU", "Use --device cpu.")
    return LlvmBackend(workers), arch
