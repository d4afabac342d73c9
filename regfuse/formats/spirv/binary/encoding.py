"""Encodes and decodes a module's physical layout: a header and instructions, as words in either byte order.

An instruction keeps every word that it was read with, so encoding it gives the same words back.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from regfuse.formats.spirv.binary.grammar import core_grammar
from regfuse.support import limits
from regfuse.support.errors import InputError

MAGIC = 0x07230203
HEADER_WORDS = 5
LATEST_MINOR = 6
_BYTE_ORDERS = {struct.pack(f"{order}I", MAGIC): order for order in "<>"}

Words = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class ModuleHeader:
    byte_order: str  # as `struct` spells it
    version_word: int
    generator: int
    bound: int  # every id is below this
    schema: int

    @property
    def version(self) -> tuple[int, int]:
        return self.version_word >> 16 & 0xFF, self.version_word >> 8 & 0xFF


@dataclass(frozen=True, slots=True)
class SpirvInstruction:
    name: str  # "OpIAdd"; for an extended instruction its own name, such as "UMin"
    opcode: int
    type: int = 0  # ids start at 1, so 0 says that there is none
    result: int = 0
    words: Words = ()  # whatever follows those two
    id_positions: Words = ()  # which of the words are ids
    family: str = ""  # the grammar's class; for an extended instruction, the name of its set
    offset: int = 0  # in words, from the start of the module
    understood: bool = True  # if not, there may be ids among the words that nothing here knows of

    @property
    def ids(self) -> list[int]:
        return [self.words[position] for position in self.id_positions]

    @property
    def possible_ids(self) -> Sequence[int]:
        """Its ids, or all of its words if it is not understood."""
        return self.ids if self.understood else self.words


def instruction(name: str, *words: int, type: int = 0, result: int = 0) -> SpirvInstruction:
    """A new core instruction, complete enough to be encoded."""
    return SpirvInstruction(name, core_grammar().instructions.numbers[name], type, result, words)


def is_binary(data: bytes) -> bool:
    return data[:4] in _BYTE_ORDERS


def malformed(offset: int, cause: str) -> InputError:
    return InputError(
        f"invalid SPIR-V at word {offset}: {cause}",
        "Check that the file is complete, and compile the shader again.",
    )


def check_version(major: int, minor: int, line: int | None = None) -> None:
    if major != 1 or minor > LATEST_MINOR:
        remedy = f"Compile it for a version from 1.0 to 1.{LATEST_MINOR}, or upgrade regfuse."
        raise InputError(f"SPIR-V {major}.{minor} is not supported", remedy, line=line)


def unpack(data: bytes) -> tuple[ModuleHeader, Words]:
    """The header, and all of the module's words."""
    if not is_binary(data):
        raise malformed(0, "the magic number is missing")
    count = len(data) // 4
    if len(data) % 4:
        raise malformed(count, "the file ends in the middle of a word")
    if count < HEADER_WORDS:
        raise malformed(count, "the file ends in the middle of the header")
    order = _BYTE_ORDERS[data[:4]]
    words = struct.unpack(f"{order}{count}I", data)
    header = ModuleHeader(order, *words[1:HEADER_WORDS])
    if header.version_word & 0xFF0000FF:
        raise malformed(1, f"{header.version_word:#010x} is not a version")
    check_version(*header.version)
    if header.bound > limits.SPIRV_ID_BOUND:
        cause = f"the ids run up to {header.bound:,}, and SPIR-V's limit is {limits.SPIRV_ID_BOUND:,}"
        raise InputError(cause, "Renumber them with `spirv-opt --compact-ids`.")
    return header, words


def in_host_order(data: bytes) -> bytes:
    """The module in little-endian words, as drivers and tools on every supported host take it."""
    header, words = unpack(data)
    return data if header.byte_order == "<" else struct.pack(f"<{len(words)}I", *words)


def split(words: Words) -> Iterator[tuple[int, int, Words]]:
    """Each instruction's offset, opcode and other words."""
    offset = HEADER_WORDS
    while offset < len(words):
        length, opcode = divmod(words[offset], 1 << 16)
        if length == 0:
            raise malformed(offset, "an instruction has a length of zero")
        if offset + length > len(words):
            raise malformed(offset, f"the file ends in the middle of an instruction of {length} words")
        yield offset, opcode, words[offset + 1 : offset + length]
        offset += length


def encode(header: ModuleHeader, instructions: Iterable[SpirvInstruction]) -> bytes:
    words = [MAGIC, header.version_word, header.generator, header.bound, header.schema]
    for item in instructions:
        rest = [*filter(None, (item.type, item.result)), *item.words]
        words += [len(rest) + 1 << 16 | item.opcode, *rest]
    return struct.pack(f"{header.byte_order}{len(words)}I", *words)


def decode_string(words: Sequence[int]) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode(errors="replace")


def encode_string(text: str) -> Words:
    data = text.encode()
    count = len(data) // 4 + 1
    return struct.unpack(f"<{count}I", data.ljust(4 * count, b"\0"))


def decode_number(words: Sequence[int], bits: int) -> int:
    return sum(word << 32 * index for index, word in enumerate(words)) & (1 << bits) - 1


def encode_number(value: int, bits: int) -> Words:
    """A literal's words. A negative value is sign-extended to whole words, as a signed type requires."""
    return tuple(value >> shift & 0xFFFFFFFF for shift in range(0, bits, 32))
