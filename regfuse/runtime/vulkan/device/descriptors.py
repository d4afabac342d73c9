"""An invocation's resources on a device, and the descriptor sets that hand them to a pipeline."""

import ctypes
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from regfuse.formats.spirv.reflection.entry_points import Binding, DescriptorKind, EntryPoint
from regfuse.runtime.vulkan.device import structures
from regfuse.runtime.vulkan.device.commands import CommandBuffer
from regfuse.runtime.vulkan.device.memory import DeviceImage, Resource, resource, sampler
from regfuse.runtime.vulkan.invocation import DescriptorSlot, Port, ShaderInvocation
from regfuse.support.errors import CannotRunError
from regfuse.targets.vulkan.api.native import Handle, array
from regfuse.targets.vulkan.api.pipelines import PipelineLayout, create
from regfuse.targets.vulkan.api.shader import UNSIZED_ARRAY_LENGTH


def slots(binding: Binding) -> list[DescriptorSlot]:
    return [
        DescriptorSlot(binding.set, binding.binding, n) for n in range(binding.count or UNSIZED_ARRAY_LENGTH)
    ]


def used_slots(entry: EntryPoint) -> Iterator[tuple[DescriptorSlot, Binding]]:
    return ((slot, binding) for binding in entry.bindings if binding.used for slot in slots(binding))


class DeviceResources:
    """What any of these entry points uses, uploaded once and restored before each run."""

    def __init__(
        self,
        stack: ExitStack,
        commands: CommandBuffer,
        invocation: ShaderInvocation,
        entries: Sequence[EntryPoint],
    ) -> None:
        self._stack, self._commands, self._device = stack, commands, commands.device
        used = [
            each for entry in entries for each in used_slots(entry) if each[1].kind != DescriptorKind.SAMPLER
        ]
        kinds: dict[Port, DescriptorKind | None] = {slot: binding.kind for slot, binding in used}
        if missing := [port for port in kinds if port not in invocation.bound]:
            raise CannotRunError(f"the shader uses {missing[0]}, and the launch gives it nothing")
        kinds |= {port: None for port in invocation.bound if not isinstance(port, DescriptorSlot)}
        self.held = {
            port: resource(stack, commands, port, kind, invocation.bound[port])
            for port, kind in kinds.items()
        }
        written = {slot for slot, binding in used if not binding.readonly}
        self.writable: dict[Port, Resource] = {
            port: each for port, each in self.held.items() if port in written or kinds[port] is None
        }
        with commands.submission():
            for each in self.held.values():
                each.upload()
            commands.barrier()
            for each in self.held.values():
                each.restore()

    def restore(self) -> None:
        """Records the copies, between barriers."""
        self._commands.barrier()
        for each in self.writable.values():
            each.restore()
        self._commands.barrier()

    def written(self) -> dict[Port, bytes]:
        """The contents of all that a shader can have changed."""
        with self._commands.submission():
            for each in self.writable.values():
                each.download()
        return {port: each.downloaded() for port, each in self.writable.items()}

    def descriptor_sets(self, entry: EntryPoint, layout: PipelineLayout) -> "ctypes.Array[Any]":
        device, used = self._device, list(used_slots(entry))
        sets = array(Handle, [0] * len(layout.sets))
        if not used:
            return sets
        counts = Counter(binding.kind for _, binding in used)
        sizes = [structures.DescriptorPoolSize(type=kind, descriptorCount=n) for kind, n in counts.items()]
        info = structures.DescriptorPoolCreateInfo(
            maxSets=len(sets), poolSizeCount=len(sizes), pPoolSizes=sizes
        )
        info = structures.DescriptorSetAllocateInfo(
            descriptorPool=create(self._stack, device, "DescriptorPool", info),
            descriptorSetCount=len(sets),
            pSetLayouts=array(Handle, layout.sets),
        )
        device.vk.check("vkAllocateDescriptorSets", device.handle, info, sets)
        for slot, binding in used:
            write = structures.WriteDescriptorSet(
                dstSet=sets[slot.set],
                dstBinding=slot.binding,
                dstArrayElement=slot.element,
                descriptorCount=1,
                descriptorType=binding.kind,
                **(
                    self._sampler(used)
                    if binding.kind == DescriptorKind.SAMPLER
                    else self.held[slot].descriptor()
                ),
            )
            device.vk.call("vkUpdateDescriptorSets", device.handle, 1, write, 0, None)
        return sets

    def _sampler(self, used: list[tuple[DescriptorSlot, Binding]]) -> dict[str, Any]:
        images = [self.held[slot] for slot, binding in used if binding.kind == DescriptorKind.SAMPLED_IMAGE]
        formats = [image.shape.format for image in images if isinstance(image, DeviceImage)]
        handle = sampler(self._stack, self._device, formats)
        return {"pImageInfo": structures.DescriptorImageInfo(sampler=handle)}
