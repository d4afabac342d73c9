"""Moves webs of local storage to new homes, which need only read and write one word, or a part of one.

Pointers become offsets, and wide accesses, fills and copies are cut into pieces.
"""

from collections import defaultdict
from collections.abc import Mapping
from math import gcd
from typing import NamedTuple, Protocol

from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.addresses import address_of
from regfuse.analysis.memory.copy_groups import size_of
from regfuse.analysis.memory.escape import AliasSet, LocalAccess
from regfuse.passes.arrays.emit import cut, joined, load, pointer_add, store
from regfuse.passes.arrays.pointer_merges import OffsetOf, feed_twin, place_twin
from regfuse.ssa.builder import Builder
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import AddressTest, Opcode, Predicate
from regfuse.ssa.transforms.dead_code import remove_dead_values
from regfuse.ssa.types import Type, integer
from regfuse.ssa.values import Bounds, Constant, Operation, Undefined, Value
from regfuse.support.wording import listed

INDEX, _WIDE_INDEX = integer(32), integer(64)
_NEAR_BYTES = 1 << 16


class Place(NamedTuple):
    """Word number `first + variable * stride` of a web, from one of its bytes on."""

    first: int
    variable: Value | None
    stride: int
    byte: Value
    reach: Bounds | None  # the word numbers that are possible, if those are known


class Home(Protocol):
    word_bytes: int

    def takes_whole(self, access: LocalAccess) -> bool:
        """Whether it deals in this access's own type. If not, it gets integers no wider than a word."""

    def read(self, builder: Builder, place: Place, type: Type) -> Value: ...

    def write(self, builder: Builder, place: Place, value: Value) -> None: ...

    def forget(self, builder: Builder, start: int, size: int) -> None:
        """These bytes need not keep their contents."""


class _Offset(NamedTuple):
    """`constant + variable * scale` bytes."""

    constant: int
    variable: Value | None
    scale: int
    reach: Bounds | None


def rehouse(analyses: Analyses, homes: Mapping[AliasSet, Home]) -> None:
    _Mover(analyses, homes).run()


def refusals(function: Function, obstacles: Mapping[Operation, str], home: str) -> list[str]:
    """One remark for each reason."""
    names: defaultdict[str, list[str]] = defaultdict(list)
    for storage, reason in obstacles.items():
        names[reason].append(function.name_of(storage))
    return [f"not moved to {home}, array {listed(each)}: {reason}" for reason, each in names.items()]


