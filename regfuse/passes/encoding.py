"""Encodes a small integer as a bitfield, and emits the code that inserts and extracts it.

Packing and the array passes share it. Whatever a value turns out to be, poison included, writing it touches
only its own field.
"""

from dataclasses import dataclass

from regfuse.analysis.ranges.domain import Range
from regfuse.ssa.builder import Builder
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import Type, all_ones
from regfuse.ssa.values import Constant, Value, produced_by


@dataclass(frozen=True, slots=True)
class Encoding:
    """A field of `bits` bits that stands for the value `base + field * scale`, modulo the value's width."""

    bits: int
    base: int = 0
    scale: int = 1  # a power of two, unless only constants are ever encoded

    @staticmethod
    def for_range(values: Range) -> "Encoding":
        """The narrowest encoding that covers these values."""
        if values.is_empty or values.only_value is not None:
            return Encoding(1, 0 if values.is_empty else values.umin)
        shift, (low, high) = values.known_low_bits, values.tightest
        bits = ((high - low) >> shift).bit_length()
        # Where it takes no more bits, leave out the base, which costs an addition at every use.
        fits_unbiased = (values.umax >> shift).bit_length() == bits
        return Encoding(bits, values.umin & all_ones(shift) if fits_unbiased else low, 1 << shift)

    @property
    def shift(self) -> int:
        return self.scale.bit_length() - 1

    def covers(self, values: Range) -> bool:
        """Whether every one of these values comes back from its field as it went in."""
        span = (self.base, self.base + all_ones(self.bits) * self.scale)
        low = all_ones(self.shift)
        encodable = Range.within(values.bits, span, zeros=~self.base & low, ones=self.base & low)
        return values.meet(encodable) == values

    def field_for(self, constant: Constant) -> int:
        distance = (constant.value - self.base) & all_ones(constant.type.bits)
        return distance // self.scale & all_ones(self.bits)

    def encode(self, builder: Builder, value: Value, word: Type, well_defined: bool) -> Value:
        """The field in the low bits of a word. The bits above it hold anything, but never poison."""
        if isinstance(value, Constant):
            return Constant(word, self.field_for(value))
        value = value if well_defined else builder.freeze(value)
        return builder.resize(builder.lshr(builder.add(value, -self.base), self.shift), word)

    def decode(self, builder: Builder, shifted_word: Value, type: Type) -> Value:
        """The value whose field is in the low bits of this word."""
        narrow = builder.resize(shifted_word, type) if type.bits < shifted_word.type.bits else shifted_word
        field = builder.resize(builder.and_(narrow, all_ones(self.bits)), type)
        is_shift = self.scale == 1 << self.shift
        scaled = builder.shl(field, self.shift) if is_shift else builder.mul(field, self.scale)
        return builder.add(scaled, self.base)

    def step(
        self, builder: Builder, addend: Value, negate: bool, word: Type, well_defined: bool
    ) -> Value | None:
        """What to add to the field to add this to the value, as a signed word."""
        if isinstance(addend, Constant):
            amount = -addend.signed if negate else addend.signed
            return None if amount % self.scale else Constant(word, amount // self.scale)
        if self.scale != 1:
            return None
        step = builder.resize(addend if well_defined else builder.freeze(addend), word, signed=True)
        return builder.sub(Constant(word, 0), step) if negate else step


def blend(builder: Builder, word: Value, incoming: Value, mask: Value) -> Value:
    """The word, with the bits under the mask taken from `incoming`."""
    if isinstance(mask, Constant) and (isinstance(word, Constant) or isinstance(incoming, Constant)):
        return builder.or_(builder.and_(word, ~mask.value), builder.and_(incoming, mask))
    # Naming the mask once lets this be a single three-input instruction.
    return builder.xor(word, builder.and_(builder.xor(word, incoming), mask))


def addend_position(total: Value, operands: list[Value], old: Value) -> int | None:
    """Where the other operand is, if `total`, with these operands, adds to `old` or subtracts from it."""
    if not (operation := produced_by(total, Opcode.ADD, Opcode.SUB)):
        return None
    if operands[0] is old:
        return 1
    return 0 if operands[1] is old and operation.opcode is Opcode.ADD else None
