"""A pipeline together with its resources, ready to be recorded any number of times. For workers only."""

import ctypes

from regfuse.formats.spirv.reflection.entry_points import EntryPoint, entry_points
from regfuse.runtime.launch.model import describe_shape
from regfuse.runtime.vulkan.device.commands import CommandBuffer
from regfuse.runtime.vulkan.device.descriptors import DeviceResources
from regfuse.runtime.vulkan.invocation import ShaderInvocation
from regfuse.support.errors import CannotRunError
from regfuse.targets.vulkan.api.pipelines import STAGES, VulkanPipeline

_GRAPHICS, _COMPUTE = 0, 1  # VkPipelineBindPoint


def entry_point(binary: bytes, invocation: ShaderInvocation) -> EntryPoint:
    entry = entry_points(binary, invocation.specialization).get(invocation.kernel)
    if entry is None:
        raise CannotRunError(f"the module has no entry point '{invocation.kernel}'")
    check_runnable(entry)
    return entry


def check_runnable(entry: EntryPoint) -> None:
    if entry.stage not in STAGES:
        raise CannotRunError(f"regfuse runs compute, vertex and fragment shaders, and this is {entry.stage}")
    if "PhysicalStorageBufferAddresses" in entry.capabilities:
        raise CannotRunError("the shader reaches buffers by their addresses, which a launch can't give")
    if entry.stage == "Fragment" and any(each.index for each in entry.outputs):
        raise CannotRunError("the shader blends two sources, which a launch can't do")
    for binding in entry.bindings:
        if binding.used and binding.kind.name in ("INPUT_ATTACHMENT", "ACCELERATION_STRUCTURE"):
            kind = binding.kind.name.lower().replace("_", " ")
            raise CannotRunError(f"binding {binding.binding} is an {kind}, which a launch can't give")


class BoundPipeline:
    """A pipeline with its descriptor sets and push constants."""

    def __init__(
        self,
        commands: CommandBuffer,
        resources: DeviceResources,
        entry: EntryPoint,
        pipeline: VulkanPipeline,
        invocation: ShaderInvocation,
    ) -> None:
        self._commands = commands
        self._entry = entry
        self._pipeline = pipeline
        self._invocation = invocation
        self._sets = resources.descriptor_sets(entry, pipeline.layout)

    def bind(self) -> None:
        record, layout = self._commands.record, self._pipeline.layout
        point = _COMPUTE if self._entry.stage == "GLCompute" else _GRAPHICS
        record("BindPipeline", point, self._pipeline.handle)
        if layout.sets:
            record("BindDescriptorSets", point, layout.handle, 0, len(self._sets), self._sets, 0, None)
        if size := layout.push_constant_bytes:
            data = ctypes.create_string_buffer(self._invocation.push_constants[:size], size)
            record("PushConstants", layout.handle, STAGES[self._entry.stage], 0, size, data)

    def prepare(self) -> None:
        """A driver may put off compiling until the first dispatch, which must not count as running."""
        info, grid = self._commands.device.info, self._invocation.grid
        if any(groups > most for groups, most in zip(grid, info.max_workgroup_count, strict=True)):
            cause = f"grid is {describe_shape(grid)}, and {info.name} allows {list(info.max_workgroup_count)}"
            raise CannotRunError(cause, "Use a smaller grid.")
        with self._commands.submission():
            self.bind()
            self._commands.record("Dispatch", 0, 0, 0)

    def dispatch(self) -> None:
        self._commands.record("Dispatch", *self._invocation.grid)
