"""Narrows the cells of a local array of integers to 8 or 16 bits, if its values allow. It stays in memory.

    int a[64] ; a[i] = x & 63 ; y = a[j]    =>    char a[64] ; a[i] = trunc (x & 63) ; y = zext a[j]

If its range holds only provided that unwritten cells lie in it too, the array is filled to make that true.
"""

from dataclasses import dataclass, replace

from regfuse.analysis.floats.rounding_hazards import editing_hazard
from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.addresses import Address
from regfuse.analysis.memory.integer_arrays import LocalArray
from regfuse.analysis.ranges.value_ranges import Ranges
from regfuse.passes.arrays.bitfield_cells import cell_number
from regfuse.passes.arrays.emit import insertion_points, load, pointer_add, store
from regfuse.passes.encoding import Encoding
from regfuse.passes.result import PassResult
from regfuse.ssa.builder import Builder
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.source_names import describe_local
from regfuse.ssa.transforms.dead_code import remove_dead_values, remove_unreachable_blocks
from regfuse.ssa.types import integer
from regfuse.ssa.values import Constant, Operation, Value
from regfuse.support.wording import counted

_WIDTHS = (8, 16)
_WIDEST_STORE = 8
_MOST_BYTES_WRITTEN_OUT = 2048  # constants are written by straight-line code


@dataclass(frozen=True, kw_only=True)
class NarrowCells:
    def run(self, function: Function, machine: Machine) -> PassResult:
        if not machine.has_byte_addresses or not function.has(Opcode.LOCAL):
            return PassResult()
        remove_unreachable_blocks(function)
        narrowed = _choose(Analyses(function))
        done = [
            f"{describe_local(function, each.array.storage)}: {counted(each.array.count, 'cell')} holding "
            f"{each.values} take {each.type.bits} bits each, in local memory"
            for each in narrowed
        ]
        if narrowed:
            _rewrite(function, narrowed)
        return PassResult(bool(narrowed), done)


class _NarrowedArray:
    """An array with its new allocation, and the code that accesses that."""

    def __init__(self, array: LocalArray, ranges: Ranges, encoding: Encoding, is_filled: bool) -> None:
        self.array, self.values, self.type = array, ranges.cells(array), integer(encoding.bits)
        self._encoding, self._is_filled, self._width = encoding, is_filled, encoding.bits // 8
        old, size = array.storage, array.count * self._width
        self.storage = Operation(old.opcode, old.type, detail=size, traits=old.traits, name=old.name)

    def replace(self, builder: Builder, operation: Operation) -> Value | None:
        """Emits what stands for one of the array's operations, and returns its value."""
        array = self.array
        if operation in array.loads:
            field = load(builder, self._cell(builder, array.loads[operation]), self.type, self._width)
            return self._encoding.decode(builder, field, array.cell_type)
        if operation in array.stores:
            field = self._encoding.encode(builder, operation.operands[1], self.type, well_defined=True)
            store(builder, self._cell(builder, array.stores[operation]), field, self._width)
        elif operation in array.presets:
            self._preset(builder, array.presets[operation])
        elif operation is array.storage:
            builder.operations.append(self.storage)
            if not any(marker.detail for marker in array.aliases.markers):
                self._fill(builder)
        elif operation.opcode is Opcode.LIFETIME:
            builder.operations.append(replace(operation, operands=[self.storage]))
            if operation.detail:
                self._fill(builder)
        return None

    def _fill(self, builder: Builder) -> None:
        if self._is_filled:
            self._preset(builder, dict.fromkeys(range(self.array.count), self.values.umin))

    def _preset(self, builder: Builder, cells: dict[int, int]) -> None:
        data = {
            cell * self._width + number: byte
            for cell, value in sorted(cells.items())
            for number, byte in enumerate(self._field(value).to_bytes(self._width, "little"))
        }
        while data:
            start, size = next(iter(data)), _WIDEST_STORE
            while start % size or any(start + number not in data for number in range(size)):
                size //= 2
            word = int.from_bytes(bytes(data.pop(start + number) for number in range(size)), "little")
            store(builder, pointer_add(builder, self.storage, start), Constant(integer(8 * size), word), size)

    def _field(self, value: int) -> int:
        return self._encoding.field_for(Constant(self.array.cell_type, value))

    def _cell(self, builder: Builder, address: Address) -> Value:
        number = cell_number(builder, self.array, address)
        return pointer_add(builder, self.storage, builder.mul(number, self._width))


def _choose(analyses: Analyses) -> list[_NarrowedArray]:
    candidates = [
        array
        for array in analyses.locals.arrays
        if any(address.terms for address in (*array.loads.values(), *array.stores.values()))
        if not editing_hazard(analyses, [array.storage], (*array.loads, *array.stores))
    ]
    if not candidates:
        return []
    plain = {array: _encoding(array, analyses.ranges, is_filled=False) for array in candidates}
    ranges = analyses.ranges
    filled = [array for array in candidates if not array.initializers and not plain[array]]
    while filled:
        assumed = Ranges(analyses.flow, analyses.locals.arrays, taken_as_set=filled)
        if (kept := [array for array in filled if _encoding(array, assumed, is_filled=True)]) == filled:
            ranges = assumed
            break
        filled = kept
    encodings = {array: _encoding(array, ranges, array in filled) for array in candidates}
    return [
        _NarrowedArray(array, ranges, found, array in filled) for array, found in encodings.items() if found
    ]


def _encoding(array: LocalArray, ranges: Ranges, is_filled: bool) -> Encoding | None:
    """The narrowest encoding that holds the array's values, if that is narrower than its cells."""
    values = ranges.cells(array)
    if values.is_empty:
        return None
    written = array.count if is_filled else max(map(len, array.presets.values()), default=0)
    for bits in _WIDTHS:
        if bits < array.cell_type.bits and written * bits // 8 <= _MOST_BYTES_WRITTEN_OUT:
            # A base or a scale costs an instruction at each access, and so is the second choice.
            encoding = Encoding(bits) if values.umax >> bits == 0 else Encoding.for_range(values)
            if encoding.bits <= bits:
                return replace(encoding, bits=bits)
    return None


def _rewrite(function: Function, narrowed: list[_NarrowedArray]) -> None:
    owner = {operation: each for each in narrowed for operation in each.array.aliases.operations}
    replacements: dict[Value, Value] = {}
    for block in function.blocks:
        for builder, operation in insertion_points(block):
            each = owner.get(operation)
            if each and (value := each.replace(builder, operation)):
                replacements[operation] = value
    for each in narrowed:
        if name := function.source_names.get(each.array.storage):
            function.source_names[each.storage] = name
    function.replace_uses(replacements)
    function.erase(owner)
    remove_dead_values(function)
