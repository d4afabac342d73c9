"""Creates pipeline layouts and compute pipelines from an entry point's interface, so that they match it.

What is made here is destroyed when the `ExitStack` that it was made on closes.
"""

import ctypes
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

from regfuse.support.errors import CannotRunError
from regfuse.targets.vulkan.api import structures
from regfuse.targets.vulkan.api.devices import DeviceInfo, LogicalDevice
from regfuse.targets.vulkan.api.native import Handle, Structure, array
from regfuse.targets.vulkan.api.shader import Shader

if TYPE_CHECKING:
    from regfuse.formats.spirv.reflection.entry_points import EntryPoint

STAGES = {"Vertex": 0x1, "Fragment": 0x10, "GLCompute": 0x20}  # VkShaderStageFlagBits
CAPTURE_STATISTICS = 0x40

# What each of a stage's limits is of, and the VkDescriptorTypes that count against it.
_DESCRIPTOR_LIMITS = {
    "maxPerStageDescriptorSamplers": ("samplers", (0, 1)),
    "maxPerStageDescriptorSampledImages": ("sampled images", (1, 2, 4)),
    "maxPerStageDescriptorStorageImages": ("storage images", (3, 5)),
    "maxPerStageDescriptorUniformBuffers": ("uniform buffers", (6,)),
    "maxPerStageDescriptorStorageBuffers": ("storage buffers", (7,)),
}
_NEWEST_SPIRV = {(1, 1): (1, 3), (1, 2): (1, 5)}  # by the version of Vulkan; later ones take all


@dataclass(frozen=True)
class PipelineLayout:
    handle: Handle
    sets: list[Handle]  # from set 0 to the last that is used
    push_constant_bytes: int  # one range, from offset 0


@dataclass(frozen=True)
class VulkanPipeline:
    handle: Handle
    layout: PipelineLayout


def compute_pipeline(
    stack: ExitStack,
    device: LogicalDevice,
    code: bytes,
    entry: "EntryPoint",
    specialization: Mapping[int, int] | None = None,
) -> VulkanPipeline:
    """Builds an entry point. `specialization` has the bits of constants, as given to `entry_points`."""
    return build_compute(stack, device, Shader.of(code, entry, specialization or {}))


def build_compute(stack: ExitStack, device: LogicalDevice, shader: Shader, flags: int = 0) -> VulkanPipeline:
    _check_workgroup(device, shader)
    layout = pipeline_layout(stack, device, shader)
    info = structures.ComputePipelineCreateInfo(
        flags=flags, stage=shader_stage(stack, device, shader), layout=layout.handle, basePipelineIndex=-1
    )
    return VulkanPipeline(create_pipeline(stack, device, "vkCreateComputePipelines", info), layout)


def create_pipeline(stack: ExitStack, device: LogicalDevice, function: str, info: Structure) -> Handle:
    handle = Handle()
    device.vk.check(function, device.handle, Handle(), 1, info, None, ctypes.byref(handle))
    stack.callback(device.destroy, "Pipeline", handle)
    return handle


def create(stack: ExitStack, device: LogicalDevice, kind: str, info: Structure) -> Handle:
    handle = device.create(kind, info)
    stack.callback(device.destroy, kind, handle)
    return handle


def pipeline_layout(stack: ExitStack, device: LogicalDevice, shader: Shader) -> PipelineLayout:
    stage, pushed = STAGES[shader.stage], shader.push_constant_bytes
    set_count = max((descriptor.set + 1 for descriptor in shader.descriptors), default=0)
    check_limit(device, "descriptor sets", set_count, device.info.limits["maxBoundDescriptorSets"])
    check_limit(device, "bytes of push constants", pushed, device.info.limits["maxPushConstantsSize"])
    for limit, (what, types) in _DESCRIPTOR_LIMITS.items():
        count = sum(descriptor.length for descriptor in shader.descriptors if descriptor.type in types)
        check_limit(device, what, count, device.info.limits[limit])
    sets = []
    for number in range(set_count):
        bindings = [
            structures.SetLayoutBinding(
                binding=item.binding, descriptorType=item.type, descriptorCount=item.length, stageFlags=stage
            )
            for item in shader.descriptors
            if item.set == number
        ]
        info = structures.SetLayoutCreateInfo(bindingCount=len(bindings), pBindings=bindings)
        sets.append(create(stack, device, "DescriptorSetLayout", info))
    ranges = [structures.PushConstantRange(stageFlags=stage, size=pushed)] if pushed else []
    info = structures.PipelineLayoutCreateInfo(
        setLayoutCount=len(sets),
        pSetLayouts=array(Handle, sets),
        pushConstantRangeCount=len(ranges),
        pPushConstantRanges=ranges,
    )
    return PipelineLayout(create(stack, device, "PipelineLayout", info), sets, pushed)


def shader_stage(stack: ExitStack, device: LogicalDevice, shader: Shader) -> Structure:
    entries = [
        structures.SpecializationMapEntry(constantID=constant.id, offset=8 * index, size=constant.size)
        for index, constant in enumerate(shader.constants)
    ]
    values = structures.SpecializationInfo(
        mapEntryCount=len(entries),
        pMapEntries=entries,
        dataSize=8 * len(entries),
        pData=array(ctypes.c_uint64, [constant.bits for constant in shader.constants]),
    )
    return structures.StageCreateInfo(
        stage=STAGES[shader.stage],
        module=_shader_module(stack, device, shader.code),
        pName=shader.symbol.encode(),
        pSpecializationInfo=values if entries else None,
    )


def _shader_module(stack: ExitStack, device: LogicalDevice, code: bytes) -> Handle:
    """Drivers take words in the host's byte order only."""
    word = ctypes.c_uint32.__ctype_be__ if code[0] == 0x07 else ctypes.c_uint32.__ctype_le__
    words = array(ctypes.c_uint32, (word * (len(code) // 4)).from_buffer_copy(code)[:])
    check_version(device.info, (words[1] >> 16, words[1] >> 8 & 0xFF))
    info = structures.ShaderModuleCreateInfo(codeSize=len(code), pCode=words)
    return create(stack, device, "ShaderModule", info)


def check_version(info: DeviceInfo, spirv: tuple[int, int]) -> None:
    newest = _NEWEST_SPIRV.get(info.version, spirv)
    if "VK_KHR_spirv_1_4" in info.extensions:
        newest = max(newest, (1, 4))
    if spirv > newest:
        cause = "the shader is SPIR-V {}.{}, and {} takes up to {}.{}".format(*spirv, info.name, *newest)
        raise CannotRunError(cause, "Compile it for an earlier version of Vulkan, or use a newer driver.")


def _check_workgroup(device: LogicalDevice, shader: Shader) -> None:
    if shader.stage != "GLCompute" or not shader.workgroup_size or not all(shader.workgroup_size):
        raise CannotRunError(f"{shader.symbol} is not a compute shader with a workgroup size")
    x, y, z = shader.workgroup_size
    most = device.info.limits["maxComputeWorkGroupInvocations"]
    check_limit(device, "invocations in a workgroup", x * y * z, most)
    for axis, size, most in zip("xyz", shader.workgroup_size, device.info.max_workgroup_size, strict=True):
        check_limit(device, f"invocations along {axis}", size, most)


def check_limit(device: LogicalDevice, what: str, needed: int, most: int) -> None:
    if needed > most:
        raise CannotRunError(f"the shader needs {needed} {what}, and {device.info.name} has {most}")
