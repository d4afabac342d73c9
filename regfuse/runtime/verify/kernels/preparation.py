"""OLD and NEW made ready for a device: as they were given, and with probes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

from regfuse.runtime.invocation import Invocation, KernelFaultError, Outputs
from regfuse.runtime.signature.model import KernelSignature, ModuleInterface, WritableVariable
from regfuse.runtime.verify.coverage.listing import FAULT, RECORD
from regfuse.runtime.verify.coverage.probed_build import ProbedRun
from regfuse.runtime.verify.coverage.search import CoverageSearch
from regfuse.runtime.verify.differential import BuildPair
from regfuse.runtime.verify.kernels.derived_launches import DERIVED_TIMEOUT_SECONDS
from regfuse.runtime.verify.kernels.executables import (
    CpuExecutable,
    Executable,
    Gpu,
    GpuExecutable,
    runnable_arch,
)
from regfuse.runtime.verify.kernels.inputs import KernelInputs
from regfuse.runtime.verify.kernels.modules import IDLE, EmulatorInput, LlvmUnderTest, ModuleUnderTest
from regfuse.support.errors import RegfuseError
from regfuse.support.workers import Workers

_NAMES = ("OLD", "NEW")


@dataclass(frozen=True)
class KernelBuilds:
    workers: Workers
    old: ModuleUnderTest
    new: ModuleUnderTest
    before: ModuleInterface
    after: ModuleInterface
    arch: str | None  # as the user gave it

    def on_gpu(self, local: str) -> BuildPair[Invocation]:
        arch, variables = runnable_arch(self.arch, local), self.before.variables
        return BuildPair(
            device="gpu",
            old=self._load(self.old, variables, local),
            new=self._load(self.new, self.after.variables, local, check_promises=True),
            variables=variables,
            initial_variables=cache(
                lambda: _initial(self._load(self.old.with_idle_kernel(), variables, local))
            ),
            notes=[]
            if self.arch in (None, arch)
            else [f"ran as {arch}, since this GPU can't run {self.arch}"],
            is_sound=self._is_sound,
            listed_as=self._listed_as,
        )

    def on_cpu(self) -> BuildPair[Invocation]:
        (side, old), (_, new) = self._emulated
        idle = self._load(replace(side, text=old.text).with_idle_kernel(), (), None)
        return BuildPair(
            device="cpu",
            old=CpuExecutable(self.workers, old.text, False, self.arch),
            new=CpuExecutable(self.workers, new.text, True, self.arch),
            variables=self.before.variables,
            initial_variables=cache(partial(_initial, idle)),
            is_sound=self._is_sound,
            listed_as=self._listed_as,
        )

    def unpinned(self, kernel: str) -> list[str]:
        """Notes on what the CPU may round otherwise than a GPU."""
        return [
            f"{name} ran with no multiply and add fused, unlike on a GPU, since {emulated.unpinned[kernel]}"
            for name, (_, emulated) in zip(_NAMES, self._emulated, strict=True)
            if kernel in emulated.unpinned
        ]

    def search(self, signatures: Sequence[KernelSignature], local: str | None) -> CoverageSearch:
        record = WritableVariable(name=RECORD, element="u8", visible=True)

        def load(side: ModuleUnderTest, interface: ModuleInterface, text: str, _: int) -> ProbedRun:
            variables = [*interface.variables, record]
            build = self._load(replace(side, text=text), variables, local, interface is self.after)
            return partial(_run_probed, build)

        old, new = self._listed
        listings = old.listing(signatures[0].name), new.listing(signatures[0].name)
        loaders = partial(load, old, self.before), partial(load, new, self.after)
        ranges = [
            (at, each.range) for build in signatures for at, each in enumerate(build.parameters) if each.range
        ]
        return CoverageSearch(partial(KernelInputs, signatures), listings, loaders, ranges)

    def _load(
        self,
        side: ModuleUnderTest,
        variables: Sequence[WritableVariable],
        local: str | None,
        check_promises: bool = False,
    ) -> Executable[Invocation]:
        if not local:
            return CpuExecutable(self.workers, side.text, check_promises, self.arch)
        arch = runnable_arch(self.arch, local)
        gpu = Gpu(self.workers, side.backend_for(self.workers, arch), local, arch)
        return GpuExecutable(gpu, side, variables, check_promises)

    @cached_property
    def _emulated(self) -> list[tuple[ModuleUnderTest, EmulatorInput]]:
        pairs = (self.old, self.new), (self.new, self.old)
        sides = [side.beside(other, self.workers, self.arch) for side, other in pairs]
        return [(side, side.emulated(self.workers, self.arch)) for side in sides]

    @cached_property
    def _listed(self) -> list[ModuleUnderTest]:
        """Both in one language. In PTX each rounding is spelled out, so that a change of one differs."""
        if type(self.old) is type(self.new) is LlvmUnderTest:
            return [
                replace(each, text=each.emulated(self.workers, None).text) for each in (self.old, self.new)
            ]
        return [replace(side, text=emulated.text) for side, emulated in self._emulated]

    @property
    def _listed_as(self) -> dict[str, str]:
        are_mixed = type(self.old) is not type(self.new)
        sides = zip(_NAMES, (self.old, self.new), strict=True)
        compiled = (
            name for name, side in sides if side.is_compiled or (are_mixed and type(side) is LlvmUnderTest)
        )
        return {name: f"{name}'s PTX" for name in compiled}

    def _is_sound(self, invocation: Invocation) -> bool:
        """Only PTX on the emulator shows every access outside a local or shared array."""
        try:
            old = (
                self.old.as_ptx(self.workers, self.arch) if isinstance(self.old, LlvmUnderTest) else self.old
            )
            CpuExecutable(self.workers, old.text, False, self.arch).run([invocation], DERIVED_TIMEOUT_SECONDS)
        except KernelFaultError as fault:
            return "out of bounds" not in str(fault)
        except RegfuseError:
            pass
        return True


def _run_probed(
    build: Executable[Invocation], invocation: Invocation, seconds: float, fault: bytes
) -> tuple[Outputs, bytes]:
    (outcome,) = build.run([replace(invocation, variables=(*invocation.variables, (FAULT, fault)))], seconds)
    outcome.variables.pop(FAULT, None)
    return outcome, outcome.variables.pop(RECORD)


def _initial(with_idle_kernel: Executable[Invocation]) -> dict[str, bytes]:
    return with_idle_kernel.run([IDLE], 60.0)[0].variables
