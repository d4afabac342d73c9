"""Recuts a region of local storage into plain arrays, one for each width of field.

All run-time strides share a period, so the edges of every access fall at fixed places within it, and
the pieces between edges are only ever used whole. No format can print the result: it must be promoted.
"""

from collections import defaultdict
from itertools import accumulate, pairwise
from math import gcd
from typing import NamedTuple

from regfuse.analysis.memory.addresses import address_of, bytes_for
from regfuse.analysis.memory.copy_groups import (
    MERGES,
    Region,
    accessed_bytes,
    accessed_type,
    pointers_used,
    size_of,
)
from regfuse.analysis.memory.integer_arrays import constant_bytes
from regfuse.passes.arrays.pointer_merges import feed_twin, place_twin
from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Opcode, Scaling
from regfuse.ssa.types import Type, integer
from regfuse.ssa.values import Constant, Operation, Undefined, Value

_BYTE, _INDEX = integer(8), integer(32)
_WIDEST_PIECE = 8

# Little-endian data, as integers by the offset of their first byte.
Chunks = dict[int, Value]


class _Offset(NamedTuple):
    """In bytes from the start of the region, whose storages lie end to end."""

    constant: int
    terms: list[tuple[Value, int]]  # each index with its stride


class _Column(NamedTuple):
    """Where one piece of every period goes."""

    storage: Operation
    width: int
    offset: int
    stride: int


def recut(flow: ControlFlow, region: Region) -> list[Operation]:
    """Returns the storages that replace the region's."""
    return _Recutter(flow, region).run()


