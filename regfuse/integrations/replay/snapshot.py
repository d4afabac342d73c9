"""A copy of one call of a kernel, with all the memory that it can reach, for another process to replay.

Arguments that share memory share it in the copy, at the same offsets and alignment.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from regfuse.integrations.replay.device import UsersGpu
from regfuse.integrations.replay.errors import CannotTimeError
from regfuse.runtime.element_types import ELEMENT_TYPES
from regfuse.runtime.invocation import POINTER_BYTES, Buffer, Invocation
from regfuse.runtime.launch.model import AnyLaunch, BufferLocation, TypedBuffer

MOST_BYTES = 2 << 30
NULL = bytes(POINTER_BYTES)
_ALIGNMENT = 256
_UNWRITTEN = b"\xa5"


class Pointee(NamedTuple):
    """The addresses behind a pointer argument."""

    view: range  # from the pointer to the last byte of its array
    storage: range  # all of the allocation that the array lies in
    is_write_only: bool = False


@dataclass(frozen=True)
class AliasingInvocation(Invocation):
    """Its buffers are regions of memory, into which any number of arguments may point."""

    regions: tuple[Buffer, ...] = ()
    pointers: Mapping[int, tuple[int, int]] = field(default_factory=dict)  # by position: region and offset

    @property
    def buffers(self) -> dict[int, Buffer]:
        return dict(enumerate(self.regions))

    def name_of(self, number: int) -> str:
        return f"argument {self.first_pointer_into(number)}"

    def first_pointer_into(self, number: int) -> int:
        return min(position for position, (region, _) in self.pointers.items() if region == number)

    def values(self, addresses: Mapping[int, int]) -> list[bytes]:
        values = [argument for argument in self.arguments if isinstance(argument, bytes)]
        for position, (region, offset) in self.pointers.items():
            values[position] = (addresses[region] + offset).to_bytes(POINTER_BYTES, "little")
        return values


@dataclass(frozen=True, kw_only=True)
class Snapshot(AnyLaunch[Invocation]):
    call: AliasingInvocation

    @property
    def buffers(self) -> dict[int, TypedBuffer]:
        regions = self.call.buffers.items()
        return {n: TypedBuffer(ELEMENT_TYPES["u8"], len(each.data), each.data) for n, each in regions}

    def place_of(self, number: int) -> BufferLocation:
        return BufferLocation(self.call.first_pointer_into(number))

    def _filled(self) -> Invocation:
        return self.call


def copied(
    gpu: UsersGpu, launch: Invocation, pointees: Mapping[int, Pointee], scratch: Mapping[int, int]
) -> AliasingInvocation:
    """`launch` with a copy of its memory. Whatever writes that must have finished.

    `pointees`, and the sizes of any zeroed `scratch` buffers, go by the position of their argument.
    """
    # A kernel may index beyond a view, so the whole storage is better, if it fits.
    regions = _merged(each.storage for each in pointees.values())
    if sum(map(len, regions)) > MOST_BYTES:
        regions = _merged(each.view for each in pointees.values())
    if (size := sum(map(len, regions))) > MOST_BYTES:
        raise CannotTimeError(
            f"its arguments hold {size >> 20} MiB, and {MOST_BYTES >> 20} at most are copied"
        )

    starts = [region.start - region.start % _ALIGNMENT for region in regions]
    copies = [gpu.download(region.start, len(region)) for region in regions]
    for region, start, copy in zip(regions, starts, copies, strict=True):
        copy[:0] = bytes(region.start - start)
    pointers = {}
    for position, (view, _, is_write_only) in pointees.items():
        number = next(
            n for n, region in enumerate(regions) if region.start <= view.start and view.stop <= region.stop
        )
        pointers[position] = number, (offset := view.start - starts[number])
        # An output often holds the right answer already, left by autotuning or by its memory's last owner.
        # A candidate that failed to write it would then pass.
        inputs = (each.view for each in pointees.values() if not each.is_write_only)
        if is_write_only and not any(view.start < other.stop and other.start < view.stop for other in inputs):
            copies[number][offset : offset + len(view)] = _UNWRITTEN * len(view)
    for position, size in scratch.items():
        pointers[position] = len(copies), 0
        copies.append(bytearray(size))
    buffers = tuple(Buffer(bytes(copy)) for copy in copies)
    return AliasingInvocation(**vars(launch), regions=buffers, pointers=pointers)


def _merged(extents: Iterable[range]) -> list[range]:
    """Merge overlapping ranges. Those that only touch may be two allocations, which no copy can span."""
    merged: list[range] = []
    for extent in sorted(extents, key=lambda extent: extent.start):
        if merged and extent.start < merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, extent.stop))
        else:
            merged.append(extent)
    return merged
