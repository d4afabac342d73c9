"""The dataflow graph of the float operations in a section of machine code.

Moves, selects and spills are seen through, so the graph doesn't depend on scheduling or register allocation.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from regfuse.targets.nvidia.rounding.reaching_definitions import ENTRY
from regfuse.targets.nvidia.rounding.sass.disassembly import (
    SassInstruction,
    SassSection,
    frame_slots,
    registers,
    width,
)

_ARITHMETIC = re.compile(r"U?([FDH])(ADD|MUL|FMA)2?(?:_32I|32I)?")
_MOVE = re.compile(r"U?MOV|R2UR|IMAD\.MOV|IMAD\.U32$")
_SELECT = re.compile(r"U?(?:F?SEL|PRMT)\b")
_READER = re.compile(r"ST[GS]?$|RED|ATOM|U?F2[FI]|FRND|U?[FDH]SETP|[FH]MNMX|SHFL")
_NUMBER = re.compile(r"[-+]?(?:\d|INF|QNAN|SNAN)")


class SassSource(NamedTuple):
    """Where an operand may come from."""

    position: int | None  # of the instruction that makes it; None for a constant
    text: str  # the register that it writes; or the constant, without its sign
    negated: bool = False
    absolute: bool = False

    @property
    def is_constant(self) -> bool:
        """Bank 2 holds the assembler's own constants. The others have arguments and variables."""
        return self.position is None and ("[" not in self.text or self.text.startswith("c[0x2]"))


SassOperand = frozenset[SassSource]


class SassFloatOp(NamedTuple):
    """A float instruction in its simplest form, with the sources of each operand."""

    line: int
    kind: str  # "ADD", "MUL", "FMA", or a function such as "MUFU.RCP"
    modifiers: tuple[str, ...]  # its type among them
    operands: tuple[SassOperand, ...]  # an FMA's addend is last
    is_constant: bool  # whether the assembler could have folded it


class FloatGraph:
    def __init__(self, section: SassSection) -> None:
        self.instructions = section.instructions
        self._reaching = section.reaching
        self._forms = {at: form for at, each in enumerate(self.instructions) if (form := _arithmetic(each))}
        self._sources: dict[tuple[int, str], SassOperand] = {}
        self.operations: dict[int, SassFloatOp] = {}
        self.by_line: dict[int, list[SassFloatOp]] = defaultdict(list)
        for position, (kind, modifiers, operands) in self._forms.items():
            if kind != "COPY" and (line := self.instructions[position].line):
                sources = tuple(self._operand(position, operand) for operand in operands)
                is_constant = kind in ("ADD", "MUL") and all(map(self._is_constant, sources))
                self.operations[position] = SassFloatOp(line, kind, modifiers, sources, is_constant)
                self.by_line[line].append(self.operations[position])

    def readers(self) -> Iterator[tuple[SassInstruction, list[SassOperand]]]:
        """The stores, comparisons and conversions, which is where the results go."""
        for position, each in enumerate(self.instructions):
            if each.line and _READER.match(each.name):
                is_store = each.operands[0].endswith("]")
                count = width(each.opcode) if is_store else 1
                read = (
                    name
                    for text in each.operands[1 + (each.name == "SHFL") :]
                    for name in registers(text, count)
                )
                yield each, [self._operand(position, name) for name in read]

    def _is_constant(self, operand: SassOperand) -> bool:
        return all(
            each.is_constant
            or (each.position in self.operations and self.operations[each.position].is_constant)
            for each in operand
        )

    def _operand(self, reader: int, text: str) -> SassOperand:
        if (reader, text) not in self._sources:
            found, pending = set[SassSource](), [(reader, text, False, False)]
            if ".F32x2" in text:  # which stands for both of two operations on single floats
                pending += (
                    (reader, re.sub(r"U?R\d+", name, text), False, False) for name in registers(text, 2)[1:]
                )
            seen = set(pending)
            while pending:
                position, operand, negated, absolute = pending.pop()
                negated ^= operand.startswith("-") and not absolute
                absolute |= "|" in operand
                bare = operand.strip("+-|")
                name = bare if bare.startswith("frame") else next(iter(registers(bare)), None)
                if not name:
                    found.add(SassSource(None, bare, negated, absolute))
                for writer in self._reaching.of(name, position) if name else ():
                    copied = self._copied(writer, name) if name and writer != ENTRY else []
                    if not copied:
                        found.add(SassSource(writer, name or "", negated, absolute))
                    new = {(writer, each, negated, absolute) for each in copied} - seen
                    seen |= new
                    pending += new
            self._sources[reader, text] = frozenset(found)
        return self._sources[reader, text]

    def _copied(self, position: int, name: str) -> list[str]:
        """The operands that this instruction passes on to the register or slot."""
        each = self.instructions[position]
        if form := self._forms.get(position):
            return list(form[2]) if form[0] == "COPY" else []
        count = width(each.opcode)
        if each.name == "STL":
            stored = registers(each.operands[1], count) or ["RZ"] * count
            return [stored[frame_slots(each.operands[0], count).index(name)]]
        if each.name == "LDL":
            index = registers(each.operands[0], count).index(name)
            return frame_slots(each.operands[1], count)[index : index + 1]
        if each.name in ("LDC", "ULDC", "LDCU") and "R" not in each.operands[1]:
            return [f"{each.operands[1]} {registers(each.operands[0], count).index(name) or ''}".strip()]
        if each.name == "CS2R":
            return ["RZ"] if each.operands[1] == "SRZ" else []
        if _MOVE.match(each.opcode) and name in (written := registers(each.operands[0], count)):
            if each.name == "IMAD" and "RZ" not in each.operands[1:3]:
                return []
            moved = each.operands[-1 if each.name in ("IMAD", "R2UR") else 1]
            return [registers(moved, count)[written.index(name)] if count > 1 and registers(moved) else moved]
        if _SELECT.match(each.opcode):
            return [each.operands[1], each.operands[3 if "PRMT" in each.name else 2]]
        return []


