"""Instruction counts from a cubin, which is a little-endian 64-bit ELF file with a code section a kernel.

A kernel's section also holds its copies of the device functions that it calls.
"""

import struct
from collections.abc import Iterator

_INSTRUCTION_BYTES = 16  # from sm_70 on
_OPCODE_MASK = 0xFFF
_NOP = 0x918
_CODE_PREFIX = ".text."

_FILE_HEADER = struct.Struct("<40xQ10xHHH")  # section table: offset, entry size, entries, index of the names
_SEGMENT_TABLE = struct.Struct("<32xQ14xHH")  # offset, entry size, entries
_SECTION_HEADER = struct.Struct("<I20xQQ")  # name, offset, size


def is_whole(cubin: bytes) -> bool:
    """Whether it reaches the end of both of its tables, which come last."""
    if len(cubin) < _FILE_HEADER.size:
        return False
    tables = _FILE_HEADER.unpack_from(cubin)[:3], _SEGMENT_TABLE.unpack_from(cubin)
    return all(offset + size * entries <= len(cubin) for offset, size, entries in tables)


def instruction_counts(cubin: bytes) -> dict[str, int]:
    """By symbol, without the padding at the end."""
    return {
        name.removeprefix(_CODE_PREFIX): _count_unpadded(cubin[start:end])
        for name, start, end in _sections(cubin)
        if name.startswith(_CODE_PREFIX)
    }


def _count_unpadded(code: bytes) -> int:
    count = len(code) // _INSTRUCTION_BYTES
    while (
        count and struct.unpack_from("<H", code, (count - 1) * _INSTRUCTION_BYTES)[0] & _OPCODE_MASK == _NOP
    ):
        count -= 1
    return count


def _sections(cubin: bytes) -> Iterator[tuple[str, int, int]]:
    table, entry_size, entries, names_index = _FILE_HEADER.unpack_from(cubin)
    headers = [_SECTION_HEADER.unpack_from(cubin, table + index * entry_size) for index in range(entries)]
    _, names, _ = headers[names_index]
    for name, offset, size in headers:
        yield cubin[names + name : cubin.index(0, names + name)].decode(), offset, offset + size
