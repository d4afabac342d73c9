"""Scalar replacement of aggregates (SROA), for indexed memory: splits it into an array for each field width.

    struct { int x; char y; } a[8] ; a[i] = a[j]    =>    int x[8] ; char y[8] ; x[i] = x[j] ; y[i] = y[j]

All run-time strides share a period, so the edges of every access fall at fixed places within it, and the
slices between edges are only ever used whole. No format can print the result: it must go on to bitfields.
"""

from collections import defaultdict
from itertools import accumulate, pairwise
from math import gcd
from typing import NamedTuple

from regfuse.analysis.memory.addresses import address_of, bytes_for
from regfuse.analysis.memory.constant_writes import constant_bytes
from regfuse.analysis.memory.escape import AliasSet, in_program_order, size_of, sources_of
from regfuse.passes.arrays.emit import insertion_points
from regfuse.passes.arrays.pointer_merges import complete_offset_phi, offset_merge, place_offset_merge
from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Opcode, Scaling, Trait
from regfuse.ssa.types import Type, integer
from regfuse.ssa.values import Constant, Operation, Undefined, Value

_BYTE, _INDEX = integer(8), integer(32)
_WIDEST_SLICE = 8

# Little-endian data, as integers by the offset of their first byte.
Chunks = dict[int, Value]


class _Offset(NamedTuple):
    """In bytes from the start of the group, whose allocations lie end to end."""

    constant: int
    terms: list[tuple[Value, int]]  # each index with its stride


class _Column(NamedTuple):
    """Where one slice of every period goes."""

    storage: Operation
    width: int
    offset: int
    stride: int


def split_aggregates(flow: ControlFlow, group: list[AliasSet]) -> list[Operation]:
    """Splits one of the function's `copy_groups`, and returns the allocations that replace its own."""
    return _Splitter(flow, group).run()


