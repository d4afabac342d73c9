"""Stack frames from a cubin's `.debug_frame`, which every build has, as cuobjdump prints it.

ptxas counts the registers that a device function saves for its caller as spills, but marks them only here.
The frame of a recursive function is nowhere else either.
"""

import re
from collections import defaultdict
from dataclasses import dataclass

from regfuse.targets.nvidia.binaries.containers import opened

_ENTRY = re.compile(r"^  function: +(\S+)\n((?:  .*\n)*)", re.MULTILINE)


@dataclass
class Frames:
    """The stack frames of all the functions in one code section, added up."""

    stack_bytes: int = 0
    saved_bytes: int = 0


def read_frames(cubin: bytes) -> dict[str, Frames]:
    """The frames of each section, by its function. Its own copies of others are called `$it$other`."""
    with opened(cubin) as container:
        listing = container.dump("-elf")
    found = defaultdict[str, Frames](Frames)
    for name, steps in _ENTRY.findall(listing):
        frames = found[name.split("$")[1] if name.startswith("$") else name]
        sizes = re.findall(r"DW_CFA_def_cfa register R1, offset (\d+)", steps)
        frames.stack_bytes += max(map(int, sizes), default=0)
        frames.saved_bytes += 4 * steps.count("DW_CFA_offset_extended")
    return dict(found)
