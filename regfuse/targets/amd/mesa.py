"""Gets Mesa's Vulkan driver, RADV, to compile for an AMD GPU that isn't there.

Up to version 25, a variable makes it offer a device with no hardware. From 26, a preloaded library stands in
for the kernel's driver. Chips have been renamed along the way, so each name is tried until one answers.
"""

import os
import re
from collections.abc import Iterator

from regfuse.support.errors import CannotRunError
from regfuse.support.processes import out_of_time, time_limit
from regfuse.support.workers import WorkerLostError, Workers
from regfuse.targets.amd.architectures import ARCHITECTURES, AmdArchitecture
from regfuse.targets.vulkan.api.devices import NO_DISK_CACHE, DeviceInfo, list_devices
from regfuse.targets.vulkan.api.native import INSTALL_DRIVERS

_SHIM = "libamdgpu_noop_drm_shim.so"
_TIMEOUT_SECONDS = 60.0
_RADV_ALONE = {
    **NO_DISK_CACHE,
    "VK_LOADER_DRIVERS_SELECT": "*radeon*",
    "VK_LOADER_LAYERS_DISABLE": "~implicit~",
    "NODEVICE_SELECT": "1",  # for a loader too old to know the last
    "RADV_DEBUG": "nocache",
    "ACO_DEBUG": "",
}


def family_of(device: DeviceInfo) -> str | None:
    """The chip's family, which RADV puts in its name: "AMD Radeon RX 6800 (RADV NAVI21)"."""
    named = re.search(r"\bRADV (\w+)", device.name)
    return named[1].lower() if named and device.driver == "radv" else None


def offline_device(workers: Workers, arch: AmdArchitecture) -> tuple[DeviceInfo, dict[str, str]]:
    """The device, and the environment in which a worker sees it."""
    known_names_refused, seconds = False, time_limit(_TIMEOUT_SECONDS)
    for environment_for in (_without_hardware, _with_shim):
        for family in _families(arch):
            environment = environment_for(family)
            try:
                devices = workers.call(list_devices, timeout=seconds, environment=environment)
            except WorkerLostError as lost:
                if lost.timed_out:
                    raise out_of_time("loading Mesa's Vulkan driver", seconds) from None
                if family in lost.printed:  # Mesa aborts on a name that it doesn't know
                    known_names_refused = True
                    continue
                break
            except CannotRunError:
                break
            if device := next((device for device in devices if family_of(device) == family), None):
                return device, environment
            break
    if known_names_refused:
        raise CannotRunError(
            f"the Mesa that is installed can't compile for {arch.name}",
            "Choose another --arch, such as gfx1030, or install a newer Mesa.",
        )
    raise CannotRunError(
        "Mesa's Vulkan driver for AMD, which measures SPIR-V without a GPU, could not be loaded",
        f"{INSTALL_DRIVERS} Mesa 26 and later also need {_SHIM}, from mesa-drm-shim on Debian.",
    )


def _families(arch: AmdArchitecture) -> Iterator[str]:
    """Its own, and then those of chips with the same instructions and the same register file."""
    yield from arch.mesa_families
    for other in ARCHITECTURES.values():
        if other is not arch and other.name[:-1] == arch.name[:-1] and other.registers == arch.registers:
            yield from other.mesa_families


def _without_hardware(family: str) -> dict[str, str]:
    return {**_RADV_ALONE, "RADV_FORCE_FAMILY": family}


def _with_shim(family: str) -> dict[str, str]:
    preloaded = f"{_SHIM} {os.environ.get('LD_PRELOAD', '')}".strip()
    return {**_RADV_ALONE, "LD_PRELOAD": preloaded, "AMDGPU_GPU_ID": family}