class _Splitter:
    def __init__(self, flow: ControlFlow, group: list[AliasSet]) -> None:
        self._flow, self._group = flow, group
        self._storages = in_program_order(flow, (storage for aliases in group for storage in aliases.starts))
        self._merges = in_program_order(flow, (merge for aliases in group for merge in aliases.merges))
        self._accesses = [access for aliases in group for access in aliases.accesses]
        sizes = [size_of(storage) for storage in self._storages]
        self._starts: dict[Value, int] = dict(zip(self._storages, accumulate([0, *sizes]), strict=False))
        self._offset_merges: dict[Value, Operation] = {
            merge: offset_merge(merge, _INDEX) for merge in self._merges
        }
        arms = [address_of(arm) for merge in self._merges for arm in sources_of(merge)]
        self._unit = gcd(*sizes, *(gcd(arm.constant, arm.step) for arm in arms))  # of the offset merges
        offsets = [self._offset(access.pointer) for access in self._accesses]
        self._period = gcd(*sizes, *(stride for offset in offsets for _, stride in offset.terms))
        self._columns = self._lay_out(sum(sizes) // self._period)
        self._loaded: dict[Value, Chunks] = {}
        self._replacements: dict[Value, Value] = {}
        self._narrowed: dict[Value, Value] = {}  # indices, within the block in hand

    def run(self) -> list[Operation]:
        function, sizes = self._flow.function, {access.operation: access.size for access in self._accesses}
        for block in self._flow.order:
            self._narrowed.clear()
            for builder, operation in insertion_points(block):
                if operation in sizes:
                    self._split_access(builder, operation, sizes[operation])
                elif merge := self._offset_merges.get(operation):
                    place_offset_merge(builder, operation, merge, self._in_units)
        for phi in (merge for merge in self._merges if merge.opcode is Opcode.PHI):
            complete_offset_phi(phi, self._offset_merges[phi], self._in_units)
        storages = list(dict.fromkeys(column.storage for column in self._columns.values()))
        self._flow.entry.operations[:0] = storages
        function.replace_uses(self._replacements)
        function.erase([operation for aliases in self._group for operation in aliases.operations])
        return storages

    def _offset(self, pointer: Value) -> _Offset:
        address = address_of(pointer)
        terms = [(term.value, term.stride) for term in address.terms]
        if merge := self._offset_merges.get(address.base):
            return _Offset(address.constant, [(merge, self._unit), *terms])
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
        """Makes the new arrays, with a column for each slice that is read, by its place in the period."""
        period, edges, read = self._period, {0, self._period}, set[int]()
        for access in self._accesses:
            start, size = self._offset(access.pointer).constant, access.size
            lanes = (access.type and access.type.lanes) or 1
            edges.update((start + n * size // lanes) % period for n in range(lanes + 1))
            if not access.is_write:
                read.update((start + n) % period for n in range(size))
        places: defaultdict[int, list[int]] = defaultdict(list)
        for start, end in pairwise(sorted(edges)):
            while start < end and start in read:
                width = min(_WIDEST_SLICE, 1 << (end - start).bit_length() - 1)
                places[width].append(start)
                start += width

        function, columns = self._flow.function, dict[int, _Column]()
        name = " and ".join(map(function.name_of, self._storages))
        for width, starts in places.items():
            stride = width * len(starts)
            storage = Operation(Opcode.LOCAL, self._storages[0].type, detail=stride * periods)
            for whole in self._storages:
                storage.traits |= whole.traits & Trait.MAY_BE_STRUCT
            function.source_names[storage] = f"{name} ({width}-byte fields)" if len(places) > 1 else name
            columns |= {start: _Column(storage, width, n * width, stride) for n, start in enumerate(starts)}
        return columns

    def _split_access(self, builder: Builder, access: Operation, size: int) -> None:
        if access.opcode is Opcode.LOAD:
            chunks = self._read(builder, access.operands[0], size)
            self._replacements[access] = _value_from(builder, chunks, access.type)
            if access.type.bits % 8 == 0:
                self._loaded[access] = chunks
            return
        chunks = self._data_written(builder, access, size)
        for start, type, pointer in self._slices(builder, access.operands[0], size):
            builder.store(pointer, _assembled(builder, chunks, start, type))

    def _data_written(self, builder: Builder, write: Operation, size: int) -> Chunks:
        source = write.operands[1]
        if (data := constant_bytes(write)) is not None:
            return {start: Constant(_BYTE, byte) for start, byte in enumerate(data)}
        if write.opcode is Opcode.FILL:
            return dict.fromkeys(range(size), source)
        if write.opcode is Opcode.COPY:
            return self._read(builder, source, size)
        if source in self._loaded:  # slice by slice, each keeps its range
            return self._loaded[source]
        if lanes := source.type.lanes:
            lane = integer(source.type.bits // lanes)
            return {
                n * size // lanes: builder.emit(Opcode.LANE, lane, source, detail=n) for n in range(lanes)
            }
        return {0: source}

    def _read(self, builder: Builder, pointer: Value, size: int) -> Chunks:
        return {start: builder.load(at, type) for start, type, at in self._slices(builder, pointer, size)}

    def _slices(self, builder: Builder, pointer: Value, size: int) -> list[tuple[int, Type, Value]]:
        """For each slice in these bytes: how far into them it starts, its type, and its new address."""
        offset, slices = self._offset(pointer), []
        indices = [index for index, _ in offset.terms]
        if indices and address_of(pointer).base in self._offset_merges:
            # The offset merge may have wrapped around, and only a sum that wraps too makes up for that.
            indices = [self._narrow(builder, index) for index in indices]
        for start in range(size):
            row, place = divmod(offset.constant + start, self._period)
            if column := self._columns.get(place):
                strides = tuple(stride // self._period * column.stride for _, stride in offset.terms)
                scaling = Scaling(row * column.stride + column.offset, strides)
                operands = column.storage, *indices
                address = builder.emit(Opcode.OFFSET, column.storage.type, *operands, detail=scaling)
                slices.append((start, integer(8 * column.width), address))
        return slices

    def _narrow(self, builder: Builder, index: Value) -> Value:
        if index.type.bits > _INDEX.bits and index not in self._narrowed:
            self._narrowed[index] = builder.resize(index, _INDEX)
        return self._narrowed.get(index, index)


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
