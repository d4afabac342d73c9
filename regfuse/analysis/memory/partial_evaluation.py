"""Partial evaluation of addresses and of the data that is copied between them.

Each value is a known number, a known distance from an address, or bytes of which some have a known origin.
A loop of one block is run trip by trip, for as long as its exit test is known.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.evaluate import evaluate, holds
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import (
    ARITHMETIC,
    CASTS,
    AddressTest,
    ArgumentField,
    Opcode,
    Projection,
    ReadOnlyLoad,
    ScalarAccess,
    Scaling,
    Trait,
)
from regfuse.ssa.types import as_signed
from regfuse.ssa.values import Block, Constant, Operation, ReadOnlyMemory, Symbol, Value

_MOST_STEPS = 100_000


class Byte(NamedTuple):
    """One byte of read-only memory, or of an integer."""

    source: ReadOnlyMemory | Value
    offset: int


Origin = Byte | int  # an integer is the byte itself


class Number(NamedTuple):
    """An unsigned integer, or with a base, the address that is this far from the start of that."""

    offset: int
    base: ReadOnlyMemory | Value | None = None


class PartialEvaluator:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._numbers: dict[Value, Number | None] = {}
        self._origins: dict[Value, Sequence[Origin | None]] = {}  # of the lowest bytes

    def number(self, value: Value) -> Number | None:
        if isinstance(value, Constant):
            return Number(value.value)
        if isinstance(value, Symbol):
            memory = self._function.read_only.get(value.payload)
            return Number(0, memory) if memory else None
        return self._numbers.get(value)

    def origins(self, value: Value) -> list[Origin]:
        """Of each byte of an integer, lowest first. Where nothing more is known, that is the integer."""
        return [Byte(value, n) if each is None else each for n, each in enumerate(self._known_bytes(value))]

    def run(self, operations: Iterable[Operation]) -> None:
        """Evaluates these in turn, phis aside. Their operands must have had their turn."""
        for operation in operations:
            if operation.opcode is not Opcode.PHI:
                self._numbers[operation] = self._number_from(operation)
                self._origins[operation] = self._origins_from(operation)

    def trips(self, flow: ControlFlow, loop: Block, code: Sequence[Operation]) -> Iterator[bool]:
        """Runs this part of the loop's code, and yields True after each trip. False means it can't go on."""
        branch, phis = loop.terminator, [operation for operation in code if operation.opcode is Opcode.PHI]
        sources = [block for block in flow.predecessors[loop] if block is not loop]
        for _ in range(_MOST_STEPS // len(code) if branch.opcode is Opcode.BRANCH else 0):
            arriving = [{self.number(phi.incoming_value(source)) for source in sources} for phi in phis]
            for phi, numbers in zip(phis, arriving, strict=True):
                self._numbers[phi] = numbers.pop() if len(numbers) == 1 else None
            self.run(code)
            if not (flag := self.number(branch.operands[0])):
                break
            yield True
            if branch.targets[1 - flag.offset] is not loop:
                return
            sources = [loop]
        yield False

    def _number_from(self, operation: Operation) -> Number | None:
        opcode, detail = operation.opcode, operation.detail
        if opcode is Opcode.LOCAL:
            return Number(0, operation)
        numbers = [number for number in map(self.number, operation.operands) if number]
        if not numbers or len(numbers) < len(operation.operands):
            return None
        (first, *rest), bits = numbers, operation.operands[0].type.bits
        if opcode in (Opcode.ADDRESS_CAST, Opcode.FREEZE):
            return first if bits == operation.type.bits else None
        if opcode is Opcode.SELECT:
            return rest[1 - first.offset]
        if isinstance(detail, AddressTest) and first.base is rest[0].base:
            is_inside = min(first.offset, rest[0].offset) >= 0
            return Number(holds(detail.predicate, first.offset, rest[0].offset, bits)) if is_inside else None
        if any(number.base for number in rest):
            return None
        if first.base and (isinstance(detail, Scaling) or opcode is Opcode.ADD):
            scaling = detail if isinstance(detail, Scaling) else Scaling(0, (1,))
            terms = zip(rest, operation.operands[1:], scaling.strides, strict=True)
            moved = sum(as_signed(n.offset, index.type.bits) * stride for n, index, stride in terms)
            return Number(first.offset + scaling.constant + moved, first.base)
        if first.base or opcode not in ARITHMETIC:
            return None
        result = evaluate(opcode, detail, [number.offset for number in numbers], bits, operation.type.bits)
        return None if result is None else Number(result)

    def _known_bytes(self, value: Value) -> list[Origin | None]:
        size = value.type.bits // 8
        if (number := self.number(value)) and not number.base:
            return list(number.offset.to_bytes(size + 1, "little")[:size])
        return [*self._origins.get(value, ()), *[None] * size][:size]

    def _origins_from(self, operation: Operation) -> Sequence[Origin | None]:
        """Compilers widen what they copy, and join small fields into words or take them out of one."""
        opcode, operands = operation.opcode, operation.operands
        if isinstance(operation.detail, Projection) and isinstance(load := operands[0], Operation):
            return self._loaded(load, operation.detail.index)
        if opcode not in ARITHMETIC or any(each.type.bits % 8 for each in (operation, *operands)):
            return self._loaded(operation, 0)
        left, right = self._known_bytes(operands[0]), self._known_bytes(operands[-1])
        if opcode in CASTS:
            return left + [0] * (operation.type.bits // 8) if opcode is Opcode.ZEXT else left
        if opcode in (Opcode.OR, Opcode.AND):
            neutral = 0 if opcode is Opcode.OR else 0xFF
            return [_combined(pair, neutral) for pair in zip(left, right, strict=True)]
        amount = operands[1].value if isinstance(operands[1], Constant) else 1
        if opcode in (Opcode.SHL, Opcode.LSHR) and amount % 8 == 0 and amount < operation.type.bits:
            zeros = [0] * (amount // 8)
            return [*zeros, *left] if opcode is Opcode.SHL else [*left[len(zeros) :], *zeros]
        return ()

    def _loaded(self, load: Operation, element: int) -> Sequence[Origin]:
        function, detail = self._function, load.detail
        if not (size := read_only_size(load)):
            return ()
        if isinstance(detail, ArgumentField):
            place = Number(detail.offset, function.read_only.get(function.arguments[detail.position].name))
        else:
            place = self.number(load.operands[0]) or Number(0)
        memory, start = place.base, place.offset + element * size
        if not isinstance(memory, ReadOnlyMemory) or not 0 <= start <= memory.size - size:
            return ()
        return [Byte(memory, start + n) for n in range(size)]


def read_only_size(operation: Operation) -> int:
    """The bytes that a load of memory which can't change reads for each result. 0 for any other operation."""
    if isinstance(detail := operation.detail, ArgumentField | ReadOnlyLoad):
        return detail.bits // 8
    return detail.size if isinstance(detail, ScalarAccess) and Trait.INVARIANT in operation.traits else 0


def _combined(pair: tuple[Origin | None, Origin | None], neutral: int) -> Origin | None:
    if neutral in pair:
        return pair[pair[0] == neutral]
    return neutral ^ 0xFF if neutral ^ 0xFF in pair else None
