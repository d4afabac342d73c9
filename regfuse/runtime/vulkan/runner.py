"""Runs a SPIR-V module in a worker, which stays for the next module unless this one brings it down.

Lavapipe runs one workgroup after another here, so that atomics come out the same each time.
"""

import signal
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

from regfuse.runtime.faults import KernelFaultError, reported_fault
from regfuse.runtime.invocation import Outputs
from regfuse.runtime.vulkan.device.commands import CommandBuffer
from regfuse.runtime.vulkan.device.descriptors import DeviceResources
from regfuse.runtime.vulkan.device.dispatch import BoundPipeline, entry_point
from regfuse.runtime.vulkan.device.drawing import AttachmentLayout, GraphicsPipeline
from regfuse.runtime.vulkan.invocation import ShaderInvocation
from regfuse.support.errors import CannotRunError
from regfuse.support.processes import ALLOW_MORE_TIME, time_limit
from regfuse.support.workers import WorkerLostError, Workers
from regfuse.targets.vulkan.api.devices import (
    NO_DISK_CACHE,
    DeviceInfo,
    choose_device,
    list_devices,
    open_device,
)
from regfuse.targets.vulkan.api.pipelines import build_compute
from regfuse.targets.vulkan.api.shader import Shader

Returned = TypeVar("Returned")

ENVIRONMENT = {**NO_DISK_CACHE, "LP_NUM_THREADS": "0"}
_DRIVER_SECONDS = 300.0  # for compiling and copying, beyond the shaders' own time
_PIPELINES_KEPT = 6  # OLD and NEW, with and without checks, meet one launch after another


def pick_device(workers: Workers, wanted: str) -> DeviceInfo:
    """The Vulkan device for "cpu", for "gpu", or for "auto": a GPU where there is one."""
    try:
        devices = call_in_worker(workers, list_devices, 0)
    except KernelFaultError as fault:
        raise CannotRunError(f"no Vulkan device could be listed: {fault}", "Check `vulkaninfo`.") from None
    return choose_device(devices, gpu=devices[0].is_gpu if wanted == "auto" else wanted == "gpu")


def run_shader(
    workers: Workers,
    binary: bytes,
    invocations: Sequence[ShaderInvocation],
    *,
    device: DeviceInfo | None = None,
    timeout: float = 60.0,
    robust: bool = True,
) -> list[Outputs]:
    """Runs a shader once for each invocation.

    Each run may take `timeout` seconds. Raises `KernelFaultError` or `CannotRunError`.

    The default device is lavapipe. Nothing here notices loops that it cuts short: `ShaderExecutable` does.
    """
    work = partial(_run, device, binary, invocations, timeout, robust)
    return call_in_worker(workers, work, timeout * len(invocations))


def call_in_worker(workers: Workers, work: Callable[[], Returned], shader_seconds: float) -> Returned:
    """Runs `work` in a worker that drives Vulkan, and raises its faults here.

    A crash counts only if it comes again: an earlier shader may have written into the worker's heap.
    """
    seconds = time_limit(_DRIVER_SECONDS)
    for is_last in (False, True):
        try:
            return workers.call(work, timeout=shader_seconds + seconds, environment=ENVIRONMENT)
        except WorkerLostError as lost:
            if (fault := reported_fault(lost)) is not None:
                raise KernelFaultError(fault) from None
            if lost.timed_out:
                cause = f"the Vulkan driver was still compiling or copying after {seconds:g} seconds"
                raise CannotRunError(cause, f"{ALLOW_MORE_TIME} Or try another device.") from None
            ending = signal.strsignal(-lost.status) if lost.status < 0 else f"status {lost.status}"
            if is_last:
                break
    raise KernelFaultError(f"the shader crashed the Vulkan driver ({ending})")


class _Built:
    """A pipeline that outlives one call."""

    def __init__(
        self, info: DeviceInfo | None, binary: bytes, invocation: ShaderInvocation, robust: bool
    ) -> None:
        self._entry = entry = entry_point(binary, invocation)
        info = info or choose_device(list_devices(), gpu=False)
        self._device = device = open_device(info, entry.extensions, robust=robust)
        shader = Shader.of(binary, entry, invocation.specialization)
        with ExitStack() as stack:
            draws = entry.stage != "GLCompute"
            self._drawer = (
                GraphicsPipeline(stack, device, shader, entry, AttachmentLayout.of(invocation))
                if draws
                else None
            )
            self._pipeline = self._drawer.pipeline if self._drawer else build_compute(stack, device, shader)
            self.stack = stack.pop_all()

    def run(self, invocation: ShaderInvocation, timeout: float) -> Outputs:
        with ExitStack() as stack:
            commands = CommandBuffer(stack, self._device)
            resources = DeviceResources(stack, commands, invocation, [self._entry])
            bound = BoundPipeline(commands, resources, self._entry, self._pipeline, invocation)
            if self._drawer:
                # Lavapipe compiles during the first draw, and ends every loop by itself.
                with commands.submission(timeout if self._device.info.is_gpu else None):
                    bound.bind()
                    self._drawer.draw(stack, commands, resources, invocation.grid[0])
            else:
                bound.prepare()
                with commands.submission(timeout):
                    bound.bind()
                    bound.dispatch()
            written = resources.written()
        contents = [written.get(port, buffer.data) for port, buffer in invocation.bound.items()]
        return Outputs(dict(enumerate(contents)), {})


_recent: OrderedDict[object, _Built] = OrderedDict()  # in a worker


def _run(
    info: DeviceInfo | None,
    binary: bytes,
    invocations: Sequence[ShaderInvocation],
    timeout: float,
    robust: bool,
) -> list[Outputs]:
    outcomes = []
    for invocation in invocations:
        constants = frozenset(invocation.specialization.items())
        key = (
            info and info.uuid,
            robust,
            binary,
            invocation.kernel,
            constants,
            AttachmentLayout.of(invocation),
        )
        _recent[key] = built = _recent.pop(key, None) or _Built(info, binary, invocation, robust)
        if len(_recent) > _PIPELINES_KEPT:
            _recent.popitem(last=False)[1].stack.close()
        outcomes.append(built.run(invocation, timeout))
    return outcomes
