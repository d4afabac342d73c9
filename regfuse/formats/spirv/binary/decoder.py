"""Decodes instructions by following the grammar, which tells their ids from their literals.

Too few words are an error. An unknown opcode or enumerant, or words left over, may come from a newer
SPIR-V than the grammar's: such an instruction is kept, and marked as not understood.
"""

import re
from collections.abc import Sequence
from itertools import islice

from regfuse.formats.spirv.binary.encoding import (
    ModuleHeader,
    SpirvInstruction,
    Words,
    decode_string,
    malformed,
    split,
    unpack,
)
from regfuse.formats.spirv.binary.grammar import (
    Entry,
    Enumeration,
    Grammar,
    Operand,
    core_grammar,
    extended_grammar,
)
from regfuse.support import limits

_ONLY_IDS = (Operand("IdRef", "*"),)
# Later versions of this set, which the grammar may lack, only add to the first.
_DEBUG_INFO_VERSION = re.compile(r"(?<=^NonSemantic\.Shader\.DebugInfo\.)1\d\d$")
_NESTING = ("OpTypeStruct", "OpTypeArray", "OpTypeRuntimeArray")
_TAKE_THE_REST = ("LiteralContextDependentNumber", "LiteralSpecConstantOpInteger")


def decode(data: bytes) -> tuple[ModuleHeader, list[SpirvInstruction], dict[int, SpirvInstruction]]:
    """The header, the instructions in order, and the instruction that defines each id."""
    header, words = unpack(data)
    if len(words) > limits.INSTRUCTIONS:
        limits.check_instructions(sum(1 for _ in islice(split(words), limits.INSTRUCTIONS + 1)))
    decoder = _Decoder(header.bound)
    instructions = [decoder.decode(*raw) for raw in split(words)]
    if all(item.opcode in decoder.grammar.instructions.entries for item in instructions):
        for item in instructions:
            for used in filter(None, (item.type, *item.ids)):
                if used not in decoder.definitions:
                    raise malformed(item.offset, f"{item.name} uses %{used}, which is never defined")
    return header, instructions, decoder.definitions


class _Decoder:
    def __init__(self, bound: int) -> None:
        self.bound = bound
        self.grammar = core_grammar()
        self.definitions: dict[int, SpirvInstruction] = {}
        self.depths: dict[int, int] = {}  # of structs and arrays
        self.imports: dict[int, tuple[str, Grammar | None]] = {}

    def decode(self, offset: int, opcode: int, words: Words) -> SpirvInstruction:
        entry = self.grammar.instructions.entries.get(opcode)
        if entry is None:
            return SpirvInstruction(f"opcode {opcode}", opcode, words=words, offset=offset, understood=False)
        kinds = [operand.kind for operand in entry.operands[:2]]
        has_type, has_result = "IdResultType" in kinds, "IdResult" in kinds
        skipped = has_type + has_result
        walk = _Walk(entry, offset, words)
        if entry.name == "OpSwitch":
            walk.follow(self._switch_operands(words), self.grammar)
        elif entry.name.startswith("OpExtInst") and has_type:
            walk.follow(entry.operands[:4], self.grammar)
            entry = self._follow_extended(walk, *words[2:4])
        else:
            walk.follow(entry.operands, self.grammar)
        for position in walk.id_positions:
            if not 0 < words[position] < self.bound:
                raise malformed(offset, f"{entry.name} has the id {words[position]}, outside the bound")
        decoded = SpirvInstruction(
            entry.name,
            opcode,
            words[0] if has_type else 0,
            words[skipped - 1] if has_result else 0,
            words[skipped:],
            tuple(position - skipped for position in walk.id_positions[skipped:]),
            entry.family,
            offset,
            walk.understood and walk.position == len(words),
        )
        self._record(decoded)
        return decoded

    def _record(self, decoded: SpirvInstruction) -> None:
        if decoded.result and self.definitions.setdefault(decoded.result, decoded) is not decoded:
            raise malformed(decoded.offset, f"%{decoded.result} is defined twice")
        if decoded.name in _NESTING:
            self.depths[decoded.result] = 1 + max(self.depths.get(part, 0) for part in (0, *decoded.ids))
            if self.depths[decoded.result] > limits.IR_NESTING:
                raise limits.too_deep("types are", limits.IR_NESTING)
        if decoded.name == "OpExtInstImport":
            name = _DEBUG_INFO_VERSION.sub("100", decode_string(decoded.words))
            self.imports[decoded.result] = name, extended_grammar(name)

    def _switch_operands(self, words: Words) -> list[Operand]:
        """The grammar gives each case one word, but a case is as wide as the selector."""
        selector = self.definitions.get(words[0]) if words else None
        type = self.definitions.get(selector.type) if selector else None
        is_wide = type is not None and type.name == "OpTypeInt" and type.words[0] > 32
        case = [Operand("LiteralInteger")] * (1 + is_wide) + [Operand("IdRef")]
        return [Operand("IdRef")] * 2 + case * -((2 - len(words)) // len(case))

    def _follow_extended(self, walk: "_Walk", imported: int, number: int) -> Entry:
        if imported not in self.imports:
            raise malformed(walk.offset, f"%{imported} is not an imported instruction set")
        set_name, grammar = self.imports[imported]
        entry = grammar.instructions.entries.get(number) if grammar else None
        if set_name.startswith("NonSemantic."):
            walk.follow(_ONLY_IDS, self.grammar)  # true of every such set, known or not
        elif grammar and entry:
            walk.follow(entry.operands, grammar)
        else:
            walk.understood = False
        return Entry(entry.name if entry else walk.entry.name, (), set_name)


class _Walk:
    """A cursor over one instruction's words."""

    def __init__(self, entry: Entry, offset: int, words: Words) -> None:
        self.entry = entry
        self.offset = offset
        self.words = words
        self.position = 0
        self.id_positions: list[int] = []
        self.understood = True

    def follow(self, operands: Sequence[Operand], grammar: Grammar) -> None:
        pending = list(reversed(operands))
        while pending and self.understood:
            operand = pending.pop()
            if self.position == len(self.words):
                if operand.quantifier:
                    continue
                raise malformed(self.offset, f"{self.entry.name} has too few operands")
            if operand.quantifier == "*":
                pending.append(operand)
            pending.extend(reversed(self._take(operand.kind, grammar)))

    def _take(self, kind: str, grammar: Grammar) -> list[Operand]:
        """Step over one operand. Returns the further operands that it calls for."""
        if kind in grammar.pairs:
            return [Operand(base) for base in grammar.pairs[kind]]
        word = self.words[self.position]
        self.position += 1
        if kind.startswith("Id"):
            self.id_positions.append(self.position - 1)
        elif kind == "LiteralString":
            while self.words[self.position - 1] >> 24:
                if self.position == len(self.words):
                    raise malformed(self.offset, f"a string in {self.entry.name} has no end")
                self.position += 1
        elif kind in _TAKE_THE_REST:
            self.position = len(self.words)
        elif enumeration := grammar.enumerations.get(kind) or core_grammar().enumerations.get(kind):
            return self._operands_of(enumeration, word)
        elif not kind.startswith("Literal"):
            self.understood = False
        return []

    def _operands_of(self, enumeration: Enumeration, word: int) -> list[Operand]:
        if not enumeration.takes_operands:
            return []
        chosen = [1 << bit for bit in range(32) if word >> bit & 1] if enumeration.is_mask else [word]
        if any(number not in enumeration.entries for number in chosen):
            self.understood = False
            return []
        return [operand for number in chosen for operand in enumeration.entries[number].operands]
