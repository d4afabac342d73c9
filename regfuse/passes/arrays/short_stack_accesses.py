"""Emits a short stack's accesses, each behind a test of its offset.

    x = a[i]    =>    x = (load shared) if i is in a window else (load a[i])

The assembler makes predicated instructions of that. Where an access may reach several windows, the part of
the allocation where it is likely to fall is tested first, and the other tests are out of line.
"""

from collections.abc import Callable
from functools import partial
from math import gcd
from typing import NamedTuple

from regfuse.analysis.memory.escape import LocalAccess
from regfuse.passes.arrays.emit import join_pieces, load, pointer_add, split_value, store
from regfuse.passes.arrays.rewrite_accesses import INDEX
from regfuse.passes.arrays.short_stack_windows import Window
from regfuse.ssa.builder import Builder
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode, Predicate
from regfuse.ssa.transforms.edges import replace_incoming_block
from regfuse.ssa.types import FLAG, integer
from regfuse.ssa.values import Block, Constant, Operation, Value

_Arm = Callable[[], list[Value]]  # emits one way to make an access, and gives the lanes that it loads


class Columns(NamedTuple):
    """Shared memory in rows, each with one cell for every thread."""

    own: Value  # the address of the thread's cell in the first row
    threads: int
    cell_bytes: int


class Vector(NamedTuple):
    """Accesses to consecutive bytes, within one aligned block. Often there is only one."""

    lanes: list[LocalAccess]
    alignment: int
    extent: range
    windows: list[Window]  # those that it may reach
    likely_offset: int


def redirect_vectors(function: Function, vectors: list[Vector], columns: Columns) -> None:
    # The lanes are stored once the last is known, and loaded before the first is used.
    places = {each.lanes[-1 if each.lanes[0].is_write else 0].operation: each for each in vectors}
    old = [lane.operation for vector in vectors for lane in vector.lanes]
    cursor, replacements = _Cursor(), dict[Value, Value]()
    for block in function.blocks:
        operations, block.operations = block.operations, []
        cursor.enter(block)
        for operation in operations:
            if vector := places.get(operation):
                cursor.builder.location = operation.location
                loaded = _Redirection(cursor, columns, vector).emit()
                replacements |= zip((lane.operation for lane in vector.lanes), loaded, strict=False)
            cursor.block.operations.append(operation)
        for successor in cursor.block.successors:
            replace_incoming_block(successor, block, cursor.block)
    function.blocks = [*cursor.inline, *cursor.out_of_line]
    function.replace_uses(replacements)
    function.erase(old)


class _Cursor:
    """Emits code with branches, and lays its blocks out."""

    def __init__(self) -> None:
        self.inline, self.out_of_line = list[Block](), list[Block]()
        self._layout, self.builder = self.inline, Builder([])

    @property
    def block(self) -> Block:
        return self._layout[-1]

    def enter(self, block: Block) -> None:
        self._layout.append(block)
        self.builder.operations = block.operations

    def choose(self, flag: Value, then: _Arm, otherwise: _Arm, is_likely: bool = False) -> list[Value]:
        if isinstance(flag, Constant):
            return then() if flag.value else otherwise()
        heads, join, layout = (Block(), Block()), Block(), self._layout
        self.builder.branch(flag, *heads)
        results, ends = [], []
        for head, arm in zip(heads, (then, otherwise), strict=True):
            self._layout = self.out_of_line if is_likely and arm is otherwise else layout
            self.enter(head)
            results.append(arm())
            self.builder.jump(join)
            ends.append(self.block)
        self._layout = layout
        self.enter(join)
        for pair in zip(*results, strict=True):
            join.operations.append(Operation(Opcode.PHI, pair[0].type, list(pair), ends.copy()))
        return list(join.operations)


