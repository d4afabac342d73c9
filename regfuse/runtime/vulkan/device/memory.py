"""Buffers and images in the device's own memory, each with a copy there of what it held at first.

The host touches only a staging buffer, in coherent memory, which every device has. For workers only.
"""

import ctypes
from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import Any

from regfuse.formats.spirv.reflection.entry_points import DescriptorKind
from regfuse.runtime.invocation import Buffer
from regfuse.runtime.vulkan.device import structures
from regfuse.runtime.vulkan.device.commands import MEMORY_READ, MEMORY_WRITE, CommandBuffer
from regfuse.runtime.vulkan.images import DEPTH, ImageShape, TexelFormat
from regfuse.runtime.vulkan.invocation import Port, RenderTarget, Texels, VertexAttribute
from regfuse.support.errors import CannotRunError
from regfuse.targets.vulkan.api.devices import LogicalDevice
from regfuse.targets.vulkan.api.native import U64, Handle, Structure
from regfuse.targets.vulkan.api.pipelines import create

GENERAL_LAYOUT = 1  # suits every use, so no image ever changes its layout again
_DEVICE_LOCAL, _HOST_VISIBLE, _HOST_COHERENT, _HOST_CACHED = 1, 2, 4, 8  # VkMemoryPropertyFlagBits
_ORDINARY_PROPERTIES = 0xF  # the others need features of their own
_TRANSFER, _VERTEX_BUFFER, _COLOR_TARGET, _DEPTH_TARGET = 0x3, 0x80, 0x10, 0x20  # usage flags
_USAGES = {
    DescriptorKind.UNIFORM_TEXEL_BUFFER: 0x4,
    DescriptorKind.STORAGE_TEXEL_BUFFER: 0x8,
    DescriptorKind.UNIFORM_BUFFER: 0x10,
    DescriptorKind.STORAGE_BUFFER: 0x20,
    DescriptorKind.COMBINED_IMAGE_SAMPLER: 0x4,
    DescriptorKind.SAMPLED_IMAGE: 0x4,
    DescriptorKind.STORAGE_IMAGE: 0x8,
}
_RANGE_LIMITS = {
    DescriptorKind.UNIFORM_BUFFER: "maxUniformBufferRange",
    DescriptorKind.STORAGE_BUFFER: "maxStorageBufferRange",
}
_TEXEL_FEATURES = {
    DescriptorKind.UNIFORM_TEXEL_BUFFER: 0x8,
    DescriptorKind.STORAGE_TEXEL_BUFFER: 0x10,
}  # VkFormatFeatureFlagBits
_LINEAR_FILTER = 0x1000
_IMAGE_AND_VIEW_TYPES = {"1D": (0, 0, 4), "2D": (1, 1, 5), "3D": (2, 2, 2), "Cube": (1, 3, 6)}  # last: arrays
_CUBE_COMPATIBLE = 0x10
_COLOR_ASPECT, _DEPTH_ASPECT = 1, 2
_ANY_QUEUE_FAMILY = 0xFFFFFFFF
_LESS_OR_EQUAL = 3


