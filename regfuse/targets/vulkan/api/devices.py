"""Lists and opens Vulkan devices, in a worker. Only `DeviceInfo` may leave the worker.

A worker keeps one instance, and its devices, for life. Which drivers it sees is fixed by the environment
that it starts with, and `Workers` never gives it a call that asks for another.
"""

import ctypes
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache
from types import MappingProxyType

from regfuse.support.errors import CannotRunError
from regfuse.targets.vulkan.api import features, structures
from regfuse.targets.vulkan.api.native import (
    INSTALL_DRIVERS,
    Commands,
    Handle,
    Structure,
    array,
    chain,
    commands,
)

# For `Workers.call`. A cache on disk would fill up with candidates, and can lack their statistics.
NO_DISK_CACHE: Mapping[str, str] = MappingProxyType(
    {"MESA_SHADER_CACHE_DISABLE": "true", "__GL_SHADER_DISK_CACHE": "0", "AMD_VK_USE_PIPELINE_CACHE": "0"}
)

_NEWEST_VERSION = (1, 3)
_VENDORS = {0x1002: "AMD", 0x10DE: "NVIDIA", 0x8086: "Intel", 0x106B: "Apple", 0x10005: "Mesa"}
_KINDS = {2: "discrete", 1: "integrated", 3: "virtual", 0: "other", 4: "cpu"}  # in order of preference
_GRAPHICS, _COMPUTE = 1, 2
_PORTABILITY = "VK_KHR_portability_enumeration"


@dataclass(frozen=True, kw_only=True)
class DeviceInfo:
    index: int  # in the loader's list
    name: str
    vendor: str  # "AMD", "NVIDIA", ...
    kind: str  # "discrete", "integrated", "virtual", "other" or "cpu"
    driver: str  # "radv", "llvmpipe", "NVIDIA", ...
    driver_version: str  # "Mesa 22.3.6", "580.65.06"
    version: tuple[int, int]  # of Vulkan, as far as regfuse uses it
    uuid: bytes
    compiler: bytes  # the driver changes it whenever a pipeline might compile differently
    limits: Mapping[str, int]  # by their names in VkPhysicalDeviceLimits
    max_workgroup_count: tuple[int, ...]
    max_workgroup_size: tuple[int, ...]
    timestamp_period: float  # nanoseconds a tick
    subgroup_size: int
    extensions: frozenset[str]
    waves_per_simd: int | None  # AMD's drivers alone say these two
    registers_per_simd: int | None

    @property
    def is_gpu(self) -> bool:
        return self.kind != "cpu"


class LogicalDevice:
    """A logical device with one queue, which can compute. `vk` has its functions."""

    def __init__(self, info: DeviceInfo, spirv_extensions: Set[str], robust: bool) -> None:
        self.info = info
        self.instance_vk, _ = _instance()
        self.physical = _physical_devices()[info.index]
        enabled = features.enable(
            self.instance_vk, self.physical, info.version, info.extensions, spirv_extensions, robust
        )
        self.features = enabled.names
        self.queue_family, self.timestamp_bits = self._choose_queue()
        queue = structures.QueueCreateInfo(
            queueFamilyIndex=self.queue_family, queueCount=1, pQueuePriorities=ctypes.c_float(1)
        )
        create_info = structures.DeviceCreateInfo(
            pNext=enabled.features,
            queueCreateInfoCount=1,
            pQueueCreateInfos=queue,
            enabledExtensionCount=len(enabled.extensions),
            ppEnabledExtensionNames=array(ctypes.c_char_p, [name.encode() for name in enabled.extensions]),
        )
        self.handle, self.queue = Handle(), Handle()
        self.instance_vk.check("vkCreateDevice", self.physical, create_info, None, ctypes.byref(self.handle))
        self.vk = commands(device=self.handle)
        self.vk.call("vkGetDeviceQueue", self.handle, self.queue_family, 0, ctypes.byref(self.queue))

    def create(self, kind: str, create_info: Structure) -> Handle:
        """Make an object, such as a "Buffer" with vkCreateBuffer."""
        made = Handle()
        self.vk.check(f"vkCreate{kind}", self.handle, create_info, None, ctypes.byref(made))
        return made

    def destroy(self, kind: str, handle: Handle) -> None:
        self.vk.call(f"vkDestroy{kind}", self.handle, handle, None)

    def _choose_queue(self) -> tuple[int, int]:
        families = self.instance_vk.listed(
            "vkGetPhysicalDeviceQueueFamilyProperties",
            structures.QueueFamilyProperties,
            self.physical,
            checked=False,
        )
        able = [index for index, family in enumerate(families) if family.queueFlags & _COMPUTE]
        if not able:
            raise CannotRunError(f"{self.info.name} can't run compute shaders")
        index = max(able, key=lambda index: families[index].queueFlags & _GRAPHICS)
        return index, families[index].timestampValidBits


def list_devices() -> list[DeviceInfo]:
    """The devices with Vulkan 1.1, the most capable kind first. Raises CannotRunError if there is none."""
    found = [info for index in range(len(_physical_devices())) if (info := _describe(index))]
    if not found:
        raise CannotRunError("no Vulkan driver offers a device with Vulkan 1.1", INSTALL_DRIVERS)
    return sorted(found, key=lambda info: list(_KINDS.values()).index(info.kind))