def _arithmetic(instruction: SassInstruction) -> tuple[str, tuple[str, ...], tuple[str, ...]] | None:
    """Its kind, modifiers and operands, in the simplest form that gives the same value."""
    if instruction.name == "MUFU":
        return instruction.opcode, (), instruction.operands[1:]
    found, modifiers = _ARITHMETIC.fullmatch(instruction.name), instruction.opcode.split(".")[1:]
    if not found or "F32" in modifiers:  # which converts a half
        return None
    kind, operands = found[2], [re.sub(r"^(-?)U?RZ.*", r"\g<1>0", each) for each in instruction.operands[1:]]
    if found[1] == "H":
        if operands[:2] == ["-0", "0"] and len(operands) == 4:
            return "COPY", (), (f"bits {operands[2:]}",)  # the way to load any constant
        operands = _with_pairs_joined(instruction.operands[1:], operands)
    modifiers = [found[1], *(each for each in modifiers if each != "MMA")]
    if kind == "FMA" and operands[:2] == ["-0", "0"]:
        kind, operands = "ADD", ["-0", operands[2]]
    if kind == "FMA" and operands[2] == "-0":
        kind, operands = "MUL", operands[:2]
    is_plain = not set(modifiers[1:]) - {"FTZ", "BF16_V2"}
    unit = next((each for each in operands[:2] if each in ("1", "-1")), None)
    if unit and (kind == "FMA" or (kind == "MUL" and is_plain)):
        operands.remove(unit)
        operands[0] = _negated(operands[0]) if unit == "-1" else operands[0]
        kind = "ADD" if kind == "FMA" else "COPY"
    if kind == "ADD" and is_plain and "-0" in operands:
        operands.remove("-0")
        kind = "COPY"
    return kind, tuple(modifiers), tuple(operands)


def _with_pairs_joined(listed: tuple[str, ...], operands: list[str]) -> list[str]:
    """A literal pair of halves is listed as two operands."""
    for index, operand in enumerate(listed[:-1]):
        if _NUMBER.match(operand):
            pair = operand if operand == listed[index + 1] else f"bits {listed[index : index + 2]}"
            return [*operands[:index], pair, *operands[index + 2 :]]
    return operands


def _negated(operand: str) -> str:
    return operand[1:] if operand.startswith("-") else f"-{operand}"
