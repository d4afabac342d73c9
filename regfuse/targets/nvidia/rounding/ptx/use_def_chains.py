"""Use-def chains from an operand to its products, through copies, negations, selects and local memory."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from regfuse.formats.ptx.effects import is_asynchronous
from regfuse.formats.ptx.syntax import lanes
from regfuse.targets.nvidia.rounding.ptx.body import PtxBody, ScopedName
from regfuse.targets.nvidia.rounding.ptx.float_ops import TYPES, FloatOp
from regfuse.targets.nvidia.rounding.ptx.store_forwarding import LocalSlot, StoreForwarding
from regfuse.targets.nvidia.rounding.reaching_definitions import ENTRY


class Lane(NamedTuple):
    """One of the values that `mov` has packed into a register."""

    register: ScopedName
    lane: int


Place = ScopedName | LocalSlot | Lane
LinkKind = Literal["product", "copy", "negation", "absolute", "select", "other"]


class ChainLink(NamedTuple):
    """How an instruction gives a place its value."""

    kind: LinkKind
    sources: tuple[Place | str, ...] = ()  # a string is a literal


UseDefChain = dict[tuple[int, Place], ChainLink]


def products(chain: UseDefChain) -> set[int]:
    """The positions of the multiplies that the chain starts from."""
    return {position for (position, _), step in chain.items() if step.kind == "product"}


class UseDefChains:
    def __init__(self, body: PtxBody) -> None:
        self._body, self._memory = body, StoreForwarding(body)
        self._chains: dict[tuple[int, int, FloatOp], UseDefChain] = {}

    def chain(self, position: int, side: int, multiply: FloatOp) -> UseDefChain:
        """Every step on the way to this operand. Empty if no such multiply's result can be followed there."""
        if (key := (position, side, multiply)) not in self._chains:
            self._chains[key] = self._traced(*key)
        return self._chains[key]

    def constant_factors(self, position: int) -> Iterator[tuple[int, float]]:
        """Each way in which the instruction is one of its operands times a constant."""
        op, operands = self._body.floats[position], self._body.instructions[position].operands
        for side in op.multiplied_sides:
            if factor := self._body.constant(position, operands[3 - side], op.type):
                yield side, factor if op.name == "mul" else 1 / factor

    def copied(self, position: int) -> tuple[str, bool] | None:
        """The operand that a float instruction only passes on, and whether it negates it."""
        op, operands = self._body.floats[position], self._body.instructions[position].operands
        if op.name in ("neg", "cvt") and not op.sat:
            return operands[1], op.name == "neg"
        factors = () if op.sat else self.constant_factors(position)
        return next(((operands[side], factor < 0) for side, factor in factors if abs(factor) == 1), None)

    def _traced(self, position: int, side: int, multiply: FloatOp) -> UseDefChain:
        chain = UseDefChain()
        operands = self._body.instructions[position].operands[side : side + 1]
        pending: list[tuple[int, Place]] = [
            (position, symbol) for each in operands if (symbol := self._body.symbol(position, each))
        ]
        while pending:
            reader, place = pending.pop()
            for writer in self._writers(reader, place):
                if (writer, place) not in chain:
                    if not (step := writer != ENTRY and self._step(writer, place, multiply)):
                        return {}
                    chain[writer, place] = step
                    pending += ((writer, source) for source in step.sources if not isinstance(source, str))
        return chain if products(chain) else {}

    def _writers(self, reader: int, place: Place) -> frozenset[int]:
        if isinstance(place, LocalSlot):
            return self._memory.stores(place, reader)
        register = place.register if isinstance(place, Lane) else place
        found = self._body.reaching.of(register, reader)
        return found if register.scope < 0 else found - {ENTRY}  # only a parameter starts with a value

    def _step(self, writer: int, place: Place, multiply: FloatOp) -> ChainLink | None:
        """None where the place's new value can't be copied."""
        body, size = self._body, TYPES[multiply.type].size
        guard, opcode, operands = body.instructions[writer][:3]
        if isinstance(place, LocalSlot):
            return self._passing("copy", writer, self._memory.moved(writer)[place])
        if isinstance(place, Lane):
            packed = lanes(operands[-1])
            is_packing = opcode == f"mov.b{8 * size * len(packed)}"
            return self._passing("copy", writer, packed[place.lane]) if is_packing else None
        if (
            place.name not in (lanes(operands[0]) or operands[0].split("|"))
            or is_asynchronous(opcode)
            or (guard and body.symbols(writer, guard)[0] in body.results[writer])
        ):
            return None
        name, op = opcode.partition(".")[0], body.floats.get(writer)
        if name in ("ld", "mov"):
            source = self._moved_from(writer, place, size)
            return ChainLink("copy", (source,)) if source else ChainLink("other")
        if name == "selp":
            return self._passing("select", writer, *operands[1:3])
        if op and op.type == multiply.type and op.ftz <= multiply.ftz and not op.sat:
            if copy := self.copied(writer):
                return self._passing("negation" if copy[1] else "copy", writer, copy[0])
            if name == "abs" and self._is_square(writer, operands[1]):  # the assembler drops that
                return self._passing("absolute", writer, operands[1])
            if op.is_product and op.multiply == multiply:
                return ChainLink("product")
        return ChainLink("other")

    def _moved_from(self, position: int, register: ScopedName, size: int) -> Place | None:
        body = self._body
        opcode, (result, source, *_) = body.instructions[position][1:3]
        if opcode.startswith("ld"):
            slots = (slot for slot, text in self._memory.moved(position).items() if text == register.name)
            return next(
                (each for each in slots if each.size == size and self._memory.stores(each, position)), None
            )
        definitions, symbol = body.definitions(position, source), body.symbol(position, source)
        if not symbol or not definitions or ENTRY in definitions:
            return None
        if not (unpacked := lanes(result)):
            return symbol
        is_packed = all(len(lanes(body.instructions[at].operands[-1])) == len(unpacked) for at in definitions)
        return Lane(symbol, unpacked.index(register.name)) if is_packed else None

    def _passing(self, kind: LinkKind, position: int, *operands: str) -> ChainLink | None:
        sources = tuple(self._body.symbol(position, each) or each for each in operands)
        is_element = any(isinstance(each, str) and self._body.symbols(position, each) for each in sources)
        return None if is_element else ChainLink(kind, sources)

    def _is_square(self, position: int, operand: str) -> bool:
        if (source := self._body.origin(position, operand)[0]) is None:
            return False
        opcode, operands = self._body.instructions[source][1:3]
        return (
            opcode.startswith("mul.") and len({self._body.origin(source, each) for each in operands[1:]}) == 1
        )
