"""Finds the bytes that a store, fill or copy writes, where those are the same each time it runs."""

from regfuse.analysis.memory.addresses import address_of, bytes_for
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Constant, Operation, Symbol, Value

_LARGEST_BYTES = 1 << 14


def constant_bytes(write: Operation) -> bytes | None:
    """The bytes of a constant that is stored, of a constant fill, or of a copy from a constant table."""
    if write.opcode is Opcode.LOAD:
        return None
    source: Value = write.operands[1]
    if write.opcode is Opcode.STORE:
        if isinstance(source, Constant):
            return source.value.to_bytes(bytes_for(source.type.bits), "little")
        return source.contents if isinstance(source, Symbol) else None
    length = write.operands[2]
    if not isinstance(length, Constant) or length.value > _LARGEST_BYTES:
        return None
    if write.opcode is Opcode.FILL:
        return bytes([source.value & 0xFF]) * length.value if isinstance(source, Constant) else None
    origin = address_of(source)
    if origin.terms or not isinstance(origin.base, Symbol) or origin.base.table is None:
        return None
    start = origin.base.table_offset + origin.constant
    data = origin.base.table[start : start + length.value]
    return data if start >= 0 and len(data) == length.value else None
