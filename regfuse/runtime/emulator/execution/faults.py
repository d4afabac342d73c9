"""Puts into words what went wrong in a run, in the kernel's terms: threads, buffers and offsets."""

import ctypes
import signal
from collections.abc import Sequence

from regfuse.runtime.emulator.execution.memory import GLOBAL_STEP, GuardedRegion
from regfuse.runtime.emulator.execution.runtime import Stop
from regfuse.runtime.emulator.host.abi import BARRIERS, FaultCode
from regfuse.runtime.pack_tags import Tag

_NULL_PAGES = 1 << 16


def describe_stray_write(regions: Sequence[GuardedRegion]) -> str | None:
    for region in regions:
        if address := region.first_stray_write():
            return f"it wrote out of bounds, at {region.locate(address)}"
    return None


def describe_stop(stop: Stop, regions: Sequence[GuardedRegion], stacks: range, tags: Sequence[Tag]) -> str:
    return f"thread {stop.thread} of block {stop.block} {_deed(stop, regions, stacks, tags)}"


def _deed(stop: Stop, regions: Sequence[GuardedRegion], stacks: range, tags: Sequence[Tag]) -> str:
    first, second = stop.details[:2]
    match stop.fault:
        case FaultCode.SIGNAL if first in (signal.SIGSEGV, signal.SIGBUS):
            return _bad_access(second, regions, stacks)
        case FaultCode.SIGNAL:
            return f"crashed ({signal.strsignal(first)})"
        case FaultCode.TRAP:
            return "trapped"
        case FaultCode.ASSERTION:
            return f"failed the assertion `{_text_at(first)}` at {_text_at(second)}:{stop.details[2]}"
        case FaultCode.UNREACHABLE:
            return "reached code that is marked unreachable"
        case FaultCode.DEADLOCK if first < BARRIERS:
            return f"is in a deadlock at barrier {first}, which other threads never reach"
        case FaultCode.DEADLOCK:
            return (
                f"is in a deadlock at a warp operation, which some lanes of mask {second:#010x} never reach"
            )
        case FaultCode.DIVERGENT_WAVE:
            return "ran a cross-lane operation in only a part of its wave, which the CPU can't follow"
        case FaultCode.NOT_A_MEMBER:
            return f"ran a warp operation with mask {first:#010x}, which leaves out its own lane"
        case FaultCode.NO_SUCH_BARRIER:
            return f"used barrier {first}, but a block has only {BARRIERS}"
        case FaultCode.BROKEN_PROMISE:
            return tags[first].broken_by(second)
        case FaultCode.MISALIGNED:
            return f"used a misaligned address for an access of {first} bytes"
        case FaultCode.WRONG_SPACE if first < _NULL_PAGES:
            return "used a null pointer"
        case FaultCode.WRONG_SPACE:
            return f"went out of bounds, at address {first:#x}, which is not in the access's state space"
        case FaultCode.OUTSIDE_LOCAL:
            offset = ctypes.c_int64(first).value
            return f"went out of bounds, at offset {offset} of a local variable, which has {second} bytes"
        case FaultCode.STACK_OVERFLOW:
            return "overflowed its stack"
        case FaultCode.NO_SUCH_TARGET:
            return "branched or called to an address that is not among the targets"


def _bad_access(address: int, regions: Sequence[GuardedRegion], stacks: range) -> str:
    if address < _NULL_PAGES:  # x86 reports the other two with no address
        return "used a null, misaligned or wild pointer"
    if address in stacks:
        return "overflowed its stack, or went out of bounds in local memory"
    nearest = min(regions, key=lambda region: region.distance_to(address))
    if address in range(nearest.address, nearest.address + nearest.size):
        return f"wrote to {nearest.name}"
    if nearest.distance_to(address) < min(GLOBAL_STEP, nearest.address) // 2:
        return f"went out of bounds, at {nearest.locate(address)}"
    return f"went out of bounds, at address {address:#x}"


def _text_at(address: int) -> str:
    return ctypes.string_at(address).decode(errors="replace") if address else "?"
