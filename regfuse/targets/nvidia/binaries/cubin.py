"""Reads the sections of a cubin, which is a little-endian 64-bit ELF file with a code section a kernel.

A kernel's section also holds its copies of the device functions that it calls. In relocatable and debug code
those have sections of their own.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from mmap import mmap

_INSTRUCTION_BYTES = 16  # from sm_70 on
_OPCODE_MASK = 0xFFF
_NOP = 0x918
_SIZED_ATTRIBUTE, REGISTER_COUNT = 4, 0x2F  # EIFMT_SVAL and EIATTR_REGCOUNT
_DIRECT_CALLS, _ADDRESS_TAKEN, _INDIRECT_CALLS = -1, -2, -3  # the markers that part the call graph

_FILE_HEADER = struct.Struct("<40xQ10xHHH")  # section table: offset, entry size, entries, index of the names
_SEGMENT_TABLE = struct.Struct("<32xQ14xHH")  # offset, entry size, entries
_SECTION_HEADER = struct.Struct("<I20xQQ")  # name, offset, size
_SYMBOL = struct.Struct("<I20x")  # name
_ATTRIBUTE = struct.Struct("<BBH")  # format, kind, and a value or the size of one


def is_whole(cubin: bytes | mmap) -> bool:
    """Whether it reaches the end of both of its tables, which come last."""
    if len(cubin) < _FILE_HEADER.size:
        return False
    tables = _FILE_HEADER.unpack_from(cubin)[:3], _SEGMENT_TABLE.unpack_from(cubin)
    return all(offset + size * entries <= len(cubin) for offset, size, entries in tables)


def toolkit_release(cubin: bytes) -> tuple[int, int] | None:
    """The CUDA that made it, such as (13, 0). CUDA 12 says so only for its newest architectures."""
    found = re.search(rb"release (\d+)\.(\d+)", _sections(cubin).get(".note.nv.tkinfo", b""))
    return (int(found[1]), int(found[2])) if found else None


def machine_code(cubin: bytes) -> dict[str, bytes]:
    """Each code section, by symbol."""
    return _by_symbol(cubin, ".text.")


def constant_banks(cubin: bytes) -> dict[str, bytes]:
    """Each constant bank, by symbol. Before sm_90, a kernel's wide constants are there."""
    return _by_symbol(cubin, ".nv.constant2.")


def instruction_counts(cubin: bytes) -> dict[str, int]:
    """The number of instructions, by symbol, without the padding at the end."""
    return {name: _count_unpadded(code) for name, code in machine_code(cubin).items()}


def register_counts(cubin: bytes) -> dict[str, int]:
    """The number of registers, by symbol. The report of ptxas has them only for kernels."""
    sections = _sections(cubin)
    symbols, found = _symbols(sections), attributes(sections.get(".nv.info", b""))
    counts = (struct.unpack("<II", value) for kind, value in found if kind == REGISTER_COUNT)
    return {symbols[symbol]: count for symbol, count in counts}


def attributes(section: bytes | memoryview) -> Iterator[tuple[int, bytes]]:
    """The kind and the value of each record in a `.nv.info` section."""
    position = 0
    while position < len(section):
        format, kind, size = _ATTRIBUTE.unpack_from(section, position)
        position += _ATTRIBUTE.size
        start, position = (
            (position, position + size) if format == _SIZED_ATTRIBUTE else (position - 2, position)
        )
        yield kind, bytes(section[start:position])


def callees(cubin: bytes) -> dict[str, set[str]]:
    sections = _sections(cubin)
    return call_graph(sections.get(".nv.callgraph", b""), _symbols(sections))


def call_graph(table: bytes | memoryview, symbols: Sequence[str]) -> dict[str, set[str]]:
    """The symbols that each one calls. Through a pointer, that is any of the same prototype."""
    parts, part, found = defaultdict[int, list[tuple[int, int]]](list), 0, dict[str, set[str]]()
    for symbol, value in struct.iter_unpack("<ii", table):
        if symbol:
            parts[part].append((symbol, value))
        else:
            part = value
    indirect = (
        (f, g) for f, called in parts[_INDIRECT_CALLS] for g, own in parts[_ADDRESS_TAKEN] if own == called
    )
    for caller, callee in (*parts[_DIRECT_CALLS], *indirect):
        found.setdefault(symbols[caller], set()).add(symbols[callee])
    return found


def _by_symbol(cubin: bytes, prefix: str) -> dict[str, bytes]:
    sections = _sections(cubin).items()
    return {name.removeprefix(prefix): bytes(data) for name, data in sections if name.startswith(prefix)}


def _count_unpadded(code: bytes) -> int:
    count = len(code) // _INSTRUCTION_BYTES
    while (
        count and struct.unpack_from("<H", code, (count - 1) * _INSTRUCTION_BYTES)[0] & _OPCODE_MASK == _NOP
    ):
        count -= 1
    return count


def _symbols(sections: dict[str, memoryview]) -> list[str]:
    names = bytes(sections[".strtab"])
    return [_string_at(names, name) for (name,) in _SYMBOL.iter_unpack(sections[".symtab"])]


def _sections(cubin: bytes) -> dict[str, memoryview]:
    table, entry_size, entries, names_index = _FILE_HEADER.unpack_from(cubin)
    headers = [_SECTION_HEADER.unpack_from(cubin, table + index * entry_size) for index in range(entries)]
    _, names, _ = headers[names_index]
    view = memoryview(cubin)
    return {_string_at(cubin, names + name): view[offset : offset + size] for name, offset, size in headers}


def _string_at(data: bytes, start: int) -> str:
    return data[start : data.index(0, start)].decode()
