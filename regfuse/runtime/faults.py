"""How a worker that drives a device reports a fault: by ending, since the device is no longer fit for use."""

import os
from typing import NoReturn

from regfuse.support.workers import WorkerLostError

_FAULT_STATUS = 86


def end_with_fault(message: str) -> NoReturn:
    os.write(2, f"\0{message}\n".encode())  # set apart from whatever the kernel printed
    os._exit(_FAULT_STATUS)  # which also stops a kernel that is still running


def reported_fault(lost: WorkerLostError) -> str | None:
    """What the worker gave to `end_with_fault`, if that is how it ended."""
    return lost.printed.rpartition("\0")[2].partition("\n")[0] if lost.status == _FAULT_STATUS else None
