"""Device memory: each buffer or variable is a mapping of its own, between guard pages.

Whatever is left of its pages holds a canary. Addresses are the same from run to run where the
system allows, so a kernel that writes out a pointer still equals itself.
"""

import ctypes
import mmap
import random
from functools import cache

from regfuse.support.alignment import round_up
from regfuse.support.errors import CannotRunError

JUNK_BYTE = 0xCD  # what unwritten memory holds: odd, and large both as an integer and as a float

# PTX keeps shared and constant addresses in 32 bits, so these two spaces must lie below 2 GiB.
SHARED_WINDOW = range(0x7000_0000, 0x7800_0000)
CONSTANT_WINDOW = range(0x7800_0000, 0x8000_0000)
WINDOW_STEP = 1 << 20  # more than any GPU's shared memory
MOST_LOCAL_BYTES = 1 << 19  # that a GPU gives a thread

# For whole-module PTX. Nothing is mapped at these: addresses.ll finds the memory that they stand for.
LOCAL_WINDOW = range(0x1000_0000, SHARED_WINDOW.start)
GENERIC_WINDOW = 0x4000_0000_0000  # where `cvta` puts the 32-bit addresses
FUNCTIONS_BASE = 0x4100_0000_0000

# Far from all else in the process, and so far apart that no 32-bit index leads from one to the next.
VARIABLES_BASE = 0x1000_0000_0000
TABLES_BASE = 0x2000_0000_0000
BUFFERS_BASE = 0x3000_0000_0000
GLOBAL_STEP = 1 << 36
GLOBAL_ALIGNMENT = 256  # what CUDA's allocator promises

GUARD_BYTES = 1 << 18
_MAP_NORESERVE = 0x4000
_MAP_FAILED = ctypes.c_void_p(-1).value


def junk(bits: int) -> int:
    """The value of an unwritten register of this width."""
    return int.from_bytes(bytes([JUNK_BYTE]) * (bits // 8 + 1)) % (1 << bits)


@cache
def libc() -> ctypes.CDLL:
    library = ctypes.CDLL(None)
    pointer, size, integer = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    library.mmap.restype = pointer
    library.mmap.argtypes = [pointer, size, integer, integer, integer, ctypes.c_long]
    library.mprotect.argtypes = [pointer, size, integer]
    library.munmap.argtypes = [pointer, size]
    return library


def reserve(size: int, near: int = 0) -> int:
    """Address space that faults on any access."""
    address: int = libc().mmap(near, size, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE, -1, 0)
    if address == _MAP_FAILED:
        raise CannotRunError(f"could not reserve {size:,} bytes to run the kernel on the CPU")
    return address


def allow(address: int, size: int, protection: int = mmap.PROT_READ | mmap.PROT_WRITE) -> None:
    """Makes reserved addresses accessible."""
    if size and libc().mprotect(address, size, protection):
        raise CannotRunError(f"could not allocate {size:,} bytes to run the kernel on the CPU")


class GuardedRegion:
    """`size` zeroed bytes at `address`, ending as close to a guard page as their alignment allows."""

    def __init__(self, name: str, size: int, alignment: int, near: int) -> None:
        self.name = name
        self.size = size
        padded = round_up(size, alignment)
        self._page_bytes = round_up(padded, mmap.PAGESIZE)
        self.mapping = reserve(self._page_bytes + 2 * GUARD_BYTES, near)
        self._pages = self.mapping + GUARD_BYTES
        self.address = self._pages + self._page_bytes - padded
        allow(self._pages, self._page_bytes)
        # Each region's canary differs, or a copy that overran both its buffers would go unseen.
        noise = random.Random(name)
        self._canaries = {
            self._pages: noise.randbytes(self.address - self._pages),
            self.address + size: noise.randbytes(padded - size),
        }
        for start, canary in self._canaries.items():
            ctypes.memmove(start, canary, len(canary))

    def read(self) -> bytes:
        return bytes((ctypes.c_char * self.size).from_address(self.address))

    def write(self, source: bytes | int) -> None:
        """Copy in the contents, given as such or by their address."""
        ctypes.memmove(self.address, source, self.size)

    def fill(self, byte: int) -> None:
        ctypes.memset(self.address, byte, self.size)

    def make_read_only(self) -> None:
        allow(self._pages, self._page_bytes, mmap.PROT_READ)

    def first_stray_write(self) -> int | None:
        for start, canary in self._canaries.items():
            found = ctypes.string_at(start, len(canary))
            if found != canary:
                return start + next(i for i, byte in enumerate(canary) if found[i] != byte)
        return None

    def distance_to(self, address: int) -> int:
        return max(self.address - address, address - (self.address + self.size), 0)

    def locate(self, address: int) -> str:
        return f"offset {address - self.address} of {self.name}, which has {self.size} bytes"

    def close(self) -> None:
        libc().munmap(self.mapping, self._page_bytes + 2 * GUARD_BYTES)


def window_address(window: range, slot: int) -> int:
    return window.start + slot * WINDOW_STEP + GUARD_BYTES


def window_region(name: str, size: int, window: range, slot: int) -> GuardedRegion:
    """A region with a 32-bit address, which doesn't depend on its size."""
    if size > WINDOW_STEP - 2 * GUARD_BYTES:
        raise CannotRunError(f"{name} has {size:,} bytes, which is more than any GPU offers")
    address = window_address(window, slot)
    region = GuardedRegion(name, size, mmap.PAGESIZE, address - GUARD_BYTES)
    if region.address != address or address not in window:
        region.close()
        raise CannotRunError(f"no 32-bit address is free for {name} on the CPU")
    return region
