"""Prepares the entry points of two SPIR-V modules for the differential test, on lavapipe or on a GPU."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from regfuse.runtime.invocation import Buffer, Outputs
from regfuse.runtime.verify.builds import BuildPair, PreparedKernel, VerifyRequest
from regfuse.runtime.verify.coverage.formats.spirv import list_shader
from regfuse.runtime.verify.coverage.probed_build import ProbedRun
from regfuse.runtime.verify.coverage.search import CoverageSearch
from regfuse.runtime.verify.shaders.derived_launches import derive_launches
from regfuse.runtime.verify.shaders.inputs import ShaderInputs
from regfuse.runtime.verify.verdict import DeviceName, KernelVerification
from regfuse.runtime.vulkan.builds import ShaderBuild, ShaderBuilds
from regfuse.runtime.vulkan.device.dispatch import check_runnable
from regfuse.runtime.vulkan.executable import LOOP_TRIPS, ShaderExecutable
from regfuse.runtime.vulkan.instrumentation.constant_tables import with_tables_in_buffer
from regfuse.runtime.vulkan.instrumentation.instrumenter import without_unroll_hints
from regfuse.runtime.vulkan.invocation import DescriptorSlot, ShaderInvocation
from regfuse.runtime.vulkan.launch.file import ShaderLaunchFile, check_has_entry_points, chosen_entry_points
from regfuse.runtime.vulkan.launch.writer import shader_launch_text
from regfuse.runtime.vulkan.runner import pick_device
from regfuse.support.errors import CannotRunError
from regfuse.support.workers import Workers
from regfuse.targets.vulkan.api.devices import DeviceInfo

# A derived launch leaves NEW room to make more trips than OLD, as it does where a loop is kept rolled.
_SPARE_TRIPS = LOOP_TRIPS * 3 // 4


def prepare_shaders(
    workers: Workers, old: bytes, new: bytes, request: VerifyRequest
) -> Iterator[PreparedKernel | KernelVerification]:
    """Yields each chosen entry point, or its verdict if no launch can run it."""
    file = ShaderLaunchFile(request.launch) if request.launch is not None else None
    names = chosen_entry_points(old, request.kernel, file)
    check_has_entry_points(new, names, "NEW")
    request.check_one_to_write(names)
    shaders = [ShaderBuilds(ShaderBuild(old, name), ShaderBuild(new, name)) for name in names]
    # A made-up launch can hang, and a GPU that drives a display should be spared that.
    info = pick_device(workers, "cpu" if request.device == "auto" and not file else request.device)
    for name, builds in zip(names, shaders, strict=True):
        loader = _Loader(workers, info, builds)
        try:
            yield loader.prepared(file)
        except CannotRunError as error:
            if request.write_launch:
                raise
            yield KernelVerification(
                name=name, verdict="could_not_run", device=loader.device, derived=not file, reason=str(error)
            )


@dataclass(frozen=True)
class _Loader:
    """Loads OLD and NEW of one entry point on a device: as they were given, and with probes."""

    workers: Workers
    info: DeviceInfo
    builds: ShaderBuilds

    @property
    def device(self) -> DeviceName:
        return "gpu" if self.info.is_gpu else "cpu"

    def prepared(self, file: ShaderLaunchFile | None) -> PreparedKernel:
        builds = self.builds
        for build in builds.each:
            check_runnable(build.entry(builds.fixed))
        given = file.launch(builds) if file else None
        old, new = (self._load(build, is_original=build is builds.original) for build in builds.each)
        pair = BuildPair(
            device=self.device,
            old=old if file else replace(old, spare_trips=_SPARE_TRIPS),
            new=new,
            notes=[
                f"NEW has constant {id} fixed at {bits}, so OLD ran with that"
                for id, bits in builds.fixed.items()
            ],
            needs_output=True,
            strays_unnoticed=not self.info.is_gpu,
            listed_as={side: f"{side}'s disassembly" for side in ("OLD", "NEW")},
        )
        return PreparedKernel(
            name=builds.original.name,
            pair=pair,
            given=given,
            derive=partial(derive_launches, builds),
            coverage=self._coverage,
            launch_text=partial(shader_launch_text, builds=builds),
        )

    def _load(self, build: ShaderBuild, is_original: bool) -> ShaderExecutable:
        binary, tables = self.builds.runnable(build), None
        if not self.info.is_gpu:  # lavapipe unrolls at any length if asked, and then compiles for minutes
            binding = self.builds.free_binding + 1
            binary, tables = with_tables_in_buffer(without_unroll_hints(binary), build.name, binding)
        return ShaderExecutable(
            workers=self.workers,
            device=self.info,
            binary=binary,
            kernel=build.name,
            is_original=is_original,
            tables=tables,
            guarded=self.builds.unmeasured_buffers,
        )

    def _coverage(self) -> CoverageSearch:
        name, record = self.builds.original.name, DescriptorSlot(0, self.builds.free_binding + 2)

        def load_probed(is_original: bool, binary: bytes, probes: int) -> ProbedRun:
            probed = replace(self._load(ShaderBuild(binary, name), is_original), counts_trips=False)
            return partial(_run_probed, probed, record, probes)

        before, after = (list_shader(build.module, name, record.binding) for build in self.builds.each)
        loaders = partial(load_probed, True), partial(load_probed, False)
        return CoverageSearch(partial(ShaderInputs, self.builds), (before, after), loaders)


def _run_probed(
    probed: ShaderExecutable,
    record: DescriptorSlot,
    probes: int,
    invocation: ShaderInvocation,
    seconds: float,
    _: bytes,
) -> tuple[Outputs, bytes]:
    bound = {**invocation.bound, record: Buffer(bytes(4 * (probes + 1)))}
    (outputs,) = probed.run([replace(invocation, bound=bound)], seconds)
    own = {number: outputs.buffers[number] for number in invocation.buffers}
    return replace(outputs, buffers=own), outputs.buffers[len(own)][::4]
