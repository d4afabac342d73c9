"""`regfuse verify` for SPIR-V: picks the entry points, the launches and the device, and has each judged.

Bad input is refused before anything runs. After that, whatever happens to a shader is in its verdict.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from regfuse.formats.spirv.reflection.entry_points import entry_points
from regfuse.runtime.invocation import Buffer, Outputs
from regfuse.runtime.launch.file import LaunchSource
from regfuse.runtime.signature.model import list_kernels
from regfuse.runtime.verify.coverage.probed_build import ProbedRun
from regfuse.runtime.verify.coverage.search import CoverageSearch
from regfuse.runtime.verify.coverage.spirv import list_shader
from regfuse.runtime.verify.differential import BuildPair, DifferentialTest
from regfuse.runtime.verify.shaders.derived_launches import derive_launches
from regfuse.runtime.verify.shaders.inputs import ShaderInputs
from regfuse.runtime.verify.verdict import DeviceName, KernelVerification, Verification
from regfuse.runtime.verify.verifier import check_one_to_write, chosen_kernels, ignore_progress
from regfuse.runtime.vulkan.builds import ShaderBuild, ShaderBuilds
from regfuse.runtime.vulkan.device.dispatch import check_runnable
from regfuse.runtime.vulkan.executable import LOOP_TRIPS, ShaderExecutable
from regfuse.runtime.vulkan.instrumentation.constant_tables import with_tables_in_buffer
from regfuse.runtime.vulkan.instrumentation.instrumenter import without_unroll_hints
from regfuse.runtime.vulkan.invocation import DescriptorSlot, ShaderInvocation
from regfuse.runtime.vulkan.launch.file import ShaderLaunchFile
from regfuse.runtime.vulkan.launch.model import ShaderLaunch
from regfuse.runtime.vulkan.launch.writer import shader_launch_text
from regfuse.runtime.vulkan.runner import pick_device
from regfuse.support import writing
from regfuse.support.errors import CannotRunError, InputError
from regfuse.support.workers import Workers
from regfuse.targets.vulkan.api.devices import DeviceInfo

# A derived launch leaves NEW room to make more trips than OLD, as it does where a loop is kept rolled.
_SPARE_TRIPS = LOOP_TRIPS * 3 // 4


def verify_shaders(
    workers: Workers,
    old: bytes,
    new: bytes,
    *,
    launch: LaunchSource | None = None,
    kernel: str | None = None,
    device: Literal["auto", "cpu", "gpu"] = "auto",
    progress: Callable[[str], None] | None = None,
    write_launch: Path | None = None,
) -> Verification:
    """Run two valid modules and compare what they write: by default, in every entry point of OLD."""
    file = ShaderLaunchFile(launch) if launch is not None else None
    names = chosen_entry_points(old, kernel, file)
    _check_has(new, names, "NEW")
    check_one_to_write(names, write_launch)
    pairs = [ShaderBuilds(ShaderBuild(old, name), ShaderBuild(new, name)) for name in names]
    # A made-up launch can hang, and a GPU that drives a display should be spared that.
    info = pick_device(workers, "cpu" if device == "auto" and not file else device)
    return Verification(
        tuple(_judge(workers, info, each, file, progress or ignore_progress, write_launch) for each in pairs)
    )


def chosen_entry_points(binary: bytes, named: str | None, file: ShaderLaunchFile | None) -> list[str]:
    if not (names := list(entry_points(binary))):
        raise InputError("the module has no entry point to run", "Link it into a complete shader first.")
    chosen = chosen_kernels(names, named, file)
    _check_has(binary, chosen, "OLD")
    return chosen


def _check_has(binary: bytes, wanted: list[str], module: str) -> None:
    names = list(entry_points(binary))
    if missing := [name for name in wanted if name not in names]:
        raise InputError(f"{module} has no entry point '{missing[0]}'", list_kernels(names) if names else "")


def _judge(
    workers: Workers,
    info: DeviceInfo,
    builds: ShaderBuilds,
    file: ShaderLaunchFile | None,
    progress: Callable[[str], None],
    write_launch: Path | None,
) -> KernelVerification:
    name = builds.original.name
    device: DeviceName = "gpu" if info.is_gpu else "cpu"
    try:
        for build in builds.each:
            check_runnable(build.entry(builds.fixed))
        given = file.launch(builds) if file else None
        old, new = map(builds.runnable, builds.each)
    except CannotRunError as error:
        if write_launch:
            raise
        return KernelVerification(
            name=name, verdict="could_not_run", device=device, derived=not file, reason=str(error)
        )

    def load(binary: bytes, is_original: bool) -> ShaderExecutable:
        tables = None
        if not info.is_gpu:  # lavapipe unrolls at any length if asked, and then compiles for minutes
            binary, tables = with_tables_in_buffer(
                without_unroll_hints(binary), name, builds.free_binding + 1
            )
        return ShaderExecutable(
            workers=workers,
            device=info,
            binary=binary,
            kernel=name,
            is_original=is_original,
            tables=tables,
            guarded=builds.unmeasured_buffers,
        )

    original = load(old, is_original=True)
    pair = BuildPair(
        device=device,
        old=original if file else replace(original, spare_trips=_SPARE_TRIPS),
        new=load(new, is_original=False),
        notes=[
            f"NEW has constant {id} fixed at {bits}, so OLD ran with that"
            for id, bits in builds.fixed.items()
        ],
        needs_output=True,
        strays_unnoticed=not info.is_gpu,
        listed_as={side: f"{side}'s disassembly" for side in ("OLD", "NEW")},
    )
    record = DescriptorSlot(0, builds.free_binding + 2)

    def load_probed(is_original: bool, binary: bytes, probes: int) -> ProbedRun:
        probed = replace(load(builds.runnable(ShaderBuild(binary, name)), is_original), counts_trips=False)
        return partial(_run_probed, probed, record, probes)

    def search() -> CoverageSearch:
        before, after = (list_shader(build.module, name, record.binding) for build in builds.each)
        loaders = partial(load_probed, True), partial(load_probed, False)
        return CoverageSearch(partial(ShaderInputs, builds), (before, after), loaders)

    trial = DifferentialTest(pair, name, partial(derive_launches, builds), progress, search)
    verdict = trial.judge(given)
    if write_launch:
        launch = trial.last_launch or derive_launches(builds)[0][0]
        assert isinstance(launch, ShaderLaunch)
        writing.write_file(write_launch, shader_launch_text(launch, builds).encode())
    return verdict


def _run_probed(
    probed: ShaderExecutable,
    record: DescriptorSlot,
    probes: int,
    invocation: ShaderInvocation,
    seconds: float,
    _: bytes,
) -> tuple[Outputs, bytes]:
    bound = {**invocation.bound, record: Buffer(bytes(4 * (probes + 1)))}
    (outcome,) = probed.run([replace(invocation, bound=bound)], seconds)
    own = {number: outcome.buffers[number] for number in invocation.buffers}
    return replace(outcome, buffers=own), outcome.buffers[len(own)][::4]
