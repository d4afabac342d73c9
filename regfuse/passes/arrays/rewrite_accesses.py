"""Rewrites every access to an alias set into reads and writes of the words of some other backing store.

    p = offset a, i * 8 ; x = load.64 p    =>    x = join (read word 2 * i), (read word 2 * i + 1)

Pointers become offsets. Accesses that the store can't take whole, and fills and copies, are split up.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from math import gcd
from typing import NamedTuple, Protocol

from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.addresses import address_of
from regfuse.analysis.memory.escape import AliasSet, LocalAccess, promised_alignment, size_of
from regfuse.passes.arrays.emit import insertion_points, join_pieces, load, pointer_add, split_value, store
from regfuse.passes.arrays.pointer_merges import (
    OffsetOf,
    compare_offsets,
    complete_offset_phi,
    offset_merge,
    place_offset_merge,
)
from regfuse.ssa.builder import Builder
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import AddressTest, Opcode
from regfuse.ssa.source_names import describe_local
from regfuse.ssa.transforms.dead_code import remove_dead_values
from regfuse.ssa.types import Type, integer
from regfuse.ssa.values import Bounds, Constant, Operation, Undefined, Value, produced_by
from regfuse.support.wording import listed

INDEX, _WIDE_INDEX = integer(32), integer(64)
_NEAR_BYTES = 1 << 16


class WordAddress(NamedTuple):
    """Word number `first + variable * stride` of an alias set, from one of its bytes on."""

    first: int
    variable: Value | None
    stride: int
    byte: Value
    bounds: Bounds | None  # the word numbers that are possible, if those are known


class BackingStore(Protocol):
    """Where an alias set is moved to: something that can read and write one word, or a part of one."""

    word_bytes: int

    def is_legal(self, access: LocalAccess) -> bool:
        """Whether it takes this access in its own type. If not, it gets integers no wider than a word."""

    def read(self, builder: Builder, place: WordAddress, type: Type) -> Value: ...

    def write(self, builder: Builder, place: WordAddress, value: Value) -> None: ...

    def discard(self, builder: Builder, start: int, size: int) -> None:
        """Lets these bytes lose their contents, at a lifetime marker."""


class _Offset(NamedTuple):
    """`constant + variable * scale` bytes."""

    constant: int
    variable: Value | None
    scale: int
    bounds: Bounds | None


def rewrite_accesses(analyses: Analyses, stores: Mapping[AliasSet, BackingStore]) -> None:
    """Moves each alias set to its backing store, and erases its allocations."""
    _AccessRewriter(analyses, stores).run()


def missed_remarks(function: Function, obstacles: Mapping[AliasSet, str], destination: str) -> list[str]:
    """Remarks on the arrays that were not moved, one for each reason."""
    names: defaultdict[str, list[str]] = defaultdict(list)
    for aliases, reason in obstacles.items():
        names[reason] += (describe_local(function, storage) for storage in aliases.starts)
    return [f"not moved to {destination}, {listed(each)}: {reason}" for reason, each in names.items()]


class _AccessRewriter:
    def __init__(self, analyses: Analyses, stores: Mapping[AliasSet, BackingStore]) -> None:
        self._flow, self._ranges, self._stores = analyses.flow, analyses.ranges, stores
        self._set_of: dict[Value, AliasSet] = {op: aliases for aliases in stores for op in aliases.addressing}
        self._accesses = {(a.operation, a.pointer): a for aliases in stores for a in aliases.accesses}
        self._index_types = {aliases: self._index_type(aliases) for aliases in stores}
        self._offset_merges: dict[Value, Operation] = {  # counted in each set's `merge_spacing`
            merge: offset_merge(merge, type, merge.name)
            for aliases, type in self._index_types.items()
            for merge in aliases.merges
        }
        self._replacements: dict[Value, Value] = {}

    def run(self) -> None:
        function, accesses = self._flow.function, {operation for operation, _ in self._accesses}
        for block in self._flow.order:
            for builder, operation in insertion_points(block):
                if operation in accesses:
                    self._rewrite_access(builder, operation)
                elif aliases := self._set_of.get(operation):
                    self._rewrite_addressing(builder, aliases, operation)
        for merge, new in self._offset_merges.items():
            if phi := produced_by(merge, Opcode.PHI):
                complete_offset_phi(phi, new, self._merged_offset(self._set_of[phi]))
        function.replace_uses(self._replacements)
        function.erase([operation for aliases in self._stores for operation in aliases.operations])
        remove_dead_values(function)

    def _index_type(self, aliases: AliasSet) -> Type:
        """The type of its offsets: wide if a compared pointer may be so far outside that 32 bits wrap."""
        spans = (self._ranges.offsets(address_of(each)) for each in aliases.offsets if aliases.comparisons)
        return _WIDE_INDEX if any(abs(end) > _NEAR_BYTES for span in spans for end in span) else INDEX

    def _rewrite_addressing(self, builder: Builder, aliases: AliasSet, operation: Operation) -> None:
        if merge := self._offset_merges.get(operation):
            place_offset_merge(builder, operation, merge, self._merged_offset(aliases))
        elif isinstance(operation.detail, AddressTest):
            offset_of = partial(self._offset_in_units, aliases, 1)
            self._replacements[operation] = compare_offsets(builder, operation, offset_of)
        elif operation.opcode is Opcode.LIFETIME and (storage := operation.operands[0]) in aliases.starts:
            assert isinstance(storage, Operation)
            self._stores[aliases].discard(builder, aliases.starts[storage], size_of(storage))

    def _rewrite_access(self, builder: Builder, operation: Operation) -> None:
        sides = operation.operands[: 1 + (operation.opcode is Opcode.COPY)]
        inside = [self._accesses[operation, side] for side in sides if side in self._set_of]
        access, piece_bytes = inside[0], min(access.piece_bytes for access in inside)
        if len(inside) < len(sides):  # of other memory, only what the copy promises is known
            piece_bytes = gcd(piece_bytes, promised_alignment(operation))
        whole = access.type if self._stores[self._set_of[access.pointer]].is_legal(access) else None
        piece = whole or integer(8 * piece_bytes)
        starts = range(0, access.size, access.size if whole else piece_bytes)
        if operation.opcode is Opcode.LOAD:
            pieces = self._read(builder, operation, sides[0], starts, piece)
            value = pieces[0] if whole else join_pieces(builder, pieces, operation.type)
            self._replacements[operation] = value
            return
        source = operation.operands[1]
        if operation.opcode is Opcode.COPY:  # all is read first, as the two sides may overlap
            pieces = self._read(builder, operation, source, starts, piece)
        elif operation.opcode is Opcode.FILL:
            repeated = builder.mul(builder.resize(source, piece), int.from_bytes(b"\1" * piece_bytes))
            pieces = [repeated] * len(starts)
        else:
            pieces = [source] if whole else split_value(builder, source, starts, piece)
        self._write(builder, operation, starts, pieces)

    def _read(
        self, builder: Builder, access: Operation, pointer: Value, starts: range, type: Type
    ) -> list[Value]:
        if aliases := self._set_of.get(pointer):
            places = self._word_addresses(builder, aliases, pointer, starts)
            return [self._stores[aliases].read(builder, place, type) for place in places]
        addresses = _outside_addresses(builder, access, pointer, starts)
        return [load(builder, at, type, alignment) for at, alignment in addresses]

    def _write(self, builder: Builder, access: Operation, starts: range, pieces: list[Value]) -> None:
        if aliases := self._set_of.get(pointer := access.operands[0]):
            places = self._word_addresses(builder, aliases, pointer, starts)
            for place, piece in zip(places, pieces, strict=True):
                self._stores[aliases].write(builder, place, piece)
            return
        addresses = _outside_addresses(builder, access, pointer, starts)
        for (at, alignment), piece in zip(addresses, pieces, strict=True):
            store(builder, at, piece, alignment)

    def _word_addresses(
        self, builder: Builder, aliases: AliasSet, pointer: Value, starts: range
    ) -> list[WordAddress]:
        word, places = self._stores[aliases].word_bytes, []
        constant, index, scale, bounds = self._offset(builder, aliases, pointer)
        for start in starts:
            first, byte = divmod(constant + start, word)
            words = bounds and ((bounds[0] + start) // word, (bounds[1] + start) // word)
            if index is None or scale % word == 0:
                places.append(WordAddress(first, index, scale // word, Constant(INDEX, byte), words))
                continue
            total = builder.add(builder.mul(index, scale), byte)
            within = Constant(INDEX, 0) if starts.step == word else builder.and_(total, word - 1)
            number = builder.binary(Opcode.ASHR, total, word.bit_length() - 1)
            places.append(WordAddress(first, number, 1, builder.resize(within, INDEX), words))
        return places

    def _offset(
        self, builder: Builder, aliases: AliasSet, pointer: Value, type: Type | None = None
    ) -> _Offset:
        """A pointer's offset. With no type given, its index is wide enough not to wrap back into range."""
        address = address_of(pointer)
        start = aliases.start_of(address.base)
        terms = [(term.value, term.stride) for term in address.terms]
        low, high = self._ranges.offsets(address)
        merge = self._offset_merges.get(address.base)
        if type is None:
            # A narrow offset merge may have wrapped around, and only a sum that wraps too makes up for that.
            is_far = max(-low, high).bit_length() >= INDEX.bits and not (merge and merge.type == INDEX)
            type = max([INDEX, *(value.type for value, _ in terms if is_far)], key=lambda type: type.bits)
        if merge:
            terms.append((merge, aliases.merge_spacing))
        scale = gcd(*(stride for _, stride in terms))
        index: Value = Constant(type, 0)
        for value, stride in terms:
            index = builder.add(builder.mul(builder.resize(value, type, signed=True), stride // scale), index)
        bounds = None if merge or low > high else (start + low, start + high)
        constant = start + address.constant
        if terms and abs(constant) > _NEAR_BYTES:  # as in `a[key - FIRST_KEY]`: only the sum is small
            steps, constant = divmod(constant, scale)
            index = builder.add(index, steps)
        return _Offset(constant, index if terms else None, scale, bounds)

    def _merged_offset(self, aliases: AliasSet) -> OffsetOf:
        return partial(self._offset_in_units, aliases, aliases.merge_spacing)

    def _offset_in_units(self, aliases: AliasSet, unit: int, builder: Builder, pointer: Value) -> Value:
        """A pointer's offset, in units of this many bytes."""
        type = self._index_types[aliases]
        if isinstance(pointer, Undefined):
            return Undefined(type, pointer.poison)
        constant, index, scale, _ = self._offset(builder, aliases, pointer, type)
        return builder.add(builder.mul(index or Constant(type, 0), scale // unit), constant // unit)


def _outside_addresses(
    builder: Builder, access: Operation, pointer: Value, starts: range
) -> list[tuple[Value, int]]:
    """The address and alignment of each piece, on the side of a copy that stays where it is."""
    alignment = promised_alignment(access)
    return [(pointer_add(builder, pointer, start), gcd(alignment, start)) for start in starts]