class _Redirection:
    """Of one vector, whose offset is `constant + index * scale`."""

    def __init__(self, cursor: _Cursor, columns: Columns, vector: Vector) -> None:
        self._cursor, self._builder, self._columns, self._vector = cursor, cursor.builder, columns, vector
        address, builder = vector.lanes[0].address, cursor.builder
        self._constant, self._scale = address.constant, address.step or columns.cell_bytes
        # The offset of an access is inside its allocation, so 32 bits tell any two of them apart.
        self._index: Value = Constant(INDEX, 0)
        for term in address.terms:
            narrow = builder.resize(term.value, INDEX, signed=True)
            self._index = builder.add(builder.mul(narrow, term.stride // self._scale), self._index)

    def emit(self) -> list[Value]:
        windows, extent, likely = self._vector.windows, self._vector.extent, self._vector.likely_offset
        if len(windows) == 1:
            return self._anywhere(windows)
        if home := next((each for each in windows if each.start <= likely < each.stop), None):
            direct: _Arm = partial(self._shared, self._window_offset(home))
            start, stop, windows = home.start, home.stop, [each for each in windows if each is not home]
        else:
            direct = self._local
            start = max((each.stop for each in windows if each.stop <= likely), default=extent.start)
            stop = min((each.start for each in windows if each.start > likely), default=extent.stop)
        others = partial(self._anywhere, windows)
        return self._cursor.choose(self._is_within(start, stop), direct, others, is_likely=True)

    def _anywhere(self, windows: list[Window]) -> list[Value]:
        builder, flags = self._builder, [self._is_within(each.start, each.stop) for each in windows]

        def shared() -> list[Value]:
            offset: Value = self._window_offset(windows[0])
            for flag, window in zip(flags[1:], windows[1:], strict=True):
                offset = builder.select(flag, self._window_offset(window), offset)
            return self._shared(offset)

        return self._cursor.choose(builder.any(flags), shared, self._local)

    def _is_within(self, start: int, stop: int) -> Value:
        if start <= self._vector.extent.start and self._vector.extent.stop <= stop:
            return Constant(FLAG, 1)
        low, high = (-((self._constant - edge) // self._scale) for edge in (start, stop))
        if high <= low:
            return Constant(FLAG, 0)
        return self._builder.compare(Predicate.ULT, self._builder.add(self._index, -low), high - low)

    def _window_offset(self, window: Window) -> Constant:
        return Constant(INDEX, (self._constant - window.start + window.place) * self._columns.threads)

    def _local(self) -> list[Value]:
        lanes, clones = self._vector.lanes, list[Value]()
        for lane in lanes:
            clone = lane.operation.clone()
            distance = lane.address.constant - self._constant
            clone.operands[0] = pointer_add(self._builder, lanes[0].pointer, distance)
            self._builder.operations.append(clone)
            clones.append(clone)
        return [] if lanes[0].is_write else clones

    def _shared(self, window_offset: Value) -> list[Value]:
        """The thread's byte `n` is at `(n - n % cell_bytes) * threads + own + n % cell_bytes`."""
        builder, (own, threads, cell) = self._builder, self._columns
        within: Value = Constant(INDEX, 0 if self._vector.alignment >= cell else self._constant % cell)
        if self._vector.alignment < cell and self._scale % cell:
            within = builder.and_(builder.add(builder.mul(self._index, self._scale), within), cell - 1)
        first = pointer_add(builder, own, builder.mul(self._index, self._scale * threads))
        # A constant comes last, where the instruction encodes it for free.
        first = pointer_add(builder, first, builder.add(builder.mul(within, 1 - threads), window_offset))
        loaded: list[Value] = []
        for lane in self._vector.lanes:
            distance, starts = lane.address.constant - self._constant, range(0, lane.size, cell)
            rows = (divmod(distance + start, cell) for start in starts)
            places = [
                (
                    pointer_add(builder, first, row * cell * threads + byte),
                    gcd(cell, byte, self._vector.alignment),
                )
                for row, byte in rows
            ]
            assert lane.type
            is_whole, piece = len(places) == 1, integer(8 * cell)
            if lane.is_write:
                value = lane.operation.operands[1]
                pieces = [value] if is_whole else split_value(builder, value, starts, piece)
                for (pointer, alignment), each in zip(places, pieces, strict=True):
                    store(builder, pointer, each, alignment)
            else:
                pieces = [
                    load(builder, at, lane.type if is_whole else piece, aligned) for at, aligned in places
                ]
                loaded.append(pieces[0] if is_whole else join_pieces(builder, pieces, lane.type))
        return loaded
