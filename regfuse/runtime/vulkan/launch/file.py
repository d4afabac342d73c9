"""Reads a shader's launch file (docs/launch-files.md) and checks it against the builds that it launches.

Whatever is wrong with the file is one `InputError` with its line, before anything runs.
"""

from collections.abc import Mapping

from regfuse.formats.spirv.reflection.entry_points import DescriptorKind, entry_points
from regfuse.runtime.launch.file import AnyLaunchFile, LaunchSource
from regfuse.runtime.launch.kernel_choice import chosen_kernels
from regfuse.runtime.launch.model import MAX_GRID
from regfuse.runtime.signature.model import list_kernels
from regfuse.runtime.vulkan.builds import ShaderBuilds
from regfuse.runtime.vulkan.device.descriptors import slots
from regfuse.runtime.vulkan.invocation import Port
from regfuse.runtime.vulkan.launch.bindings import read_binding
from regfuse.runtime.vulkan.launch.members import read_push_constants, read_specialization
from regfuse.runtime.vulkan.launch.model import BoundBuffer, ShaderLaunch
from regfuse.runtime.vulkan.launch.stages import MAX_GRIDS, stage_buffers
from regfuse.support.errors import InputError

_KEYS = ("version", "kernel", "grid", "bindings", "push_constants", "specialization", "timeout", "tolerance")


class ShaderLaunchFile(AnyLaunchFile):
    """A shader's launch file. First ask it for `kernel`, then give that entry point's builds to `launch`."""

    def __init__(self, source: LaunchSource) -> None:
        super().__init__(source, _KEYS)

    def launch(self, builds: ShaderBuilds) -> ShaderLaunch:
        with self._at("specialization"):
            given = self._table.get("specialization", {})
            specialization = read_specialization(given, builds.original.entry(), builds.fixed)
            entry = builds.original.entry(specialization)
            if entry.workgroup_size and not all(entry.workgroup_size):
                raise InputError("the workgroup's size comes to 0", "Give its constant a value of 1 or more.")
        with self._at("grid"):
            grid = self._shape("grid", MAX_GRIDS.get(entry.stage, MAX_GRID))
        with self._at("push_constants"):
            push_constants = read_push_constants(self._table.get("push_constants"), entry.push_constants)
        launch = ShaderLaunch(
            kernel=entry.name,
            grid=grid,
            given=(*self._bindings(builds, specialization), *stage_buffers(builds, entry, grid, 0)),
            push_constants=push_constants,
            specialization=specialization,
            partner=builds.partner(specialization),
            timeout=self._timeout(),
            tolerance=self._tolerance(),
        )
        self._check_size("bindings", launch.size)
        return launch

    def _bindings(self, builds: ShaderBuilds, specialization: Mapping[int, int]) -> list[BoundBuffer]:
        entries, bindings = self._table.get("bindings", []), builds.bindings(specialization)
        if not isinstance(entries, list):
            raise self.error("bindings", "bindings must be a list", "Write `bindings = [ ... ]`.")
        found: dict[Port, BoundBuffer] = {}
        for position, entry in enumerate(entries):
            with self._at("bindings", position, "entry"):
                given = read_binding(entry, position, bindings, builds, self._path.parent)
                if found.setdefault(given.port, given) is not given:
                    raise InputError(f"{given.port} is given twice", "Keep one.")
        for binding in bindings:
            missing = [slot for slot in slots(binding) if slot not in found]
            if missing and binding.used and binding.kind != DescriptorKind.SAMPLER:
                named = f" ({binding.names[0]})" if binding.names else ""
                cause = f"the shader uses {missing[0]}{named}, and the file gives it nothing"
                raise self.error("bindings", cause, "Add an entry for it to `bindings`.")
        return list(found.values())


def chosen_entry_points(binary: bytes, named: str | None, file: ShaderLaunchFile | None) -> list[str]:
    """The one that is named, or else all."""
    if not (names := list(entry_points(binary))):
        raise InputError("the module has no entry point to run", "Link it into a complete shader first.")
    chosen = chosen_kernels(names, named, file)
    check_has_entry_points(binary, chosen, "OLD")
    return chosen


def check_has_entry_points(binary: bytes, wanted: list[str], module: str) -> None:
    names = list(entry_points(binary))
    if missing := [name for name in wanted if name not in names]:
        raise InputError(f"{module} has no entry point '{missing[0]}'", list_kernels(names) if names else "")
