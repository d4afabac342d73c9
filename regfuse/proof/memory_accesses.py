"""The checker's own reading of addresses, constant tables and the accesses to a local array."""

from collections.abc import Iterator
from functools import reduce
from math import gcd
from operator import and_, or_
from typing import NamedTuple

from regfuse.proof.claims import CellsClaim, ClaimedRange
from regfuse.proof.original import CellArray, OriginalFunction
from regfuse.ssa.opcodes import Opcode, Scaling
from regfuse.ssa.types import all_ones, as_signed
from regfuse.ssa.values import Block, Constant, Operation, Symbol, Value


class IndexOperand(NamedTuple):
    user: Operation
    position: int
    stride: int


class SymbolicAddress(NamedTuple):
    """A base pointer, plus a constant offset and scaled indices, in bytes."""

    base: Value
    offset: int
    indices: list[IndexOperand]


class HiddenAccessError(Exception):
    """The storage is used in a way that isn't a read or a write of whole cells."""


def symbolic_address(original: OriginalFunction, pointer: Value) -> SymbolicAddress:
    offset, indices = 0, list[IndexOperand]()
    while isinstance(pointer, Operation) and isinstance(scaling := original[pointer].detail, Scaling):
        offset += scaling.constant
        indices += (IndexOperand(pointer, n, stride) for n, stride in enumerate(scaling.strides, 1) if stride)
        pointer = original[pointer].operands[0]
    return SymbolicAddress(pointer, offset, indices)


def table_values(original: OriginalFunction, load: Operation) -> ClaimedRange | None:
    """A summary of all that a load from memory that never changes can give, short of undefined behaviour."""
    base, offset, indices = symbolic_address(original, original[load].operands[0])
    if not isinstance(base, Symbol) or base.table is None:
        return None
    bits, size = load.type.bits, _bytes(load.type.bits)
    first, spacing = base.table_offset + offset, gcd(*(index.stride for index in indices))
    starts = range(first % spacing, len(base.table), spacing) if spacing else range(first, first + 1)
    alignment = load.detail if isinstance(load.detail, int) and spacing else 1
    entries = {
        int.from_bytes(base.table[start : start + size], "little") & all_ones(bits)
        for start in starts
        if 0 <= start <= len(base.table) - size and not (spacing % alignment and start % alignment)
    }
    if not entries:
        return None
    signed = [as_signed(entry, bits) for entry in entries]
    known = all_ones(bits) & ~reduce(or_, entries), reduce(and_, entries)
    return ClaimedRange(bits, min(entries), max(entries), min(signed), max(signed), *known)


def array_in(original: OriginalFunction, storage: Operation, cells: CellsClaim) -> CellArray:
    """The storage as an array of these cells. Raises HiddenAccessError if it is used in any other way."""
    size, pitch, bits = storage.detail, cells.pitch, cells.values.bits
    if not isinstance(size, int) or pitch < _bytes(bits) or size % pitch:
        raise HiddenAccessError("its cells overlap, or don't fill it")
    array, sets = CellArray(storage, pitch, size // pitch, bits, [], [], {}, []), {}
    starts, ends = list[Operation](), list[Operation]()
    for access in _uses(original, storage):
        old = original[access]
        _, offset, indices = symbolic_address(original, old.operands[0])
        if old.opcode is Opcode.LIFETIME:
            (ends if old.detail == 0 else starts).append(access)
        elif not indices and (data := _constant_bytes(original, old)) is not None:
            sets[access] = set(array.presets.setdefault(access, _cells_in(array, offset, data)))
        else:
            _check_is_one_cell(original, array, old)
            (array.loads if old.opcode is Opcode.LOAD else array.stores).append(access)
            if old.opcode is Opcode.STORE and not indices:
                sets[access] = {offset // pitch}

    precedes = original.flow.precedes
    early = [
        write
        for write in sets
        if all(precedes(start, write) for start in starts) and all(precedes(write, n) for n in array.loads)
    ]
    is_covered = set(range(array.count)) <= {cell for write in early for cell in sets[write]}
    if is_covered and set(array.loads).isdisjoint(_following(original, ends, until=set(starts))):
        array.resets.extend(early)
    return array


def _following(
    original: OriginalFunction, firsts: list[Operation], until: set[Operation]
) -> Iterator[Operation]:
    """All that can run after one of the `firsts`, before any of the others does."""
    pending, entered = [original.position[first] for first in firsts], set[Block]()
    for block, index in pending:
        for operation in original.blocks[block][index:]:
            if operation in until:
                break
            yield operation
        else:
            fresh = set(original[original.blocks[block][-1]].targets) - entered
            entered |= fresh
            pending += ((after, 0) for after in fresh)


def _uses(original: OriginalFunction, storage: Operation) -> Iterator[Operation]:
    for pointer in (pointers := [storage]):
        for user in original.users.get(pointer, ()):
            accesses = (Opcode.LOAD, Opcode.STORE, Opcode.FILL, Opcode.COPY, Opcode.LIFETIME)
            if pointer in original[user].operands[1:] or user.opcode not in (Opcode.OFFSET, *accesses):
                raise HiddenAccessError(f"its address escapes into {user.location or user.opcode}")
            if user.opcode is Opcode.OFFSET:
                pointers.append(user)
            else:
                yield user


def _check_is_one_cell(original: OriginalFunction, array: CellArray, access: Operation) -> None:
    moved = {Opcode.LOAD: access, Opcode.STORE: access.operands[-1]}.get(access.opcode)
    if not moved or not moved.type.is_integer or moved.type.bits != array.bits:
        raise HiddenAccessError(f"a {access.opcode} is not of one cell")
    _, offset, indices = symbolic_address(original, access.operands[0])
    spacing = gcd(offset, *(index.stride for index in indices))
    if spacing % array.pitch and not (
        indices and isinstance(access.detail, int) and not access.detail % array.pitch
    ):
        raise HiddenAccessError(f"a {access.opcode} may fall between two cells")


def _constant_bytes(original: OriginalFunction, write: Operation) -> bytes | None:
    if write.opcode is Opcode.LOAD:
        return None
    source, length = write.operands[1], write.operands[-1]
    if write.opcode is Opcode.STORE:
        if isinstance(source, Constant):
            return source.value.to_bytes(_bytes(source.type.bits), "little")
        return source.contents if isinstance(source, Symbol) else None
    if not isinstance(length, Constant):
        return None
    if write.opcode is Opcode.FILL:
        return source.value.to_bytes(1) * length.value if isinstance(source, Constant) else None
    base, offset, indices = symbolic_address(original, source)
    if indices or not isinstance(base, Symbol) or base.table is None:
        return None
    start = base.table_offset + offset
    return base.table[start : start + length.value] if 0 <= start <= len(base.table) - length.value else None


def _cells_in(array: CellArray, offset: int, data: bytes) -> dict[int, int]:
    size, found = _bytes(array.bits), {}
    for cell in range(
        max(0, offset // array.pitch), min(array.count, (offset + len(data)) // array.pitch + 1)
    ):
        start = cell * array.pitch - offset
        if 0 <= start <= len(data) - size:
            found[cell] = int.from_bytes(data[start : start + size], "little") & all_ones(array.bits)
        elif -size < start < len(data):
            raise HiddenAccessError("a write covers part of a cell")
    return found


def _bytes(bits: int) -> int:
    return (bits + 7) // 8
