"""Reads SPIR-V into `ssa` and writes it back.

Khronos's grammar is loaded when the first module is read, and its tools run only when asked.
"""

from regfuse.formats.spirv.program import SpirvProgram
from regfuse.formats.spirv.tools.assembly import disassemble, is_spirv, load
from regfuse.formats.spirv.tools.validator import validate
from regfuse.formats.spirv.transforms.specialization import fix_constants, with_defaults

__all__ = [
    "SpirvProgram",
    "disassemble",
    "fix_constants",
    "is_spirv",
    "load",
    "read",
    "validate",
    "with_defaults",
]


def read(data: bytes) -> SpirvProgram:
    """Of a binary. Raises InputError if it is malformed; one that reads may still fail `validate`."""
    return SpirvProgram(data)
