"""Times several builds of one shader on one invocation, with the device's timestamps. For workers only.

Every run starts from the same memory, and the builds take turns, so that drift in clocks favours none.
"""

import ctypes
import hashlib
import time
from collections.abc import Sequence
from contextlib import ExitStack

from regfuse.runtime.faults import LaunchRefusedError
from regfuse.runtime.timing import Timing, round_robin
from regfuse.runtime.vulkan.device import structures
from regfuse.runtime.vulkan.device.commands import CommandBuffer
from regfuse.runtime.vulkan.device.descriptors import DeviceResources
from regfuse.runtime.vulkan.device.dispatch import BoundPipeline, entry_point
from regfuse.runtime.vulkan.invocation import ShaderInvocation
from regfuse.support.errors import CannotRunError
from regfuse.targets.vulkan.api.devices import DeviceInfo, open_device
from regfuse.targets.vulkan.api.native import U64
from regfuse.targets.vulkan.api.pipelines import compute_pipeline, create

_WARM_UP_SECONDS = 0.1  # a GPU's clocks fall while it waits for the compiler
_TIMESTAMP_QUERY = 2
_BOTTOM_OF_PIPE = 0x2000  # a timestamp there waits for all earlier commands
_WAIT_FOR_64_BITS = 0x3


def time_in_process(
    info: DeviceInfo, binaries: Sequence[bytes], invocation: ShaderInvocation, rounds: int, timeout: float
) -> list[Timing]:
    """One `Timing` for each binary. Buffer accesses go unchecked, as they do in most applications."""
    entries = [entry_point(binary, invocation) for binary in binaries]
    device = open_device(info, {extension for entry in entries for extension in entry.extensions})
    with ExitStack() as stack:
        commands = CommandBuffer(stack, device)
        resources = DeviceResources(stack, commands, invocation, entries)
        stopwatch = _Stopwatch(stack, commands, resources, timeout)
        builds, outputs = [], []
        for binary, entry in zip(binaries, entries, strict=True):
            try:
                pipeline = compute_pipeline(stack, device, binary, entry, invocation.specialization)
            except CannotRunError as error:
                raise LaunchRefusedError(error.cause, error.remedy) from None
            builds.append(BoundPipeline(commands, resources, entry, pipeline, invocation))
            builds[-1].prepare()
            stopwatch.seconds(builds[-1])
            outputs.append(_output(resources, invocation))
        warm_at = time.monotonic() + _WARM_UP_SECONDS * info.is_gpu
        while time.monotonic() < warm_at:
            stopwatch.seconds(builds[0])
        samples: list[list[float]] = [[] for _ in builds]
        for index in round_robin(len(builds), rounds):
            stopwatch.seconds(builds[index])  # so that the caches don't hold what another build left there
            samples[index].append(stopwatch.seconds(builds[index]))
    return [Timing(tuple(each), *output) for each, output in zip(samples, outputs, strict=True)]


def _output(resources: DeviceResources, invocation: ShaderInvocation) -> tuple[tuple[int, ...], str]:
    """The buffers that the last run changed, and a digest of them."""
    written, changed, digest = resources.written(), [], hashlib.sha256()
    for number, (port, buffer) in enumerate(invocation.bound.items()):
        if written.get(port, buffer.data) != buffer.data:
            changed.append(number)
            digest.update(written[port])
    return tuple(changed), f"{changed} {digest.hexdigest()}"


class _Stopwatch:
    def __init__(
        self, stack: ExitStack, commands: CommandBuffer, resources: DeviceResources, timeout: float
    ) -> None:
        self._commands, self._resources, self._timeout = commands, resources, timeout
        self._device = device = commands.device
        if not device.timestamp_bits:
            raise CannotRunError(f"{device.info.name} has no timestamps to time a shader with")
        info = structures.QueryPoolCreateInfo(queryType=_TIMESTAMP_QUERY, queryCount=2)
        self._pool = create(stack, device, "QueryPool", info)

    def seconds(self, build: BoundPipeline) -> float:
        commands, device = self._commands, self._device
        with commands.submission():  # apart, so that a large copy doesn't count against the timeout
            commands.record("ResetQueryPool", self._pool, 0, 2)
            self._resources.restore()
        with commands.submission(self._timeout):
            build.bind()
            commands.record("WriteTimestamp", _BOTTOM_OF_PIPE, self._pool, 0)
            build.dispatch()
            commands.record("WriteTimestamp", _BOTTOM_OF_PIPE, self._pool, 1)
        ticks = (ctypes.c_uint64 * 2)()
        results = U64(ctypes.sizeof(ticks)), ticks, U64(8), _WAIT_FOR_64_BITS
        device.vk.check("vkGetQueryPoolResults", device.handle, self._pool, 0, 2, *results)
        elapsed: int = (ticks[1] - ticks[0]) % (1 << device.timestamp_bits)
        return max(elapsed, 1) * device.info.timestamp_period * 1e-9
