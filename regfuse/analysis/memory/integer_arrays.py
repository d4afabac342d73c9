"""Local arrays of integers whose every access is in plain sight, as numbered cells.

An array qualifies only if its address goes nowhere but into loads and stores of whole cells and
into writes of constants. For any other, the reason is kept, for the report.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from math import gcd

from regfuse.analysis.memory.addresses import Address, address_of, bytes_for
from regfuse.analysis.products import HOLDS_PRODUCTS, integer_products
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import Type
from regfuse.ssa.values import Block, Constant, Operation, Symbol, Value

_LARGEST_BYTES = 1 << 14
_LARGEST_SCALAR_BYTES = 8


@dataclass(eq=False)
class LocalArray:
    storage: Operation
    cell_type: Type
    pitch: int  # bytes from one cell to the next
    count: int
    loads: dict[Operation, Address]
    stores: dict[Operation, Address]
    presets: dict[Operation, dict[int, int]]  # writes of constants, as the value that each cell gets
    plumbing: list[Operation]  # the address arithmetic and lifetime marks
    # Writes that between them set every cell before anything else touches the array, if there are such.
    initializers: list[Operation] = field(default_factory=list)

    @property
    def accesses(self) -> list[Operation]:
        return [*self.loads, *self.stores, *self.presets]


class _UnfitError(Exception):
    pass


class LocalArrays:
    def __init__(self, flow: ControlFlow) -> None:
        self._flow = flow
        self.arrays: list[LocalArray] = []
        self.unfit: dict[Operation, str] = {}
        storages = [op for block in flow.order for op in block.operations if op.opcode is Opcode.LOCAL]
        self._users = flow.function.users() if storages else {}
        self._products = integer_products(flow) if storages else set()
        for storage in filter(self._may_be_array, storages):
            try:
                self.arrays.append(self._describe(storage))
            except _UnfitError as reason:
                self.unfit[storage] = str(reason)

    def _may_be_array(self, storage: Operation) -> bool:
        """A scalar is in memory when a call needs its address, and then there is nothing to say of it."""
        assert isinstance(storage.detail, int)
        opcodes = {user.opcode for user in self._users[storage]}
        return (
            storage.detail > _LARGEST_SCALAR_BYTES or Opcode.OFFSET in opcodes or Opcode.OPAQUE not in opcodes
        )

    def _describe(self, storage: Operation) -> LocalArray:
        size = storage.detail
        assert isinstance(size, int)
        if not 0 < size <= _LARGEST_BYTES:
            raise _UnfitError(f"it takes {size} bytes")
        plumbing, accesses = self._uses(storage)
        addresses = {access: address_of(access.operands[0]) for access in accesses}
        written = {op: data for op in accesses if not addresses[op].terms and (data := constant_bytes(op))}
        cells = {op: address for op, address in addresses.items() if op not in written}
        cell_type = _cell_type(list(cells))
        pitch = _pitch(size, bytes_for(cell_type.bits), cells)
        array = LocalArray(storage, cell_type, pitch, size // pitch, {}, {}, {}, plumbing)
        for access, address in cells.items():
            (array.loads if access.opcode is Opcode.LOAD else array.stores)[access] = address
        if any(store.operands[1] in self._products for store in array.stores):
            raise _UnfitError(HOLDS_PRODUCTS)
        for access, data in written.items():
            array.presets[access] = _cells_set(array, addresses[access].constant, data)
        array.initializers = self._initializers(array)
        return array

    def _uses(self, storage: Operation) -> tuple[list[Operation], list[Operation]]:
        plumbing, accesses, pointers = [], [], [storage]
        while pointers:
            pointer = pointers.pop()
            for user in self._users.get(pointer, []):
                if user not in self._flow.position:
                    raise _UnfitError("unreachable code uses it")
                if user.opcode is Opcode.COPY and user.operands[1] is pointer:
                    raise _UnfitError("it is copied as raw bytes")
                if pointer in user.operands[1:]:
                    raise _UnfitError("its address escapes")
                if user.opcode in (Opcode.OFFSET, Opcode.LIFETIME):
                    plumbing.append(user)
                    pointers.append(user)
                elif user.opcode in (Opcode.LOAD, Opcode.STORE, Opcode.FILL, Opcode.COPY):
                    accesses.append(user)
                else:
                    raise _UnfitError("its address escapes")
        rank, position = self._flow.rank, self._flow.position
        return plumbing, sorted(accesses, key=lambda op: (rank[position[op][0]], position[op][1]))

    def _initializers(self, array: LocalArray) -> list[Operation]:
        precedes = self._flow.precedes
        fixed = {store: [at.constant // array.pitch] for store, at in array.stores.items() if not at.terms}
        fixed |= {preset: list(cells) for preset, cells in array.presets.items()}
        others = [*array.loads, *(store for store in array.stores if store not in fixed)]
        restarts = [op for op in array.plumbing if op.opcode is Opcode.LIFETIME and op.detail != 0]
        early = [
            write
            for write in fixed
            if all(precedes(write, other) for other in others) and all(precedes(r, write) for r in restarts)
        ]
        covered = {cell for write in early for cell in fixed[write]}
        return early if covered >= set(range(array.count)) and not self._is_read_when_dead(array) else []

    def _is_read_when_dead(self, array: LocalArray) -> bool:
        """A load after the end of a lifetime is allowed, and gives poison."""
        flow, marks = self._flow, [op for op in array.plumbing if op.opcode is Opcode.LIFETIME]
        events: dict[Block, list[Operation]] = {}
        for event in sorted((*marks, *array.loads) if marks else (), key=lambda op: flow.position[op][1]):
            events.setdefault(flow.block_of(event), []).append(event)
        neighbours = (pair for inside in events.values() for pair in pairwise(inside))
        if any(_ends(first) and second.opcode is Opcode.LOAD for first, second in neighbours):
            return True
        pending = [
            after for block, inside in events.items() if _ends(inside[-1]) for after in block.successors
        ]
        dead_on_entry = set(pending)
        while pending:
            if (block := pending.pop()) not in events:
                pending += (fresh := set(block.successors) - dead_on_entry)
                dead_on_entry |= fresh
            elif events[block][0].opcode is Opcode.LOAD:
                return True
        return False


def _ends(event: Operation) -> bool:
    return event.opcode is Opcode.LIFETIME and event.detail == 0


def _cell_type(accesses: list[Operation]) -> Type:
    if any(access.opcode in (Opcode.FILL, Opcode.COPY) for access in accesses):
        raise _UnfitError("it is filled with bytes that aren't known")
    types = {(access if access.opcode is Opcode.LOAD else access.operands[1]).type for access in accesses}
    if len(types) != 1:
        raise _UnfitError("it is accessed as several types" if types else "nothing reads it")
    if not (type := types.pop()).is_integer:
        raise _UnfitError("it doesn't hold integers")
    return type


def _pitch(size: int, cell_bytes: int, accesses: dict[Operation, Address]) -> int:
    """The largest spacing that every access keeps to."""
    pitch = size
    for access, address in accesses.items():
        spacing = gcd(address.constant, address.step)
        is_aligned = isinstance(access.detail, int) and access.detail % cell_bytes == 0
        # An offset counted in bytes is still on a cell if the access promises to be aligned.
        pitch = gcd(pitch, cell_bytes if spacing % cell_bytes and is_aligned and address.terms else spacing)
    if pitch < cell_bytes:
        raise _UnfitError("an access may straddle two cells")
    return pitch


def constant_bytes(write: Operation) -> bytes | None:
    """What a store, fill or copy writes, if that is always the same."""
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


def _cells_set(array: LocalArray, start: int, data: bytes) -> dict[int, int]:
    width, end = bytes_for(array.cell_type.bits), start + len(data)
    if start < 0 or end > array.count * array.pitch:
        raise _UnfitError("a write runs past its end")
    if any(0 < edge % array.pitch < width for edge in (start, end)):
        raise _UnfitError("a write covers part of a cell")
    cells = {}
    for cell in range(-(-start // array.pitch), -(-end // array.pitch)):
        offset = cell * array.pitch - start
        cells[cell] = Constant(array.cell_type, int.from_bytes(data[offset : offset + width], "little")).value
    return cells
