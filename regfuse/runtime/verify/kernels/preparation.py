"""Prepares the kernels of two PTX or LLVM modules for the differential test, on the emulator or on a GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

from regfuse.runtime.faults import KernelFaultError
from regfuse.runtime.invocation import Invocation, Outputs
from regfuse.runtime.launch.file import LaunchFile
from regfuse.runtime.launch.kernel_choice import chosen_kernels
from regfuse.runtime.launch.model import DERIVED_TIMEOUT_SECONDS
from regfuse.runtime.launch.writer import launch_text
from regfuse.runtime.signature.model import KernelSignature, ModuleInterface, WritableVariable, counterparts
from regfuse.runtime.verify.builds import BuildPair, Executable, PreparedKernel, VerifyRequest
from regfuse.runtime.verify.coverage.listing import FAULT, RECORD
from regfuse.runtime.verify.coverage.probed_build import ProbedRun
from regfuse.runtime.verify.coverage.search import CoverageSearch
from regfuse.runtime.verify.kernels.derived_launches import derive_launches
from regfuse.runtime.verify.kernels.executables import CpuExecutable, Gpu, GpuExecutable, runnable_arch
from regfuse.runtime.verify.kernels.inputs import KernelInputs
from regfuse.runtime.verify.kernels.modules import IDLE, EmulatorInput, LlvmUnderTest, ModuleUnderTest
from regfuse.support.errors import CannotRunError, InputError, RegfuseError
from regfuse.support.workers import Workers
from regfuse.targets.nvidia.architectures import architecture
from regfuse.targets.nvidia.driver import local_arch

_NAMES = ("OLD", "NEW")


def prepare_kernels(
    workers: Workers, old: ModuleUnderTest, new: ModuleUnderTest, request: VerifyRequest
) -> Iterator[PreparedKernel]:
    """Yields each chosen kernel."""
    file = LaunchFile(request.launch) if request.launch is not None else None
    before, after = old.interface(workers), new.interface(workers)
    if not before.kernels:
        remedy = "Give device code, whose kernels are marked .entry, ptx_kernel or amdgpu_kernel."
        raise InputError("OLD has no kernel to run", remedy)
    names = chosen_kernels(list(before.kernels), request.kernel, file)
    request.check_one_to_write(names)
    old, new = old.reduced_to(names), new.reduced_to(names)
    kernels = [counterparts(name, before, after) for name in names]
    given = file.launch(*kernels[0]) if file else None
    if old.is_for_amd != new.is_for_amd:
        cause = "one module is for an AMD GPU, and the other for NVIDIA's"
        raise InputError(cause, "Compare two builds for one.")
    local = _chosen_gpu(workers, request, old.is_for_amd)
    loader = _Loader(workers, old, new, before, after, request.arch)
    pair = loader.on_gpu(local) if local else loader.on_cpu()
    for name, signatures in zip(names, kernels, strict=True):
        unpinned = [] if local else loader.unpinned(name)
        yield PreparedKernel(
            name=name,
            pair=replace(pair, notes=[*pair.notes, *unpinned]),
            given=given,
            derive=partial(derive_launches, *signatures),
            coverage=cache(partial(loader.coverage, signatures, local)),
            launch_text=partial(launch_text, kernel=signatures[0]),
            assumptions=[*_assumed_ranges(*signatures)],
            may_round_otherwise=bool(unpinned),
        )


def _chosen_gpu(workers: Workers, request: VerifyRequest, is_for_amd: bool) -> str | None:
    """Its architecture, or None for the CPU."""
    if is_for_amd:
        if request.device == "gpu":
            cause = "verify runs IR for an AMD GPU (amdgcn) only on the CPU"
            raise CannotRunError(cause, "Use --device cpu.")
        return None
    if request.arch is not None:
        architecture(request.arch)  # a misspelling is an error on any machine
    local = None if request.device == "cpu" else local_arch(workers)
    if local is None and request.device == "gpu":
        remedy = "Check the driver with nvidia-smi, or run on the CPU."
        raise CannotRunError("no NVIDIA GPU was found", remedy)
    return local


def _assumed_ranges(old: KernelSignature, new: KernelSignature) -> Iterator[str]:
    """A note for each argument of which NEW accepts fewer values than OLD. No launch passes the others."""
    for position, (was, now) in enumerate(zip(old.parameters, new.parameters, strict=True)):
        for offset, allowed in now.ranges:
            if not allowed.covers(dict(was.ranges).get(offset)):
                subject = f"argument {position}" + (f" at byte {offset}" if now.field_ranges else "")
                yield f"NEW assumes that {subject} is from {allowed}, and no launch went outside that"


@dataclass(frozen=True)
class _Loader:
    """Loads OLD and NEW on a device: as they were given, and with probes."""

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
        (module, old), (_, new) = self._emulated
        idle = self._load(replace(module, text=old.text).with_idle_kernel(), (), None)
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

    def coverage(self, signatures: Sequence[KernelSignature], local: str | None) -> CoverageSearch:
        record = WritableVariable(name=RECORD, element="u8", visible=True)

        def load(module: ModuleUnderTest, interface: ModuleInterface, text: str, _: int) -> ProbedRun:
            variables = [*interface.variables, record]
            build = self._load(replace(module, text=text), variables, local, interface is self.after)
            return partial(_run_probed, build)

        old, new = self._listed
        listings = old.listing(signatures[0].name), new.listing(signatures[0].name)
        loaders = partial(load, old, self.before), partial(load, new, self.after)
        ranges = [
            (at, *stated)
            for build in signatures
            for at, each in enumerate(build.parameters)
            for stated in each.ranges
        ]
        return CoverageSearch(partial(KernelInputs, signatures), listings, loaders, ranges)

    def _load(
        self,
        module: ModuleUnderTest,
        variables: Sequence[WritableVariable],
        local: str | None,
        check_promises: bool = False,
    ) -> Executable[Invocation]:
        if not local:
            return CpuExecutable(self.workers, module.text, check_promises, self.arch)
        arch = runnable_arch(self.arch, local)
        gpu = Gpu(self.workers, module.backend_for(self.workers, arch), local, arch)
        return GpuExecutable(gpu, module, variables, check_promises)

    @cached_property
    def _emulated(self) -> list[tuple[ModuleUnderTest, EmulatorInput]]:
        pairs = (self.old, self.new), (self.new, self.old)
        modules = [module.beside(other, self.workers, self.arch) for module, other in pairs]
        emulated: dict[str, EmulatorInput] = {}  # by text: pinning the roundings takes seconds
        for module in modules:
            if module.text not in emulated:
                emulated[module.text] = module.emulated(self.workers, self.arch)
        return [(module, emulated[module.text]) for module in modules]

    @cached_property
    def _listed(self) -> list[ModuleUnderTest]:
        """Both in one language. In PTX each rounding is spelled out, so that a change of one differs."""
        if type(self.old) is type(self.new) is LlvmUnderTest:
            return [
                replace(each, text=each.emulated(self.workers, None).text) for each in (self.old, self.new)
            ]
        return [replace(module, text=emulated.text) for module, emulated in self._emulated]

    @property
    def _listed_as(self) -> dict[str, str]:
        are_mixed = type(self.old) is not type(self.new)
        modules = zip(_NAMES, (self.old, self.new), strict=True)
        compiled = (
            name
            for name, module in modules
            if module.is_compiled or (are_mixed and type(module) is LlvmUnderTest)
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
            return not fault.is_out_of_bounds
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