class Resource(ABC):
    """A buffer or an image on the device.

    Its methods that record commands leave barriers to the caller.
    """

    def __init__(self, stack: ExitStack, commands: CommandBuffer, data: bytes) -> None:
        self._stack, self._commands, self._device = stack, commands, commands.device
        self._size = len(data)
        self._staging, memory = self._buffer(_TRANSFER, _HOST_VISIBLE | _HOST_COHERENT, _HOST_CACHED)
        self._mapped = ctypes.c_void_p()
        self._device.vk.check(
            "vkMapMemory", self._device.handle, memory, U64(0), U64(len(data)), 0, ctypes.byref(self._mapped)
        )
        ctypes.memmove(self._mapped, data, len(data))
        self._initial, _ = self._buffer(_TRANSFER)

    def upload(self) -> None:
        self._copy(self._staging, self._initial)

    @abstractmethod
    def restore(self) -> None: ...

    @abstractmethod
    def download(self) -> None: ...

    @abstractmethod
    def descriptor(self) -> dict[str, Any]:
        """The member of VkWriteDescriptorSet that describes it."""

    def downloaded(self) -> bytes:
        return bytes((ctypes.c_char * self._size).from_address(self._mapped.value or 0))

    def _copy(self, source: Handle, destination: Handle) -> None:
        self._commands.record("CopyBuffer", source, destination, 1, structures.BufferCopy(size=self._size))

    def _buffer(self, usage: int, needed: int = 0, preferred: int = _DEVICE_LOCAL) -> tuple[Handle, Handle]:
        info = structures.BufferCreateInfo(size=self._size, usage=usage)
        return self._with_memory("Buffer", info, needed, preferred)

    def _with_memory(self, kind: str, info: Structure, needed: int, preferred: int) -> tuple[Handle, Handle]:
        device, wants, memory = self._device, structures.MemoryRequirements(), Handle()
        self._stack.callback(device.vk.call, "vkFreeMemory", device.handle, memory, None)  # after its user
        handle = create(self._stack, device, kind, info)
        device.vk.call(f"vkGet{kind}MemoryRequirements", device.handle, handle, wants)
        index = _memory_type(device, wants.memoryTypeBits, needed, preferred)
        request = structures.MemoryAllocateInfo(allocationSize=wants.size, memoryTypeIndex=index)
        try:
            device.vk.check("vkAllocateMemory", device.handle, request, None, ctypes.byref(memory))
        except CannotRunError as error:
            memory.value = 0
            raise CannotRunError(error.cause, "Use smaller buffers.") from None
        device.vk.check(f"vkBind{kind}Memory", device.handle, handle, memory, U64(0))
        return handle, memory


class DeviceBuffer(Resource):
    def __init__(
        self, stack: ExitStack, commands: CommandBuffer, buffer: Buffer, kind: DescriptorKind | None
    ) -> None:
        """Without a kind, it holds vertices."""
        device, size = commands.device, len(buffer.data)
        if kind in _RANGE_LIMITS and size > (most := device.info.limits[_RANGE_LIMITS[kind]]):
            cause = f"a buffer has {size:,} bytes, and {device.info.name} binds at most {most:,}"
            raise CannotRunError(cause, "Use smaller buffers.")
        super().__init__(stack, commands, buffer.data)
        self.handle, _ = self._buffer(_TRANSFER | (_VERTEX_BUFFER if kind is None else _USAGES[kind]))
        self._view = None
        if isinstance(buffer, Texels) and kind in _TEXEL_FEATURES:
            format = buffer.shape.format
            if not _features(device, format).bufferFeatures & _TEXEL_FEATURES[kind]:
                raise CannotRunError(f"{device.info.name} has no such texel buffer of {format.name}")
            info = structures.BufferViewCreateInfo(buffer=self.handle, format=format.number, range=size)
            self._view = create(stack, device, "BufferView", info)

    def restore(self) -> None:
        self._copy(self._initial, self.handle)

    def download(self) -> None:
        self._copy(self.handle, self._staging)

    def descriptor(self) -> dict[str, Any]:
        if self._view is not None:
            return {"pTexelBufferView": self._view}
        return {"pBufferInfo": structures.DescriptorBufferInfo(buffer=self.handle, range=self._size)}


class DeviceImage(Resource):
    def __init__(self, stack: ExitStack, commands: CommandBuffer, texels: Texels, usage: int) -> None:
        super().__init__(stack, commands, texels.data)
        self.shape = shape = texels.shape
        image_type, *view_types = _IMAGE_AND_VIEW_TYPES[shape.type.dim]
        info = structures.ImageCreateInfo(
            flags=_CUBE_COMPATIBLE * (shape.type.dim == "Cube"),
            imageType=image_type,
            format=shape.format.number,
            extent=shape.extent,
            mipLevels=1,
            arrayLayers=shape.layers,
            samples=1,
            usage=_TRANSFER | usage,
        )
        _check_image(self._device, info, shape)
        self._image, _ = self._with_memory("Image", info, 0, _DEVICE_LOCAL)
        aspect = _DEPTH_ASPECT if shape.format == DEPTH else _COLOR_ASPECT
        self._layers = {"aspectMask": aspect, "layerCount": shape.layers}
        self._region = structures.BufferImageCopy(imageExtent=shape.extent, **self._layers)
        view = structures.ImageViewCreateInfo(
            image=self._image,
            viewType=view_types[shape.type.arrayed],
            format=shape.format.number,
            levelCount=1,
            **self._layers,
        )
        self.view = create(stack, self._device, "ImageView", view)

    def upload(self) -> None:
        super().upload()
        transition = structures.ImageMemoryBarrier(
            dstAccessMask=MEMORY_READ | MEMORY_WRITE,
            newLayout=GENERAL_LAYOUT,
            srcQueueFamilyIndex=_ANY_QUEUE_FAMILY,
            dstQueueFamilyIndex=_ANY_QUEUE_FAMILY,
            image=self._image,
            levelCount=1,
            **self._layers,
        )
        self._commands.barrier(transition)

    def restore(self) -> None:
        self._commands.record(
            "CopyBufferToImage", self._initial, self._image, GENERAL_LAYOUT, 1, self._region
        )

    def download(self) -> None:
        self._commands.record(
            "CopyImageToBuffer", self._image, GENERAL_LAYOUT, self._staging, 1, self._region
        )

    def descriptor(self) -> dict[str, Any]:
        own = sampler(self._stack, self._device, [self.shape.format])
        info = structures.DescriptorImageInfo(sampler=own, imageView=self.view, imageLayout=GENERAL_LAYOUT)
        return {"pImageInfo": info}


