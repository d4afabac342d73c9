"""A command buffer that is recorded, submitted and waited for, over and over. For workers only.

Work that never ends, or loses the device, ends the worker on the spot: freeing anything would wait for it.
"""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

from regfuse.runtime.faults import end_with_fault
from regfuse.runtime.vulkan.device import structures
from regfuse.support.errors import CannotRunError
from regfuse.targets.vulkan.api.devices import LogicalDevice
from regfuse.targets.vulkan.api.native import U64, Handle, Structure
from regfuse.targets.vulkan.api.pipelines import create

MEMORY_READ, MEMORY_WRITE, _HOST_READ = 0x8000, 0x10000, 0x2000  # VkAccessFlagBits
_ALL_COMMANDS, _HOST = 0x10000, 0x4000  # VkPipelineStageFlagBits
_ONE_TIME_SUBMIT = 1
_TIMED_OUT, _FOREVER = 2, (1 << 64) - 1


class CommandBuffer:
    def __init__(self, stack: contextlib.ExitStack, device: LogicalDevice) -> None:
        self.device = device
        info = structures.CommandPoolCreateInfo(queueFamilyIndex=device.queue_family)
        self._pool = create(stack, device, "CommandPool", info)
        self._fence = create(stack, device, "Fence", structures.FenceCreateInfo())
        self._handle = Handle()
        info = structures.CommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1)
        device.vk.check("vkAllocateCommandBuffers", device.handle, info, ctypes.byref(self._handle))

    @contextlib.contextmanager
    def submission(self, timeout: float | None = None) -> Iterator[None]:
        """What is recorded inside has run, and the host can see what it wrote, when the block ends.

        Only a shader has a timeout. A driver that is slow to compile or copy is not the shader's fault.
        """
        vk, device = self.device.vk, self.device.handle
        vk.check("vkResetCommandPool", device, self._pool, 0)
        vk.check("vkResetFences", device, 1, ctypes.byref(self._fence))
        vk.check(
            "vkBeginCommandBuffer", self._handle, structures.CommandBufferBeginInfo(flags=_ONE_TIME_SUBMIT)
        )
        self.barrier()
        yield
        visible = structures.MemoryBarrier(srcAccessMask=MEMORY_WRITE, dstAccessMask=_HOST_READ)
        self.record("PipelineBarrier", _ALL_COMMANDS, _HOST, 0, 1, visible, 0, None, 0, None)
        vk.check("vkEndCommandBuffer", self._handle)
        info = structures.SubmitInfo(commandBufferCount=1, pCommandBuffers=self._handle)
        nanoseconds = U64(_FOREVER if timeout is None else int(timeout * 1e9))
        try:
            vk.check("vkQueueSubmit", self.device.queue, 1, info, self._fence)
            status = vk.check("vkWaitForFences", device, 1, ctypes.byref(self._fence), 1, nanoseconds)
        except CannotRunError as error:
            end_with_fault(f"the device failed while it ran the shader ({error.cause})")
        if status == _TIMED_OUT:
            end_with_fault(f"the shader ran for over {timeout:g} seconds")

    def record(self, command: str, *arguments: Any) -> None:
        self.device.vk.call(f"vkCmd{command}", self._handle, *arguments)

    def barrier(self, image: Structure | None = None) -> None:
        """All that follows waits for all that came before, and sees what it wrote."""
        memory = structures.MemoryBarrier(
            srcAccessMask=MEMORY_WRITE, dstAccessMask=MEMORY_READ | MEMORY_WRITE
        )
        images = int(image is not None), image
        self.record("PipelineBarrier", _ALL_COMMANDS, _ALL_COMMANDS, 0, 1, memory, 0, None, *images)
