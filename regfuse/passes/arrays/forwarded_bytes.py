"""The backing store of an array whose copy is forwarded: read-only memory, and registers for what varies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby
from math import gcd
from typing import NamedTuple

from regfuse.analysis.memory.addresses import bytes_for
from regfuse.analysis.memory.array_contents import ArrayContents
from regfuse.analysis.memory.escape import WORD_BYTES, LocalAccess
from regfuse.analysis.memory.partial_evaluation import Byte, Origin
from regfuse.passes.arrays.emit import load, pointer_add
from regfuse.passes.arrays.rewrite_accesses import INDEX, WordAddress
from regfuse.ssa.builder import Builder
from regfuse.ssa.opcodes import ArgumentField, Opcode, Predicate, Trait
from regfuse.ssa.transforms.mem2reg import Variable
from regfuse.ssa.types import Type, integer
from regfuse.ssa.values import (
    TABLE_POINTER,
    Bounds,
    Constant,
    ConstantTable,
    Operation,
    ReadOnlyMemory,
    Symbol,
    Value,
)
from regfuse.support.alignment import round_up

WORD = integer(8 * WORD_BYTES)


class ReadPlan(NamedTuple):
    """How to serve a read at a run-time offset."""

    memory: ReadOnlyMemory | None  # None if there is none that serves any offset
    shift: int  # from an offset in the array to that in the memory
    served: int  # how many offsets the memory serves
    exceptions: Sequence[int]  # the others that it may have, and that are ever written


class ForwardedBytes:
    word_bytes = 1

    def __init__(self, contents: ArrayContents, size: int) -> None:
        self.contents, self._size = contents, size
        self.words = {offset // WORD_BYTES: Variable("field") for offset in sorted(contents.varying)}
        self._sources: dict[tuple[int, int], tuple[ReadOnlyMemory, int] | None] = {}

    def plan(self, first: int, stride: int, bounds: Bounds | None, size: int) -> ReadPlan:
        """For `size` aligned bytes, at `first` plus a multiple of `stride`."""
        (low, high), contents = bounds or (0, self._size), self.contents
        start, offsets = max(0, round_up(low, size)), defaultdict[object, list[int]](list)
        for offset in range(start, min(high, self._size - size) + 1, size):
            places = range(offset, offset + size)
            is_written = any(place in contents.invariant or place in contents.varying for place in places)
            if is_written and (offset - first) % (stride or self._size) == 0:
                offsets[self._source(offset, size)].append(offset)
        sources = (source for source in offsets if isinstance(source, tuple))
        best = max(sources, key=lambda source: len(offsets[source]), default=(None, 0))
        served = len(offsets.pop(best, ()))
        return ReadPlan(best[0], best[1], served, sorted(n for each in offsets.values() for n in each))

    def define(self, builder: Builder, written: Mapping[int, Origin]) -> None:
        """Does what some writes did to the bytes that vary."""
        for number in sorted({offset // WORD_BYTES for offset in self.contents.varying & written.keys()}):
            word, start = self.words[number], number * WORD_BYTES
            old = builder.load(word, WORD)
            origins = [written.get(start + n, Byte(old, n)) for n in range(WORD_BYTES)]
            builder.store(word, _assembled(builder, origins))

    def is_legal(self, access: LocalAccess) -> bool:
        return True

    def read(self, builder: Builder, place: WordAddress, type: Type) -> Value:
        size = bytes_for(type.bits)
        if place.variable is None:
            return self._read_at(builder, place.first, size)
        plan = self.plan(place.first, place.stride, place.bounds, size)
        offset = builder.add(builder.mul(builder.resize(place.variable, INDEX), place.stride), place.first)
        value: Value = Constant(type, 0)
        if memory := plan.memory:
            last = memory.size // size * size - size
            if place.bounds and -plan.shift <= place.bounds[0] and place.bounds[1] + plan.shift <= last:
                index = builder.resize(place.variable, integer(memory.start.type.bits), signed=True)
                row = pointer_add(builder, memory.start, builder.mul(index, place.stride))
                address = pointer_add(builder, row, place.first + plan.shift)
            else:  # an offset that the memory doesn't serve must not fault
                inside = builder.binary(Opcode.UMIN, builder.add(offset, plan.shift), last)
                address = pointer_add(builder, memory.start, inside)
            value = load(builder, address, type, size)
        for exception in plan.exceptions:
            is_there = builder.compare(Predicate.EQ, offset, exception)
            value = builder.select(is_there, self._read_at(builder, exception, size), value)
        return value

    def write(self, builder: Builder, place: WordAddress, value: Value) -> None:
        raise AssertionError("`define` stands for every write")

    def discard(self, builder: Builder, start: int, size: int) -> None:
        pass

    @cached_property
    def _table(self) -> ReadOnlyMemory:
        origins = map(self.contents.invariant.get, range(self._size))
        table = ConstantTable(bytes(each if isinstance(each, int) else 0 for each in origins))
        return ReadOnlyMemory(Symbol(TABLE_POINTER, table, table.data), self._size, table.alignment)

    def _source(self, offset: int, size: int) -> tuple[ReadOnlyMemory, int] | None:
        """The memory that one aligned load can take these bytes from, and how much further on they lie."""
        if (offset, size) not in self._sources:
            places, invariant = range(offset, offset + size), self.contents.invariant
            origins = ((place, invariant[place]) for place in places if place in invariant)
            found = {
                (each.source, each.offset - place) if isinstance(each, Byte) else (self._table, 0)
                for place, each in origins
            }
            memory, shift = found.pop() if len(found) == 1 else (None, 0)
            self._sources[offset, size] = None
            if isinstance(memory, ReadOnlyMemory) and self.contents.varying.isdisjoint(places):
                is_inside = 0 <= offset + shift <= memory.size - size
                if is_inside and gcd(memory.alignment, shift) % size == 0:
                    self._sources[offset, size] = memory, shift
        return self._sources[offset, size]

    def _read_at(self, builder: Builder, offset: int, size: int) -> Value:
        places, varying = range(offset, offset + size), self.contents.varying
        numbers = sorted({place // WORD_BYTES for place in places if place in varying})
        words = {number: builder.load(self.words[number], WORD) for number in numbers}
        origins = [
            Byte(words[place // WORD_BYTES], place % WORD_BYTES)
            if place in varying
            else self.contents.invariant.get(place, 0)
            for place in places
        ]
        return _assembled(builder, origins)


def _assembled(builder: Builder, origins: Sequence[Origin]) -> Value:
    """The integer of these bytes, lowest first."""

    def run_of(place: int) -> tuple[ReadOnlyMemory | Value, int] | None:
        origin = origins[place]
        return (origin.source, origin.offset - place) if isinstance(origin, Byte) else None

    type = integer(8 * len(origins))
    constants = bytes(each if isinstance(each, int) else 0 for each in origins)
    result: Value = Constant(type, int.from_bytes(constants, "little"))
    for run, group in groupby(range(len(origins)), run_of):
        if not run:
            continue
        (source, shift), (first, *rest) = run, group
        size = 1 + len(rest)
        if isinstance(source, ReadOnlyMemory):
            step = gcd(source.alignment, first + shift, size)
            starts = range(first, first + size, step)
            pieces = {start: _loaded(builder, source, start + shift, step) for start in starts}
        else:  # frozen where it shares a word, so that it can't poison the rest
            whole = source if size == len(origins) else builder.freeze(source)
            pieces = {first: builder.resize(builder.lshr(whole, 8 * (first + shift)), integer(8 * size))}
        for start, piece in pieces.items():
            result = builder.or_(result, builder.shl(builder.resize(piece, type), 8 * start))
    return result


def _loaded(builder: Builder, memory: ReadOnlyMemory, offset: int, size: int) -> Value:
    type = integer(8 * size)
    if memory.argument is None:
        return load(builder, pointer_add(builder, memory.start, offset), type, size)
    field, traits = ArgumentField(memory.argument, offset, type.bits), Trait.SPECULATABLE | Trait.WELL_DEFINED
    builder.operations.append(
        Operation(Opcode.OPAQUE, type, [], [], field, traits, location=builder.location)
    )
    return builder.operations[-1]
