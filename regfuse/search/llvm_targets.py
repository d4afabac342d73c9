"""All that a job on LLVM IR does differently for NVIDIA and for AMD. The module's triple decides which."""

import re
from collections.abc import Collection
from typing import Protocol

from regfuse.errors import InputError
from regfuse.formats.llvm import toolchain
from regfuse.formats.llvm.amdgcn import is_amdgcn
from regfuse.formats.llvm.module import LlvmModule
from regfuse.machine import LLVM_AMD, NVIDIA, Machine
from regfuse.search.judges import Judge
from regfuse.search.judges.amdgcn import AmdgcnJudge
from regfuse.search.judges.nvidia import CudaJudge
from regfuse.search.options import Options
from regfuse.ssa.function import LaunchBounds
from regfuse.targets.amd import architectures as amd
from regfuse.targets.amd.llvm import AmdgpuBackend
from regfuse.targets.amd.llvm_arch import chosen_arch, waves_by_registers
from regfuse.targets.backend import Backend, Build
from regfuse.targets.cached import KnownBackend, cached
from regfuse.targets.nvidia import architectures as nvidia
from regfuse.targets.nvidia.backend import LlvmBackend
from regfuse.targets.nvidia.default_arch import build_for_default_arch, starting_arch
from regfuse.targets.nvidia.toolkit import find_libdevice
from regfuse.wording import listed
from regfuse.workers import Workers


class LlvmTarget(Protocol):
    machine: Machine
    given: LlvmModule  # linked with whichever device library there is
    arch: str  # the first to try
    arch_remarks: list[str]

    def read(self, text: str) -> LlvmModule: ...

    def uncached_backend(self) -> KnownBackend:
        """For a build that is timed. Raises CannotRunError where a tool is missing."""

    def default_backend(self) -> Backend:
        return cached(self.uncached_backend())

    def build(self, backend: Backend, text: str) -> tuple[str, Build, list[str]]:
        """The architecture that it compiled for, the build, and remarks on both."""

    def judge(
        self, arch: str, launch: LaunchBounds, options: Options, text: str, has_calls: bool
    ) -> Judge: ...


def open_target(workers: Workers, data: bytes, requested: str | None, default: str | None) -> LlvmTarget:
    text = toolchain.load(workers, data)
    return _Amd(workers, text, requested) if is_amdgcn(text) else _Nvidia(workers, text, requested, default)


class _Nvidia(LlvmTarget):
    machine = NVIDIA

    def __init__(self, workers: Workers, text: str, requested: str | None, default: str | None) -> None:
        if amd.is_amd(requested):
            raise InputError(
                f"this IR is for an NVIDIA GPU (nvptx64), and {requested} is AMD's",
                f"Leave out --arch, or compile the source with `clang -x hip --offload-arch={requested}`.",
            )
        self._workers, self._requested = workers, requested
        self._default = default or toolchain.declared_arch(text)
        self.arch, self.arch_remarks = starting_arch(workers, requested, self._default)
        self.given = self.read(toolchain.link_libdevice(workers, text, find_libdevice, self.arch))

    def read(self, text: str) -> LlvmModule:
        return LlvmModule(text)

    def uncached_backend(self) -> KnownBackend:
        return LlvmBackend(self._workers)

    def build(self, backend: Backend, text: str) -> tuple[str, Build, list[str]]:
        return build_for_default_arch(backend, self._workers, text, self._requested, self._default)

    def judge(self, arch: str, launch: LaunchBounds, options: Options, text: str, has_calls: bool) -> Judge:
        return CudaJudge.for_kernel(nvidia.architecture(arch), launch, options, text, has_calls)


class _Amd(LlvmTarget):
    machine = LLVM_AMD

    def __init__(self, workers: Workers, text: str, requested: str | None) -> None:
        self._workers = workers
        self.arch, self.arch_remarks = chosen_arch(text, requested)
        self.given = self.read(text)

    def read(self, text: str) -> LlvmModule:
        return LlvmModule(text, waves_by_registers(text, self.arch))

    def uncached_backend(self) -> KnownBackend:
        return AmdgpuBackend(self._workers)

    def build(self, backend: Backend, text: str) -> tuple[str, Build, list[str]]:
        return (
            self.arch,
            backend.compile(text, self.arch),
            [*self.arch_remarks, *_on_missing(_undefined(text))],
        )

    def judge(self, arch: str, launch: LaunchBounds, options: Options, text: str, has_calls: bool) -> Judge:
        return AmdgcnJudge.for_kernel(amd.architecture(arch), launch, options)


def _undefined(text: str) -> list[str]:
    declared = re.findall(r"^declare [^@]*@([\w$.]+)\(", text, re.MULTILINE)
    return [name for name in declared if not name.startswith("llvm.") and text.count(f"@{name}(") > 1]


def _on_missing(functions: Collection[str]) -> list[str]:
    remark = (
        f"the module calls {listed(functions)}, which it doesn't define: the figures include the call and "
        "not the callee, so link that first (from ROCm's device libraries, say) to judge the final kernel"
    )
    return [remark] if functions else []