def resource(
    stack: ExitStack, commands: CommandBuffer, port: Port, kind: DescriptorKind | None, held: Buffer
) -> Resource:
    """Makes the buffer or image for a port. `kind` is that of its descriptor, if it has one."""
    if not held.data:
        raise CannotRunError(f"{port} is empty, which Vulkan doesn't allow")
    if isinstance(port, VertexAttribute) or kind in _RANGE_LIMITS:
        return DeviceBuffer(stack, commands, held, kind)
    if not isinstance(held, Texels) or len(held.data) != held.shape.count * held.shape.format.element.size:
        raise CannotRunError(f"{port} takes texels that fill its shape")
    if kind in _TEXEL_FEATURES:
        return DeviceBuffer(stack, commands, held, kind)
    drawn_as = _DEPTH_TARGET if port == RenderTarget(None) else _COLOR_TARGET
    return DeviceImage(stack, commands, held, drawn_as if kind is None else _USAGES[kind])


def sampler(stack: ExitStack, device: LogicalDevice, formats: list[TexelFormat]) -> Handle:
    """One that suits images of these formats. It filters where it can, so that coordinates count in full."""
    linear = all(_features(device, format).optimalTilingFeatures & _LINEAR_FILTER for format in formats)
    compares = set(formats) == {DEPTH}
    info = structures.SamplerCreateInfo(
        magFilter=linear, minFilter=linear, compareEnable=compares, compareOp=_LESS_OR_EQUAL
    )
    return create(stack, device, "Sampler", info)


def choose_memory_type(properties: list[int], allowed: int, needed: int, preferred: int) -> int:
    """The first memory type that suits, since Vulkan lists the plainer and the faster ones first."""
    usable = [
        index
        for index, flags in enumerate(properties)
        if allowed >> index & 1 and flags & needed == needed and not flags & ~_ORDINARY_PROPERTIES
    ]
    if not usable:
        raise CannotRunError("the device has no suitable kind of memory")
    return max(usable, key=lambda index: properties[index] & preferred)


def _memory_type(device: LogicalDevice, allowed: int, needed: int, preferred: int) -> int:
    memory = structures.MemoryProperties()
    device.instance_vk.call("vkGetPhysicalDeviceMemoryProperties", device.physical, memory)
    properties = [each.propertyFlags for each in memory.memoryTypes[: memory.memoryTypeCount]]
    return choose_memory_type(properties, allowed, needed, preferred)


def _features(device: LogicalDevice, format: TexelFormat) -> Structure:
    features = structures.FormatProperties()
    device.instance_vk.call("vkGetPhysicalDeviceFormatProperties", device.physical, format.number, features)
    return features


def _check_image(device: LogicalDevice, info: Structure, shape: ImageShape) -> None:
    most = structures.ImageFormatProperties()
    asked = info.format, info.imageType, info.tiling, info.usage, info.flags
    refusal = f"{device.info.name} has no such {shape.type.dim} image of {shape.format.name}"
    try:
        device.instance_vk.check("vkGetPhysicalDeviceImageFormatProperties", device.physical, *asked, most)
    except CannotRunError:
        raise CannotRunError(refusal) from None
    sizes = zip((*shape.extent, shape.layers), (*most.maxExtent, most.maxArrayLayers), strict=True)
    if any(size > limit for size, limit in sizes):
        raise CannotRunError(f"{refusal} as large as {list(shape.size)}", "Use a smaller image.")
