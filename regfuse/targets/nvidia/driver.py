"""Asks the CUDA driver which GPU and release this machine has. It is started only in a worker."""

import ctypes

from regfuse.support.errors import CannotRunError
from regfuse.support.processes import time_limit
from regfuse.support.workers import WorkerLostError, Workers
from regfuse.targets.nvidia.binaries.cubin import toolkit_release

_TIMEOUT_SECONDS = 60.0


def local_arch(workers: Workers, uuid: bytes | None = None) -> str | None:
    """The architecture, such as `sm_90`, of the GPU with that UUID, else of the first; None without one."""
    try:
        return workers.call(_ask_driver, uuid, timeout=time_limit(_TIMEOUT_SECONDS))
    except WorkerLostError:
        return None


def driver_release() -> tuple[int, int] | None:
    """The newest CUDA that the driver knows, such as (12, 8). Asking doesn't start it."""
    version = ctypes.c_int()
    if not (driver := _library()) or driver.cuDriverGetVersion(ctypes.byref(version)):
        return None
    return version.value // 1000, version.value % 1000 // 10


def too_old_for(cubin: bytes) -> CannotRunError | None:
    """Why the driver has refused this cubin, if that is because a later CUDA made it."""
    driver, made_by = driver_release(), toolkit_release(cubin)
    if not driver or not made_by or driver >= made_by:
        return None
    theirs, needed = (".".join(map(str, release)) for release in (driver, made_by))
    wheel = ", or run `pip install nvidia-cuda-nvcc-cu12`" if driver[0] == 12 else ""
    return CannotRunError(
        f"the GPU's driver is too old: it is for CUDA {theirs}, and CUDA {needed} built this kernel",
        f"Update the driver, or set CUDA_HOME to a CUDA {theirs} toolkit{wheel}.",
    )


def _library() -> ctypes.CDLL | None:
    # Through ctypes, because importing cuda.bindings takes longer than compiling a small kernel.
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def _ask_driver(uuid: bytes | None) -> str | None:
    if not (driver := _library()):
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
