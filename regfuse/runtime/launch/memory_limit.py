"""Refuses a launch that this machine can't hold: running out would end the process, with no message."""

import contextlib
import os
from pathlib import Path

from regfuse.support import limits
from regfuse.support.errors import CannotRunError, InputError

_COPIES = 8  # inputs and outcomes, here and in a worker


def check_memory(size: int, subject: str = "buffers") -> None:
    available = min(_memory_sizes())
    if _COPIES * size > available:
        reason = (
            f"need about {limits.in_units(_COPIES * size)} of memory to be run and compared, "
            f"and this machine has {limits.in_units(available)}"
        )
    elif size > limits.LAUNCH_BYTES:
        reason = f"are over regfuse's limit of {limits.in_units(limits.LAUNCH_BYTES)}"
    else:
        return
    raise CannotRunError(f"{limits.in_units(size)} of {subject} {reason}", f"Use smaller {subject}.")


def check_parameter(size: int) -> None:
    if size > limits.PARAMETER_BYTES:
        cause = f"a parameter of {limits.in_units(size)} is more than any GPU takes"
        raise InputError(cause, "Pass a pointer to it.")


def _memory_sizes() -> list[int]:
    """The machine's, and that of each container or cluster job around this process."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with contextlib.suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip())
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # it says "max" where there is no limit
                sizes.append(int(Path("/sys/fs/cgroup", folder, "memory.max").read_text()))
    return sizes