class _Recutter:
    def __init__(self, flow: ControlFlow, region: Region) -> None:
        self._flow, self._region = flow, region
        sizes = [size_of(storage) for storage in region.storages]
        self._starts: dict[Value, int] = dict(zip(region.storages, accumulate([0, *sizes]), strict=False))
        # Each phi or select of pointers gets a twin that chooses among offsets, counted in units.
        self._twins: dict[Value, Operation] = {
            merge: Operation(merge.opcode, _INDEX, [], merge.targets.copy(), location=merge.location)
            for merge in region.plumbing
            if merge.opcode in MERGES
        }
        merged = [address_of(arm) for op in region.plumbing if op in self._twins for arm in pointers_used(op)]
        self._unit = gcd(*sizes, *(n for address in merged for n in (address.constant, address.step)))
        offsets = [self._offset(pointer) for access in region.accesses for pointer in pointers_used(access)]
        self._period = gcd(*sizes, *(stride for offset in offsets for _, stride in offset.terms))
        self._columns = self._lay_out(sum(sizes) // self._period)
        self._loaded: dict[Value, Chunks] = {}
        self._replacements: dict[Value, Value] = {}
        self._narrowed: dict[Value, Value] = {}  # indices, within the block in hand

    def run(self) -> list[Operation]:
        function, region, accesses = self._flow.function, self._region, set(self._region.accesses)
        for block in self._flow.order:
            original, block.operations = block.operations, []
            self._narrowed.clear()
            for operation in original:
                builder = Builder(block.operations, operation.location)
                if operation in accesses:
                    self._cut(builder, operation)
                elif twin := self._twins.get(operation):
                    place_twin(builder, operation, twin, self._in_units)
                block.operations.append(operation)
        for phi in (op for op in region.plumbing if op.opcode is Opcode.PHI):
            feed_twin(phi, self._twins[phi], self._in_units)
        storages = list(dict.fromkeys(column.storage for column in self._columns.values()))
        self._flow.entry.operations[:0] = storages
        function.replace_uses(self._replacements)
        function.erase([*region.storages, *region.plumbing, *region.accesses])
        return storages

    def _offset(self, pointer: Value) -> _Offset:
        address = address_of(pointer)
        terms = [(term.value, term.stride) for term in address.terms]
        if twin := self._twins.get(address.base):
            return _Offset(address.constant, [(twin, self._unit), *terms])
        return _Offset(address.constant + self._starts[address.base], terms)

    def _in_units(self, builder: Builder, pointer: Value) -> Value:
        if isinstance(pointer, Undefined):
            return Undefined(_INDEX, poison=True)  # neither kind of pointer may be used
        offset = self._offset(pointer)
        total: Value = Constant(_INDEX, offset.constant // self._unit)
        for index, stride in offset.terms:
            scaled = builder.mul(builder.resize(index, _INDEX, signed=True), stride // self._unit)
            total = builder.add(scaled, total)
        return total

    def _lay_out(self, periods: int) -> dict[int, _Column]:
        """The pieces that something reads, by their place in the period."""
        period, edges, read = self._period, {0, self._period}, set[int]()
        for access in self._region.accesses:
            size = _size(access)
            lanes = accessed_type(access).lanes if access.opcode in (Opcode.LOAD, Opcode.STORE) else 0
            for position, pointer in enumerate(pointers_used(access)):
                start = self._offset(pointer).constant
                edges.update((start + n * size // (lanes or 1)) % period for n in range((lanes or 1) + 1))
                if position or access.opcode is Opcode.LOAD:
                    read.update((start + n) % period for n in range(size))
        places: defaultdict[int, list[int]] = defaultdict(list)
        for start, end in pairwise(sorted(edges)):
            while start < end and start in read:
                width = min(_WIDEST_PIECE, 1 << (end - start).bit_length() - 1)
                places[width].append(start)
                start += width

        function, columns = self._flow.function, dict[int, _Column]()
        name = " and ".join(map(function.name_of, self._region.storages))
        for width, starts in places.items():
            stride = width * len(starts)
            storage = Operation(Opcode.LOCAL, self._region.storages[0].type, detail=stride * periods)
            function.source_names[storage] = f"{name} ({width}-byte fields)" if len(places) > 1 else name
            columns |= {start: _Column(storage, width, n * width, stride) for n, start in enumerate(starts)}
        return columns

    def _cut(self, builder: Builder, access: Operation) -> None:
        if access.opcode is Opcode.LOAD:
            chunks = self._read(builder, access.operands[0], _size(access))
            self._replacements[access] = _value_from(builder, chunks, access.type)
            if access.type.bits % 8 == 0:
                self._loaded[access] = chunks
            return
        chunks = self._data_written(builder, access)
        for start, type, pointer in self._pieces(builder, access.operands[0], _size(access)):
            builder.store(pointer, _assembled(builder, chunks, start, type))

    def _data_written(self, builder: Builder, write: Operation) -> Chunks:
        source, size = write.operands[1], _size(write)
        if (data := constant_bytes(write)) is not None:
            return {start: Constant(_BYTE, byte) for start, byte in enumerate(data)}
        if write.opcode is Opcode.FILL:
            return dict.fromkeys(range(size), source)
        if write.opcode is Opcode.COPY:
            return self._read(builder, source, size)
        if source in self._loaded:  # piece by piece, each keeps its range
            return self._loaded[source]
        if lanes := source.type.lanes:
            lane = integer(source.type.bits // lanes)
            return {
                n * size // lanes: builder.emit(Opcode.LANE, lane, source, detail=n) for n in range(lanes)
            }
        return {0: source}

    def _read(self, builder: Builder, pointer: Value, size: int) -> Chunks:
        return {start: builder.load(at, type) for start, type, at in self._pieces(builder, pointer, size)}

    def _pieces(self, builder: Builder, pointer: Value, size: int) -> list[tuple[int, Type, Value]]:
        """For each piece in these bytes: how far into them it starts, its type, and its new address."""
        offset, pieces = self._offset(pointer), []
        indices = [index for index, _ in offset.terms]
        if indices and address_of(pointer).base in self._twins:
            # The twin may have wrapped around, and only a sum that wraps too makes up for that.
            indices = [self._narrow(builder, index) for index in indices]
        for start in range(size):
            row, place = divmod(offset.constant + start, self._period)
            if column := self._columns.get(place):
                strides = tuple(stride // self._period * column.stride for _, stride in offset.terms)
                scaling = Scaling(row * column.stride + column.offset, strides)
                operands = column.storage, *indices
                address = builder.emit(Opcode.OFFSET, column.storage.type, *operands, detail=scaling)
                pieces.append((start, integer(8 * column.width), address))
        return pieces

    def _narrow(self, builder: Builder, index: Value) -> Value:
        if index.type.bits > _INDEX.bits and index not in self._narrowed:
            self._narrowed[index] = builder.resize(index, _INDEX)
        return self._narrowed.get(index, index)


def _size(access: Operation) -> int:
    size = accessed_bytes(access)
    assert size is not None
    return size


def _assembled(builder: Builder, chunks: Chunks, start: int, type: Type) -> Value:
    """The integer that begins at this byte."""
    result: Value = Constant(type, 0)
    for first, chunk in chunks.items():
        if start - bytes_for(chunk.type.bits) < first < start + bytes_for(type.bits):
            wanted = builder.resize(builder.lshr(chunk, 8 * max(0, start - first)), type)
            result = builder.or_(result, builder.shl(wanted, 8 * max(0, first - start)))
    return result


def _value_from(builder: Builder, chunks: Chunks, type: Type) -> Value:
    if type.is_integer:
        return _assembled(builder, chunks, 0, type)
    vector: Value = Undefined(type, poison=True)
    lane = integer(type.bits // type.lanes)
    for n in range(type.lanes):
        value = _assembled(builder, chunks, n * lane.bits // 8, lane)
        vector = builder.emit(Opcode.WITH_LANE, type, vector, value, detail=n)
    return vector
