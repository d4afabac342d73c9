"""The ways in which a run fails, and how a worker that drives a device reports a fault."""

import os
from typing import NoReturn

from regfuse.support.errors import CannotRunError
from regfuse.support.workers import WorkerLostError

_FAULT_STATUS = 86


class KernelFaultError(Exception):
    """The kernel started, then trapped, touched memory it doesn't own, broke a pack tag, or never ended.

    A kernel that can't start on a device at all raises `CannotRunError` instead.
    """

    # Only the message crosses from a worker that has ended, so these go by the devices' words.
    @property
    def is_hang(self) -> bool:
        return "still running" in str(self) or "ran for over" in str(self)

    @property
    def is_misalignment(self) -> bool:
        return "used a misaligned address" in str(self)

    @property
    def is_out_of_bounds(self) -> bool:
        """On the emulator."""
        return "out of bounds" in str(self)


class LaunchRefusedError(CannotRunError):
    """The GPU works, but can't start this build of the kernel in this shape."""


class ChecksRefusedError(CannotRunError):
    """The module starts, but not with its tags' checks, which can take a few more registers."""


def end_with_fault(message: str) -> NoReturn:
    """Reports a fault by ending this worker, since its device is no longer fit for use."""
    os.write(2, f"\0{message}\n".encode())  # set apart from whatever the kernel printed
    os._exit(_FAULT_STATUS)  # which also stops a kernel that is still running


def reported_fault(lost: WorkerLostError) -> str | None:
    """What the worker gave to `end_with_fault`, if that is how it ended."""
    return lost.printed.rpartition("\0")[2].partition("\n")[0] if lost.status == _FAULT_STATUS else None