def choose_device(devices: Sequence[DeviceInfo], *, gpu: bool) -> DeviceInfo:
    """The best GPU, or the CPU's driver."""
    if chosen := next((info for info in devices if info.is_gpu == gpu), None):
        return chosen
    if gpu:
        raise CannotRunError("no GPU with a Vulkan driver was found", "Check that `vulkaninfo` lists it.")
    raise CannotRunError("lavapipe, Mesa's Vulkan driver for the CPU, was not found", INSTALL_DRIVERS)


def open_device(
    info: DeviceInfo, spirv_extensions: Set[str] = frozenset(), *, robust: bool = False
) -> LogicalDevice:
    """Opens it for modules with these extensions. With `robust`, an access outside a buffer is harmless."""
    if lacking := features.unsupported(spirv_extensions, info.version, info.extensions):
        raise CannotRunError(
            f"the shader uses {lacking[0]}, which {info.name} lacks with {info.driver_version}",
            "A newer driver or GPU may have it.",
        )
    return _open(info.name, info.uuid, features.deciding(spirv_extensions), robust)


@cache
def _open(name: str, uuid: bytes, spirv_extensions: frozenset[str], robust: bool) -> LogicalDevice:
    # Another worker may have listed it, and in another order.
    for info in list_devices():
        if (info.name, info.uuid) == (name, uuid):
            return LogicalDevice(info, spirv_extensions, robust)
    raise CannotRunError(f"the Vulkan device {name} is no longer there")


@cache
def _instance() -> tuple[Commands, Handle]:
    loader, handle = commands(), Handle()
    offered = loader.listed("vkEnumerateInstanceExtensionProperties", structures.ExtensionProperties, None)
    wanted = [item.extensionName for item in offered if item.extensionName.decode() == _PORTABILITY]
    major, minor = _NEWEST_VERSION
    create_info = structures.InstanceCreateInfo(
        flags=int(bool(wanted)),  # lists MoltenVK too
        pApplicationInfo=structures.ApplicationInfo(
            pApplicationName=b"regfuse", apiVersion=major << 22 | minor << 12
        ),
        enabledExtensionCount=len(wanted),
        ppEnabledExtensionNames=array(ctypes.c_char_p, wanted),
    )
    try:
        loader.check("vkCreateInstance", create_info, None, ctypes.byref(handle))
    except CannotRunError as error:
        raise CannotRunError(f"no Vulkan driver could be loaded ({error.cause})", INSTALL_DRIVERS) from None
    return commands(handle), handle


@cache
def _physical_devices() -> list[Handle]:
    vk, instance = _instance()
    try:
        return [Handle(value) for value in vk.listed("vkEnumeratePhysicalDevices", Handle, instance)]
    except CannotRunError:  # the loader's answer when every driver finds none
        return []


@cache
def _describe(index: int) -> DeviceInfo | None:
    vk, device = _instance()[0], _physical_devices()[index]
    core = structures.Properties()
    vk.call("vkGetPhysicalDeviceProperties", device, core)
    version = min(_NEWEST_VERSION, (core.apiVersion >> 22 & 0x7F, core.apiVersion >> 12 & 0x3FF))
    if version < (1, 1):
        return None
    offered = vk.listed("vkEnumerateDeviceExtensionProperties", structures.ExtensionProperties, device, None)
    extensions = frozenset(item.extensionName.decode() for item in offered)
    subgroup, identity = structures.SubgroupProperties(), structures.IdProperties()
    driver, simd = structures.DriverProperties(), structures.ShaderCoreProperties()
    asked = [structures.Properties2(), subgroup, identity]
    asked += [driver] * (version >= (1, 2) or "VK_KHR_driver_properties" in extensions)
    asked += [simd] * ("VK_AMD_shader_core_properties" in extensions)
    vk.call("vkGetPhysicalDeviceProperties2", device, chain(asked))
    limits = {name: getattr(core.limits, name) for name, *_ in structures.Limits._fields_}
    return DeviceInfo(
        index=index,
        name=core.deviceName.decode(errors="replace"),
        vendor=_VENDORS.get(core.vendorID, f"{core.vendorID:#x}"),
        kind=_KINDS.get(core.deviceType, "other"),
        driver=driver.driverName.decode(errors="replace"),
        driver_version=driver.driverInfo.decode(errors="replace"),
        version=version,
        uuid=bytes(identity.deviceUUID),
        compiler=bytes(core.pipelineCacheUUID),
        limits={
            name: value for name, value in limits.items() if type(value) is int and "skipped" not in name
        },
        max_workgroup_count=tuple(core.limits.maxComputeWorkGroupCount),
        max_workgroup_size=tuple(core.limits.maxComputeWorkGroupSize),
        timestamp_period=core.limits.timestampPeriod,
        subgroup_size=subgroup.subgroupSize,
        extensions=extensions,
        waves_per_simd=simd.wavefrontsPerSimd or None,
        registers_per_simd=simd.vgprsPerSimd or None,
    )
