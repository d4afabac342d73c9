"""Ranges that are declared: by range attributes, launch bounds and the contents of constant tables.

A `__constant__` variable is no constant table, since the host can write it.
"""

from regfuse.analysis.memory.addresses import address_of, bytes_for
from regfuse.analysis.ranges.domain import Range
from regfuse.ssa.function import LaunchBounds
from regfuse.ssa.opcodes import Opcode, ThreadQuery
from regfuse.ssa.types import all_ones
from regfuse.ssa.values import Argument, Operation, Symbol

_LARGEST_BLOCK = 1024


def declared_range(value: Operation | Argument, launch: LaunchBounds) -> Range:
    bits = value.type.bits
    result = Range.full(bits)
    if value.bounds:
        low, high = value.bounds
        result = Range.within(bits, (low, low + (high - low) % (1 << bits)))
    if isinstance(value, Operation) and isinstance(query := value.detail, ThreadQuery):
        largest = launch.exact[query.axis] if launch.exact else launch.max_threads or _LARGEST_BLOCK
        sizes = (largest if launch.exact else 1, largest)
        result = result.restricted(sizes if query.wants_size else (0, largest - 1))
    elif isinstance(value, Operation) and value.opcode is Opcode.LOAD:
        result = result.meet(_table_entries(value))
    return result


def _table_entries(load: Operation) -> Range:
    """Every entry that the load could read, whatever its indices: reading outside a table is undefined."""
    bits, address = load.type.bits, address_of(load.operands[0])
    if not isinstance(address.base, Symbol) or (table := address.base.table) is None:
        return Range.full(bits)
    width, first, step = bytes_for(bits), address.base.table_offset + address.constant, address.step
    if not step:
        offsets = range(first, first + 1)
    elif isinstance(load.detail, int) and step % load.detail:
        offsets = range(0, len(table), load.detail)
    else:
        offsets = range(first % step, len(table), step)
    entries = {table[offset : offset + width] for offset in offsets if 0 <= offset <= len(table) - width}
    found = Range.covering(bits, [int.from_bytes(entry, "little") & all_ones(bits) for entry in entries])
    return Range.full(bits) if found.is_empty else found
