"""A kernel's work-group size and register budget, as AMDGPU's attributes and metadata state them.

The back end fits a kernel's registers to its largest work-group, so no budget can make a launch fail.
"""

import re
from collections.abc import Mapping
from math import prod

from regfuse.formats.llvm.amdgcn.traps import DISPATCH_PACKET
from regfuse.formats.llvm.launch import allowing_additions
from regfuse.formats.llvm.metadata import Metadata
from regfuse.ssa.function import Function, LaunchBounds
from regfuse.ssa.opcodes import ThreadQuery

REQUIRED_SIZE = re.compile(r" ?!reqd_work_group_size (!\d+)")
_FLAT_SIZE = re.compile(r'"amdgpu-flat-work-group-size"=" *\d+ *, *(\d+) *"')
_WAVES = re.compile(r'"amdgpu-waves-per-eu"=" *(\d+) *(?:, *(\d+) *)?"')


def launch_bounds(attributes: str, attachments: str, metadata: Metadata) -> LaunchBounds:
    required = REQUIRED_SIZE.search(attachments)
    if required and len(sizes := metadata.integers(required[1])) == 3 and min(sizes) > 0:
        return LaunchBounds(exact=(sizes[0], sizes[1], sizes[2]))
    flat = _FLAT_SIZE.search(attributes)
    return LaunchBounds(max_threads=int(flat[1]) or None if flat else None)


def register_limit(attributes: str) -> int | None:
    """The `amdgpu-num-vgpr` limit. A least number of waves is none: a tighter budget still honours it."""
    found = re.search(r'"amdgpu-num-vgpr"="([1-9]\d*)"', attributes)
    return int(found[1]) if found else None


def updated_attributes(
    function: Function, read: str, was: LaunchBounds, waves_by_registers: Mapping[int, int]
) -> str:
    """The attributes that the kernel was read with, changed only where they no longer hold."""
    attributes = allowing_additions(function, read)
    if (shape := function.launch.exact) and function.launch != was:
        size = f'"amdgpu-flat-work-group-size"="{prod(shape)},{prod(shape)}"'
        attributes = f"{_FLAT_SIZE.sub('', attributes)} {size}"
    if function.register_limit and function.register_limit != register_limit(read):
        attributes = _with_budget(attributes, function.register_limit, waves_by_registers)
    for operation in function.operations():
        # With this promise left in, the hardware would not be asked for what a pass now reads.
        if isinstance(query := operation.detail, ThreadQuery) and not operation.payload:
            attributes = attributes.replace(f'"amdgpu-no-workitem-id-{"xyz"[query.axis]}"', "")
        elif operation.detail == DISPATCH_PACKET:
            attributes = attributes.replace('"amdgpu-no-dispatch-ptr"', "")
    return attributes


def _with_budget(attributes: str, registers: int, waves_by_registers: Mapping[int, int]) -> str:
    within = [waves for count, waves in waves_by_registers.items() if count <= registers]
    if not within:
        return f'{attributes} "amdgpu-num-vgpr"="{registers}"'
    stated = _WAVES.search(attributes)
    least, most = (int(stated[1]), int(stated[2] or 0)) if stated else (1, 0)
    least = max(least, min(within))
    waves = f"{min(least, most)},{most}" if most else least
    return f'{_WAVES.sub("", attributes)} "amdgpu-waves-per-eu"="{waves}"'
