"""Reads and updates a kernel's launch bounds and register limit, in NVPTX's function attributes."""

import re
from math import prod

from regfuse.ssa.function import Function, LaunchBounds
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import SHARED_POINTER


def launch_bounds(attributes: str) -> LaunchBounds:
    def dimensions(key: str) -> list[int]:
        found = re.search(rf'"nvvm\.{key}"="([\d, ]+)"', attributes)
        return [int(size) for size in found[1].split(",")] if found else []

    required, largest = dimensions("reqntid"), dimensions("maxntid")
    x, y, z = [*required, 1, 1, 1][:3]
    return LaunchBounds((x, y, z) if required else None, prod(largest) if largest else None)


def register_limit(attributes: str) -> int | None:
    found = re.search(r'"nvvm\.maxnreg"="(\d+)"', attributes)
    return int(found[1]) if found else None


def updated_attributes(function: Function, read: str) -> str:
    """The attributes that the kernel was read with, changed only where they no longer hold."""
    attributes = read
    if function.launch.exact and function.launch != launch_bounds(read):
        # PTX takes a required size or a largest one, never both.
        attributes = re.sub(r'"nvvm\.(reqntid|maxntid)"="[^"]*"', "", attributes)
        attributes += f' "nvvm.reqntid"="{",".join(map(str, function.launch.exact))}"'
    if function.least_blocks:
        attributes = re.sub(r'(?<="nvvm\.minctasm"=")\d+', str(function.least_blocks), attributes)
    if function.register_limit != register_limit(read):
        # A least number of resident blocks implies a limit of its own.
        attributes = re.sub(r'"nvvm\.(maxnreg|minctasm)"="[^"]*"', "", attributes)
        attributes += f' "nvvm.maxnreg"="{function.register_limit}"'
    return allowing_additions(function, attributes)


def allowing_additions(function: Function, attributes: str) -> str:
    """The attributes without those that a new trap or shared array would make false."""
    if function.has(Opcode.TRAP):
        return re.sub(r"\b(?:memory\([^)]*\)|willreturn\b)", "", attributes)
    if any(value.type == SHARED_POINTER for op in function.operations() for value in op.operands):
        return re.sub(r"\bmemory\([^)]*\)", "", attributes)  # which may rule out global variables
    return attributes
