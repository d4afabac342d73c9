"""Recovers the separate arrays of a `.local` variable, in which compilers lay all of a function's together.

    p = add depot, 32 ; q = add p, (mul i, 4) ; ld.local [q]    =>    q = offset array32, i * 4 ; load q

Nothing in PTX says where one array ends. So the variable is cut only where range analysis proves that no
pointer is used on both sides. If any pointer into it goes where it can't be followed, it stays as it is.
"""

from bisect import bisect_right
from collections import defaultdict
from math import gcd
from typing import NamedTuple

import networkx as nx

from regfuse.formats.ptx.effects import AccessType, access_of
from regfuse.formats.ptx.payloads import DepotSlot, Element, PtxSpelling, pointer
from regfuse.formats.ptx.transforms.local_offsets import accessed_offsets
from regfuse.formats.ptx.transforms.local_pointers import LocalPointers, follow
from regfuse.ssa.builder import Builder
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import AddressTest, Opcode, Predicate, Projection, Scaling, Trait
from regfuse.ssa.types import VOID, integer
from regfuse.ssa.values import Bounds, Constant, Operation, Undefined, Value, produced_by
from regfuse.support.alignment import round_up

_LARGEST_STRIDE = 1 << 30


class _Extent(NamedTuple):
    """The bytes that some accesses may touch."""

    start: int
    stop: int
    alignment: int
    is_indexed: bool


def recover_arrays(function: Function, address: Value) -> None:
    """Splits a `.local` variable into arrays. `address` is the variable's, as an integer."""
    assert isinstance(address, Operation)
    storage = address.operands[0]
    assert isinstance(storage, Operation) and isinstance(storage.payload, DepotSlot)
    if not (pointers := follow(function, address)):
        return
    variable = storage.payload.variable
    offsets = accessed_offsets(function, pointers, variable.alignment)
    if offsets is None:
        return
    webs = _webs(pointers)
    extents = [_extent(web, offsets, variable.size) for web in webs]
    arrays = _partition([extent for extent in extents if extent], pointers.anchors)
    storages = {}
    for array in arrays:
        start = array.start - array.start % array.alignment
        storages[array.start] = each = storage.clone()
        each.detail, each.payload = array.stop - start, DepotSlot(variable, start, array.alignment)
        each.name = f"{variable.name}+{start}" if start else variable.name
    starts = list(storages)
    homes = {
        member: storages[starts[bisect_right(starts, extent.start) - 1 if extent else 0]]
        for web, extent in zip(webs, extents, strict=True)
        for member in web
    }
    _Retyper(function, pointers, homes).run(storage, list(storages.values()))


def _webs(pointers: LocalPointers) -> list[set[Operation]]:
    """The pointers that vary, with their users. A constant one can be remade for each of its users."""
    ties: nx.Graph[Operation] = nx.Graph()
    for operation in (*pointers.spaces, *pointers.accesses, *pointers.tests):
        if operation not in pointers.constants:
            sources = (each for each in operation.operands if isinstance(each, Operation))
            varying = (each for each in sources if each in pointers.spaces and each not in pointers.constants)
            nx.add_star(ties, [operation, *varying])
    return list(nx.connected_components(ties))


def _extent(web: set[Operation], offsets: dict[Operation, Bounds], size: int) -> _Extent | None:
    extents = []
    for access in web & offsets.keys():
        (low, high), width = offsets[access], _access(access).bytes_in_all
        # An access outside the variable is undefined, and a misaligned one faults.
        start, last = max(low, 0), min(high, size - width)
        start, last = round_up(start, width), last - last % width
        extents.append(
            _Extent(start, last + width, width, start < last)
            if start <= last
            else _Extent(0, size, width, True)
        )
    return _joined(extents) if extents else None


def _joined(extents: list[_Extent]) -> _Extent:
    starts, stops, alignments, indexed = zip(*extents, strict=True)
    return _Extent(min(starts), max(stops), max(alignments), any(indexed))


def _partition(extents: list[_Extent], anchors: set[int]) -> list[_Extent]:
    """Any gap between extents would do. Those are taken where the compiler's own arrays seem to start."""
    arrays, starts = list[_Extent](), sorted(anchors)
    for extent in sorted(extents, key=lambda extent: (extent.start, not extent.is_indexed)):
        if arrays:
            last = arrays[-1]
            has_anchor = bisect_right(starts, extent.start) > bisect_right(starts, last.stop - 1)
            if extent.start < last.stop or not (has_anchor or (last.is_indexed and extent.is_indexed)):
                extent = _joined([arrays.pop(), extent])
        arrays.append(extent)
    return arrays


def _access(operation: Operation) -> AccessType:
    assert isinstance(operation.payload, PtxSpelling)
    access = access_of(operation.payload.opcode)
    assert access
    return access


