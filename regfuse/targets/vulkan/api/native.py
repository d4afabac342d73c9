"""Vulkan's C interface through ctypes. For workers only: a driver may crash its process.

The `vulkan` package was last released in February 2024, and needs cffi and the whole of the API loaded in
every worker. regfuse calls a few dozen functions, whose structures never change, so it declares those.
"""

import ctypes
import sys
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from regfuse.support.errors import CannotRunError

INSTALL_DRIVERS = (
    "Install libvulkan1 and mesa-vulkan-drivers (Debian, Ubuntu), vulkan-loader and mesa-vulkan-drivers "
    "(Fedora), or vulkan-icd-loader, vulkan-radeon and vulkan-swrast (Arch)."
)
_LIBRARIES = {"win32": "vulkan-1.dll", "darwin": "libvulkan.1.dylib"}
_FAILURES = {
    -1: "VK_ERROR_OUT_OF_HOST_MEMORY",
    -2: "VK_ERROR_OUT_OF_DEVICE_MEMORY",
    -3: "VK_ERROR_INITIALIZATION_FAILED",
    -4: "VK_ERROR_DEVICE_LOST",
    -5: "VK_ERROR_MEMORY_MAP_FAILED",
    -6: "VK_ERROR_LAYER_NOT_PRESENT",
    -7: "VK_ERROR_EXTENSION_NOT_PRESENT",
    -8: "VK_ERROR_FEATURE_NOT_PRESENT",
    -9: "VK_ERROR_INCOMPATIBLE_DRIVER",
    -13: "VK_ERROR_UNKNOWN",
    -1000012000: "VK_ERROR_INVALID_SHADER_NV",
}
_TYPES: dict[str, Any] = {
    "u8": ctypes.c_uint8,
    "u32": ctypes.c_uint32,
    "i32": ctypes.c_int32,
    "u64": ctypes.c_uint64,  # also a handle, or a VkDeviceSize
    "f32": ctypes.c_float,
    "size": ctypes.c_size_t,
    "char": ctypes.c_char,
    "text": ctypes.c_char_p,
    "ptr": ctypes.c_void_p,
}

# Any handle or VkDeviceSize, as an argument. A plain int goes as 32 bits.
Handle = ctypes.c_uint64
U64 = ctypes.c_uint64


class Structure(ctypes.Structure):
    """A Vulkan structure, from keywords. A `ptr` takes a ctypes object or a list, and keeps it alive."""

    structure_type: ClassVar[int | None] = None
    pointers: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, **values: Any) -> None:
        super().__init__()
        self.kept = list(values.values())
        if self.structure_type is not None:
            self.sType = self.structure_type
        for name, value in values.items():
            if not hasattr(type(self), name):
                raise TypeError(f"{type(self).__name__} has no field {name}")
            if name in self.pointers and isinstance(value, list):
                value = array(type(value[0]), value) if value else None
                self.kept.append(value)
            if name in self.pointers and value is not None:
                value = ctypes.addressof(value)
            setattr(self, name, value)


def structure(name: str, structure_type: int | None, members: str, **nested: Any) -> type[Structure]:
    """Declare one as in C: "u32 flags count[3]; ptr pData". With a type, sType and pNext come first."""
    fields = []
    for group in (("u32 sType; ptr pNext; " if structure_type is not None else "") + members).split(";"):
        kind, *declared = group.split()
        for member in declared:
            field, _, length = member.rstrip("]").partition("[")
            element = nested.get(kind) or _TYPES[kind]
            fields.append((field, element * int(length) if length else element))
    pointers = frozenset(field for field, element in fields if element is ctypes.c_void_p)
    return type(
        name, (Structure,), {"_fields_": fields, "structure_type": structure_type, "pointers": pointers}
    )


def array(element: Any, values: Sequence[Any]) -> "ctypes.Array[Any]":
    made: ctypes.Array[Any] = (element * len(values))(*values)
    return made


def chain(structures: Sequence[Structure]) -> Structure | None:
    """Link them through pNext, and return the first."""
    for one, following in zip(structures, [*structures[1:], None], strict=False):
        one.following = following
        one.pNext = None if following is None else ctypes.addressof(following)
    return structures[0] if structures else None


class Commands:
    """Vulkan's functions, by name. A structure is passed by reference."""

    def __init__(self, address_of: Callable[[bytes], int | None]) -> None:
        self._address_of = address_of
        self._functions: dict[str, Any] = {}

    def call(self, name: str, *arguments: Any) -> None:
        """Calls a function that returns nothing."""
        self._invoke(name, arguments)

    def check(self, name: str, *arguments: Any) -> int:
        """Calls one that returns a VkResult. Raises CannotRunError for a failure."""
        if (result := self._invoke(name, arguments)) < 0:
            raise CannotRunError(f"{name} failed with {_FAILURES.get(result, f'VkResult {result}')}")
        return result

    def listed(self, name: str, element: Any, *arguments: Any, checked: bool = True) -> list[Any]:
        """Calls one for a count, and again to fill an array."""
        invoke, count = self.check if checked else self.call, ctypes.c_uint32()
        invoke(name, *arguments, ctypes.byref(count), None)
        items = array(element, [element() for _ in range(count.value)])
        invoke(name, *arguments, ctypes.byref(count), items)
        return items[: count.value]

    def _invoke(self, name: str, arguments: Sequence[Any]) -> int:
        if name not in self._functions:
            if not (address := self._address_of(name.encode())):
                raise CannotRunError(
                    f"the Vulkan driver has no {name}", "Update it: regfuse needs Vulkan 1.1."
                )
            self._functions[name] = ctypes.CFUNCTYPE(ctypes.c_int32)(address)
        if any(isinstance(item, int) and not 0 <= item < 1 << 32 for item in arguments):
            raise TypeError(f"a 64-bit argument of {name} must be a Handle or a U64")
        passed = (ctypes.byref(item) if isinstance(item, Structure) else item for item in arguments)
        return int(self._functions[name](*passed))


def commands(instance: Handle | None = None, device: Handle | None = None) -> Commands:
    """The functions of a device, else of an instance, else the loader's own."""
    library = _LIBRARIES.get(sys.platform, "libvulkan.so.1")
    try:
        loader = ctypes.CDLL(library)
    except OSError:
        raise CannotRunError(f"the Vulkan loader ({library}) was not found", INSTALL_DRIVERS) from None
    find = loader.vkGetInstanceProcAddr if device is None else loader.vkGetDeviceProcAddr
    find.restype = ctypes.c_void_p
    return Commands(lambda name: find(instance if device is None else device, name))
