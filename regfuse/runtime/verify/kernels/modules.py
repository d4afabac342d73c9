"""OLD or NEW as `verify` is given it: PTX or LLVM IR, with the tool that compiles it."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from regfuse.formats.llvm.amdgcn import is_amdgcn
from regfuse.formats.llvm.tools.nvvm_reflect import answer_reflection
from regfuse.formats.ptx.outline import Outline
from regfuse.runtime.cuda import tag_checks
from regfuse.runtime.emulator.ptx.module import ParsedModule
from regfuse.runtime.invocation import Invocation
from regfuse.runtime.pack_tags import Tag
from regfuse.runtime.signature.llvm import read_interface
from regfuse.runtime.signature.model import ModuleInterface
from regfuse.runtime.signature.ptx import read_ptx_interface
from regfuse.runtime.verify.coverage.formats.llvm import list_llvm
from regfuse.runtime.verify.coverage.formats.ptx import list_ptx
from regfuse.runtime.verify.coverage.listing import Listing
from regfuse.support.errors import InputError
from regfuse.support.workers import Workers
from regfuse.targets.backend import Backend
from regfuse.targets.nvidia.arch_selection import build_for_default_arch, starting_arch
from regfuse.targets.nvidia.assemblers.assembler import Assembler
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from regfuse.targets.nvidia.llvm_backend import NvptxBackend
from regfuse.targets.nvidia.rounding.pinning import pin_roundings

# It does nothing, so its outcome shows the variables' initial bytes.
IDLE = Invocation("__regfuse_idle", (1, 1, 1), (1, 1, 1), 0, ())
_MAY_FUSE = re.compile(
    r"= f(?:mul|add|sub)(?: \w+)*? (?:contract|fast) |\b(?:mul|add|sub)(?:\.ftz|\.sat)*\.b?f\d\d"
)


class EmulatorInput(NamedTuple):
    """The text that the CPU runs for a module."""

    text: str
    unpinned: Mapping[str, str]  # the kernels that may round otherwise than on a GPU, and why


@dataclass(frozen=True)
class LlvmUnderTest:
    """OLD or NEW in LLVM IR."""

    text: str
    backend: Backend | None = None  # by default llc and ptxas
    source: str = ""  # the file's own text, of which `text` is a reprint
    is_compiled = False
    language = "LLVM IR"

    @property
    def is_for_amd(self) -> bool:
        return is_amdgcn(self.text)

    def interface(self, workers: Workers) -> ModuleInterface:
        return read_interface(workers, self.text)

    def backend_for(self, workers: Workers, arch: str) -> Backend:
        return self.backend or NvptxBackend(workers)

    def reduced_to(self, kernels: Collection[str]) -> Self:
        return self

    def with_idle_kernel(self) -> Self:
        return replace(
            self, text=f"{self.text}\ndefine ptx_kernel void @{IDLE.kernel}() {{\n  ret void\n}}\n"
        )

    def with_checks(self) -> tuple[str, list[Tag]]:
        return tag_checks.instrument(self.text)

    def listing(self, kernel: str) -> Listing:
        return list_llvm(self.text, kernel, self.source)

    def emulated(self, workers: Workers, arch: str | None) -> EmulatorInput:
        return EmulatorInput(answer_reflection(self.text, self.text), {})  # which llc does for a GPU

    def beside(self, other: "ModuleUnderTest", workers: Workers, arch: str | None) -> "ModuleUnderTest":
        """In the form whose roundings compare with the other's. IR leaves open what PTX has decided."""
        if isinstance(other, PtxUnderTest):
            return self.as_ptx(workers, arch or other.module.arch)
        may_fuse = any(_MAY_FUSE.search(each.text) for each in (self, other))
        return self.as_ptx(workers, arch) if may_fuse else self

    def as_ptx(self, workers: Workers, arch: str | None) -> "ModuleUnderTest":
        """Or as it is, if no back end makes PTX of it."""
        if self.is_for_amd:
            return self
        named = re.search(r'"target-cpu"="(sm_\w+)"', self.text)
        arch, _ = starting_arch(workers, None, arch or (named[1] if named else None))
        _, build, _ = build_for_default_arch(self.backend_for(workers, arch), workers, self.text, None, arch)
        return PtxUnderTest(build.ptx) if build.ptx else self


@dataclass(frozen=True)
class PtxUnderTest:
    """OLD or NEW in PTX."""

    text: str
    assembler: Assembler | None = None  # by default ptxas, with no flags
    name: str | None = None  # of its file, for errors
    is_compiled: bool = False  # from that file, which is CUDA source
    is_for_amd = False
    language = "PTX"

    @cached_property
    def module(self) -> ParsedModule:
        return ParsedModule(self.text)

    def interface(self, workers: Workers) -> ModuleInterface:
        with self._blamed():
            return read_ptx_interface(self.module)

    def backend_for(self, workers: Workers, arch: str) -> Assembler:
        return self.assembler or Ptxas.for_module(arch, self.module.version)

    def reduced_to(self, kernels: Collection[str]) -> Self:
        """Without the other kernels, which would only take time. Raises InputError if these are broken."""
        kept = {name: function for name, function in self.module.kernels.items() if name in kernels}
        with self._blamed():
            for function in self.module.reached(kept.values()):
                function.statements  # noqa: B018 - parsed here, where an error can name the file
            if len(kept) == len(self.module.kernels):
                return self
            return replace(self, text=Outline(self.text).extract(kept, keep_lines=True))

    def with_idle_kernel(self) -> Self:
        return replace(self, text=f"{self.text}\n.visible .entry {IDLE.kernel}()\n{{\n\tret;\n}}\n")

    def with_checks(self) -> tuple[str, list[Tag]]:
        return tag_checks.instrument_ptx(self.module)

    def listing(self, kernel: str) -> Listing:
        return list_ptx(self.module, kernel)

    def emulated(self, workers: Workers, arch: str | None) -> EmulatorInput:
        """The emulator fuses nothing, so it is told what the assembler would fuse."""
        arch, _ = starting_arch(workers, arch, self.module.arch)
        assembler = self.backend_for(workers, arch)
        with self._blamed():
            assembler.compile(self.text, arch)  # the emulator checks no types, and would run what no GPU can
            pinned = pin_roundings(self.text, arch, assembler)
        return EmulatorInput(pinned.text, pinned.refused)

    def beside(self, other: "ModuleUnderTest", workers: Workers, arch: str | None) -> "ModuleUnderTest":
        return self

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise (error.in_file(self.name) if self.name else error) from None


ModuleUnderTest = LlvmUnderTest | PtxUnderTest