class _Retyper:
    """Makes pointers of the integers, and plain loads and stores of their accesses."""

    def __init__(
        self, function: Function, pointers: LocalPointers, homes: dict[Operation, Operation]
    ) -> None:
        self._function, self._pointers, self._homes = function, pointers, homes
        self._remade: defaultdict[Value, dict[Operation, Value]] = defaultdict(dict)  # by array
        self._code: defaultdict[Operation, list[Operation]] = defaultdict(list)  # what replaces each
        self._elements: dict[Value, list[Value]] = {}

    def run(self, variable: Operation, storages: list[Operation]) -> None:
        function, pointers = self._function, self._pointers
        self._code[variable] = storages
        for operation, home in self._homes.items():
            operation.operands = [self._in(home, operand) for operand in operation.operands]
        for operation, space in pointers.spaces.items():
            if operation in self._homes:
                operation.type = pointer(operation.type.bits, space)
        for operation in filter(self._homes.__contains__, list(function.operations())):
            self._retype(Builder(self._code[operation], operation.location), operation)
        replacements: dict[Value, Value] = {
            old: next(iter(new.values())) for old, new in self._remade.items() if len(new) == 1
        }
        replacements |= {load: parts[0] for load, parts in self._elements.items() if len(parts) == 1}
        projections = [op for op in function.operations() if _projected(op) in self._elements]
        for projection in projections:
            assert isinstance(projection.detail, Projection)
            part = replacements[projection] = self._elements[projection.operands[0]][projection.detail.index]
            assert isinstance(part, Operation)
            part.name = projection.name
        for block in function.blocks:
            block.operations = [new for old in block.operations for new in self._code.get(old, [old])]
        function.replace_uses(replacements)
        function.erase([*projections, *pointers.constants])
        for record in (op for op in function.operations() if op.opcode is Opcode.DEBUG):
            record.operands = [Undefined(v.type) if v in pointers.constants else v for v in record.operands]

    def _in(self, home: Operation, value: Value) -> Value:
        """A constant pointer, counted from the start of this array."""
        if not isinstance(value, Operation) or value not in self._pointers.constants:
            return value
        if home not in self._remade[value]:
            assert isinstance(home.payload, DepotSlot)
            builder, remade = Builder(self._code[value], value.location), home
            type = pointer(value.type.bits, self._pointers.spaces[value])
            if type != home.type:
                builder.operations.append(remade := Operation(Opcode.OFFSET, type, [home], detail=Scaling()))
            if distance := self._pointers.constants[value] - home.payload.offset:
                step = Operation(Opcode.OFFSET, type, [remade], [], Scaling(distance), name=value.name)
                builder.operations.append(remade := step)
            self._remade[value][home] = remade
        return self._remade[value][home]

    def _retype(self, builder: Builder, operation: Operation) -> None:
        if operation in self._pointers.accesses:
            self._split(builder, operation)
            return
        if isinstance(test := operation.detail, Predicate):
            operation.opcode, operation.detail = Opcode.OPAQUE, AddressTest(test)
            operation.traits = Trait.SPECULATABLE | Trait.WELL_DEFINED
        elif operation in self._pointers.casts:
            operation.opcode, operation.detail, operation.traits = Opcode.OFFSET, Scaling(), Trait.NONE
            operation.payload = None
        elif operation.opcode in (Opcode.PHI, Opcode.SELECT):
            operation.operands = [
                Undefined(operation.type) if isinstance(each, Undefined) and each.type.bits > 1 else each
                for each in operation.operands
            ]
        else:
            base, offset = sorted(operation.operands, key=lambda operand: operand.type.is_integer)
            if operation.opcode is Opcode.SUB:
                offset = builder.sub(Constant(offset.type, 0), offset)
            operation.opcode = Opcode.OFFSET
            operation.detail, indices = _scaled(offset)
            operation.operands = [base, *indices]
        builder.operations.append(operation)

    def _split(self, builder: Builder, operation: Operation) -> None:
        spelling, access, (base, *data) = operation.payload, _access(operation), operation.operands
        assert isinstance(spelling, PtxSpelling)
        width, type = access.bits // 8, integer(access.bits)
        for number, register in enumerate(spelling.results or [value.type for value in data]):
            place = (
                builder.emit(Opcode.OFFSET, base.type, base, detail=Scaling(number * width))
                if number
                else base
            )
            if data:
                part = Operation(Opcode.STORE, VOID, [place, builder.resize(data[number], type)])
                part.traits = Trait.WRITES
            else:
                part = Operation(Opcode.LOAD, type, [place], traits=Trait.READS | Trait.DIVERGENT)
            part.detail = gcd(access.bytes_in_all, number * width)  # a vector is aligned as a whole
            part.name, part.location = operation.name, operation.location
            sources = spelling.sources[0], spelling.sources[1 + number] if data else ""
            part.payload = Element(spelling.opcode, number, register.bits, *sources)
            builder.operations.append(part)
            if not data:
                self._elements.setdefault(operation, []).append(
                    builder.resize(part, register, access.is_signed)
                )


def _projected(operation: Operation) -> Value | None:
    return operation.operands[0] if isinstance(operation.detail, Projection) else None


def _scaled(offset: Value) -> tuple[Scaling, list[Value]]:
    """An offset in bytes, as an index with the largest stride that its arithmetic shows."""
    if isinstance(offset, Constant):
        return Scaling(offset.signed), []
    stride = 1
    while (step := produced_by(offset, Opcode.MUL, Opcode.SHL)) and isinstance(
        by := step.operands[1], Constant
    ):
        factor = by.signed if step.opcode is Opcode.MUL else 1 << by.value
        if not 0 < stride * factor < _LARGEST_STRIDE:
            break
        offset, stride = step.operands[0], stride * factor
    extension = produced_by(offset, Opcode.SEXT)
    return Scaling(0, (stride,)), [extension.operands[0] if extension else offset]
