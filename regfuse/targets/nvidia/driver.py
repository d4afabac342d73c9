"""Which GPU this machine has. The driver is loaded only in a worker, and its absence is no error."""

import ctypes

from regfuse.workers import WorkerLostError, Workers
from regfuse.workers.enclosure import time_limit

_TIMEOUT_SECONDS = 60.0


def local_arch(workers: Workers, uuid: bytes | None = None) -> str | None:
    """The architecture, such as `sm_90`, of the GPU with that UUID, else of the first; None without one."""
    try:
        return workers.call(_ask_driver, uuid, timeout=time_limit(_TIMEOUT_SECONDS))
    except WorkerLostError:
        return None


def _ask_driver(uuid: bytes | None) -> str | None:
    # Through ctypes, because importing cuda.bindings takes longer than compiling a small kernel.
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    capability_major, capability_minor = 75, 76  # in CUdevice_attribute
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    failed = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), _ordinal(driver, uuid) if uuid else 0)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), capability_major, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), capability_minor, device)
    )
    return None if failed else f"sm_{major.value}{minor.value}"


def _ordinal(driver: ctypes.CDLL, uuid: bytes) -> int:
    device, found, ordinal = ctypes.c_int(), ctypes.create_string_buffer(16), 0
    while not driver.cuDeviceGet(ctypes.byref(device), ordinal):
        if not driver.cuDeviceGetUuid(found, device) and found.raw == uuid:
            return ordinal
        ordinal += 1
    return 0