class _Mover:
    def __init__(self, analyses: Analyses, homes: Mapping[AliasSet, Home]) -> None:
        self._flow, self._ranges, self._homes = analyses.flow, analyses.ranges, homes
        self._web_of: dict[Value, AliasSet] = {
            op: web for web in homes for op in (*web.starts, *web.steps, *web.merges, *web.tests, *web.marks)
        }
        self._accesses = {(a.operation, a.pointer): a for web in homes for a in web.accesses}
        self._index_types = {web: self._index_type(web) for web in homes}
        # Each phi or select of pointers gets a twin that chooses among offsets, counted in grains.
        self._twins: dict[Value, Operation] = {
            op: Operation(op.opcode, type, [], op.targets.copy(), name=op.name, location=op.location)
            for web, type in self._index_types.items()
            for op in web.merges
        }
        self._replacements: dict[Value, Value] = {}

    def run(self) -> None:
        function, accesses = self._flow.function, {operation for operation, _ in self._accesses}
        for block in self._flow.order:
            original, block.operations = block.operations, []
            for operation in original:
                builder = Builder(block.operations, operation.location)
                if operation in accesses:
                    self._access(builder, operation)
                elif web := self._web_of.get(operation):
                    self._plumb(builder, web, operation)
                block.operations.append(operation)
        for phi in (merge for web in self._homes for merge in web.merges if merge.opcode is Opcode.PHI):
            feed_twin(phi, self._twins[phi], self._in_grains(self._web_of[phi]))
        function.replace_uses(self._replacements)
        function.erase([*accesses, *(op for op in self._web_of if isinstance(op, Operation))])
        remove_dead_values(function)

    def _index_type(self, web: AliasSet) -> Type:
        """A pointer that is only compared may be far outside, where a narrow offset would wrap around."""
        steps = (self._ranges.offsets(address_of(step)) for step in web.steps if web.tests)
        return _WIDE_INDEX if any(abs(end) > _NEAR_BYTES for step in steps for end in step) else INDEX

    def _plumb(self, builder: Builder, web: AliasSet, operation: Operation) -> None:
        if twin := self._twins.get(operation):
            place_twin(builder, operation, twin, self._in_grains(web))
        elif isinstance(test := operation.detail, AddressTest):
            left, right = (self._counted(builder, web, side, unit=1) for side in operation.operands)
            signed = Predicate(test.predicate.replace("u", "s"))  # an offset may lie just before the start
            self._replacements[operation] = builder.compare(signed, left, right)
        elif operation.opcode is Opcode.LIFETIME and (storage := operation.operands[0]) in web.starts:
            assert isinstance(storage, Operation)
            self._homes[web].forget(builder, web.starts[storage], size_of(storage))

    def _access(self, builder: Builder, operation: Operation) -> None:
        sides = operation.operands[: 1 + (operation.opcode is Opcode.COPY)]
        inside = [self._accesses[operation, side] for side in sides if side in self._web_of]
        access, piece_bytes = inside[0], min(access.piece_bytes for access in inside)
        if len(inside) < len(sides):  # of other memory, only what the copy promises is known
            piece_bytes = gcd(piece_bytes, _promised_alignment(operation))
        whole = access.type if self._homes[self._web_of[access.pointer]].takes_whole(access) else None
        piece = whole or integer(8 * piece_bytes)
        starts = range(0, access.size, access.size if whole else piece_bytes)
        if operation.opcode is Opcode.LOAD:
            pieces = self._read(builder, operation, sides[0], starts, piece)
            self._replacements[operation] = pieces[0] if whole else joined(builder, pieces, operation.type)
            return
        source = operation.operands[1]
        if operation.opcode is Opcode.COPY:  # all is read first, as the two sides may overlap
            pieces = self._read(builder, operation, source, starts, piece)
        elif operation.opcode is Opcode.FILL:
            repeated = builder.mul(builder.resize(source, piece), int.from_bytes(b"\1" * piece_bytes))
            pieces = [repeated] * len(starts)
        else:
            pieces = [source] if whole else cut(builder, source, starts, piece)
        self._write(builder, operation, starts, pieces)

    def _read(
        self, builder: Builder, access: Operation, pointer: Value, starts: range, type: Type
    ) -> list[Value]:
        if web := self._web_of.get(pointer):
            places = self._places(builder, web, pointer, starts)
            return [self._homes[web].read(builder, place, type) for place in places]
        addresses = _elsewhere(builder, access, pointer, starts)
        return [load(builder, at, type, alignment) for at, alignment in addresses]

    def _write(self, builder: Builder, access: Operation, starts: range, pieces: list[Value]) -> None:
        if web := self._web_of.get(pointer := access.operands[0]):
            for place, piece in zip(self._places(builder, web, pointer, starts), pieces, strict=True):
                self._homes[web].write(builder, place, piece)
            return
        for (at, alignment), piece in zip(_elsewhere(builder, access, pointer, starts), pieces, strict=True):
            store(builder, at, piece, alignment)

    def _places(self, builder: Builder, web: AliasSet, pointer: Value, starts: range) -> list[Place]:
        word, places = self._homes[web].word_bytes, []
        constant, index, scale, reach = self._offset(builder, web, pointer)
        for start in starts:
            first, byte = divmod(constant + start, word)
            words = reach and ((reach[0] + start) // word, (reach[1] + start) // word)
            if index is None or scale % word == 0:
                places.append(Place(first, index, scale // word, Constant(INDEX, byte), words))
                continue
            total = builder.add(builder.mul(index, scale), byte)
            within = Constant(INDEX, 0) if starts.step == word else builder.and_(total, word - 1)
            number = builder.binary(Opcode.ASHR, total, word.bit_length() - 1)
            places.append(Place(first, number, 1, builder.resize(within, INDEX), words))
        return places

    def _offset(self, builder: Builder, web: AliasSet, pointer: Value, type: Type | None = None) -> _Offset:
        """With no type given, the index is as wide as it must be to stay out of range if it is."""
        address, start = address_of(pointer), web.start_of(address_of(pointer).base)
        terms = [(term.value, term.stride) for term in address.terms]
        low, high = self._ranges.offsets(address)
        twin = self._twins.get(address.base)
        if type is None:
            # A narrow twin may have wrapped around, and only a sum that wraps too makes up for that.
            is_far = max(-low, high).bit_length() >= INDEX.bits and not (twin and twin.type == INDEX)
            type = max([INDEX, *(value.type for value, _ in terms if is_far)], key=lambda type: type.bits)
        if twin:
            terms.append((twin, web.grain))
        scale = gcd(*(stride for _, stride in terms))
        index: Value = Constant(type, 0)
        for value, stride in terms:
            index = builder.add(builder.mul(builder.resize(value, type, signed=True), stride // scale), index)
        reach = None if twin or low > high else (start + low, start + high)
        constant = start + address.constant
        if terms and abs(constant) > _NEAR_BYTES:  # as in `a[key - FIRST_KEY]`: only the sum is small
            steps, constant = divmod(constant, scale)
            index = builder.add(index, steps)
        return _Offset(constant, index if terms else None, scale, reach)

    def _in_grains(self, web: AliasSet) -> OffsetOf:
        return lambda builder, pointer: self._counted(builder, web, pointer, web.grain)

    def _counted(self, builder: Builder, web: AliasSet, pointer: Value, unit: int) -> Value:
        type = self._index_types[web]
        if isinstance(pointer, Undefined):
            return Undefined(type, pointer.poison)
        constant, index, scale, _ = self._offset(builder, web, pointer, type)
        return builder.add(builder.mul(index or Constant(type, 0), scale // unit), constant // unit)


def _promised_alignment(access: Operation) -> int:
    return access.detail if isinstance(access.detail, int) else 1


def _elsewhere(builder: Builder, access: Operation, pointer: Value, starts: range) -> list[tuple[Value, int]]:
    """The address and alignment of each piece, on the side of a copy that stays where it is."""
    return [
        (pointer_add(builder, pointer, start), gcd(_promised_alignment(access), start)) for start in starts
    ]
