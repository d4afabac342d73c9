"""Turns one launch of a Numba kernel into an invocation that another process can replay."""

from typing import Any

from regfuse.integrations.numba.compiled import NumbaKernel
from regfuse.integrations.numba.guards import NumbaLaunch
from regfuse.integrations.replay.device import UsersGpu
from regfuse.integrations.replay.errors import CannotTimeError
from regfuse.integrations.replay.snapshot import AliasingInvocation, Pointee, copied
from regfuse.runtime.invocation import POINTER_BYTES, Invocation
from regfuse.support.errors import CannotRunError


def take_snapshot(compiled: NumbaKernel, launch: NumbaLaunch) -> AliasingInvocation:
    if compiled.has_carveout:
        raise CannotTimeError("a replay would not have its carveout of shared memory")
    values = tuple(map(_encoded, launch.values))
    invocation = Invocation(compiled.entry, launch.grid, launch.block, launch.shared_bytes, values)
    stream = int(launch.stream.handle) if launch.stream else 0
    with UsersGpu(launch.device.id) as gpu:
        if gpu.is_capturing(stream):
            raise CannotTimeError("a CUDA graph is capturing its launch")
        gpu.finish(stream)
        addresses = {position: int.from_bytes(values[position], "little") for position in compiled.pointers}
        return copied(gpu, invocation, {n: _pointee(gpu, at) for n, at in addresses.items() if at}, {})


def _pointee(gpu: UsersGpu, address: int) -> Pointee:
    try:
        allocation = gpu.allocation_of(address)
    except CannotRunError:
        raise CannotTimeError("an argument is in memory whose extent the driver doesn't know") from None
    return Pointee(range(address, allocation.stop), allocation)


def _encoded(value: Any) -> bytes:
    """Numba passes a pointer, a size or a truth value as it is, and wraps any other scalar."""
    if isinstance(value, int):
        return value.to_bytes(1 if isinstance(value, bool) else POINTER_BYTES, "little", signed=value < 0)
    return bytes(memoryview(value))
