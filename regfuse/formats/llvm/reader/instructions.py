"""Reads LLVM instructions into `ssa` operations.

An instruction keeps its text as a template with a hole for each operand, so whatever isn't modelled
is printed back exactly, with whichever operands it has by then.
"""

import re
from collections.abc import Callable, Mapping

from regfuse.formats.llvm.context import ModuleContext
from regfuse.formats.llvm.payloads import CLAIM_WORDS, LlvmSpelling
from regfuse.formats.llvm.reader import fast_math
from regfuse.formats.llvm.reader.calls import CallReader
from regfuse.formats.llvm.reader.memory import AccessReader
from regfuse.formats.llvm.reader.operands import OperandReader
from regfuse.formats.llvm.syntax import NAME, split, split_at_type
from regfuse.formats.program import UnreadableError
from regfuse.ssa.opcodes import (
    BINARY,
    CASTS,
    TO_FLOAT,
    AddressTest,
    LaneAccess,
    Opcode,
    Predicate,
    Scaling,
    Trait,
)
from regfuse.ssa.types import FLAG, TypeKind
from regfuse.ssa.values import Block, Constant, Operation, Value

_ATTACHMENTS = re.compile(r"(?:, ![-\w.]+ !\d+)+$")
_CONVERSIONS = {*TO_FLOAT, "fptrunc", "fpext", "fptoui", "fptosi", "ptrtoint", "ptrtoaddr", "inttoptr"}
_TYPED_BY_FIRST_OPERAND = {"fadd", "fsub", "fmul", "fdiv", "frem", "fneg", "insertvalue"}
_POINTER_CASTS = {
    "addrspacecast": (Opcode.OFFSET, Scaling()),
    "ptrtoint": (Opcode.ADDRESS_CAST, None),
    "inttoptr": (Opcode.ADDRESS_CAST, None),
}


class LlvmInstructionReader:
    """Fills in operations that already exist, so that an operand may be defined further down."""

    def __init__(
        self, context: ModuleContext, values: Mapping[str, Value], blocks: Mapping[str, Block]
    ) -> None:
        self._context = context
        self._types = context.types
        self._operands = OperandReader(context.constants, values)
        self._blocks = blocks
        self._readers: dict[str, Callable[[Operation, str, str], str | None]] = {
            **AccessReader(context, self._operands).readers,
            **dict.fromkeys(BINARY, self._binary),
            **dict.fromkeys([*CASTS, *_CONVERSIONS, "bitcast", "addrspacecast"], self._cast),
            **dict.fromkeys(_TYPED_BY_FIRST_OPERAND, self._typed_by_first_operand),
            **dict.fromkeys(["extractvalue", "shufflevector"], self._part_of_aggregate),
            **dict.fromkeys(["call", "tail", "musttail", "notail"], CallReader(context, self._operands).read),
            **dict.fromkeys(["icmp", "fcmp"], self._compare),
            **dict.fromkeys(["ret", "unreachable"], self._exit),
            **dict.fromkeys(["extractelement", "insertelement"], self._lane),
            "select": self._select,
            "freeze": self._freeze,
            "phi": self._phi,
            "br": self._branch,
            "switch": self._switch,
        }

    def read(self, operation: Operation, text: str) -> None:
        if text.startswith("#dbg_"):
            operation.opcode = Opcode.DEBUG
            operation.payload = LlvmSpelling(self._operands.with_holes(operation, text))
            return
        found = _ATTACHMENTS.search(text) if ", !" in text else None
        attachments, text = (found[0], text[: found.start()]) if found else ("", text)
        mnemonic = text.partition(" ")[0]
        if mnemonic not in self._readers:
            raise UnreadableError(mnemonic)
        template = self._readers[mnemonic](operation, mnemonic, text)
        if mnemonic in fast_math.RELAYS:
            operation.traits |= Trait.RELAYS
        qualifiers = "".join(f"{word} " for word in split_at_type(text)[0][1:]) if mnemonic == "phi" else ""
        operation.payload = LlvmSpelling(template, attachments, qualifiers)
        for kind, node in re.findall(r"!(dbg|range|noundef) (!\d+)", attachments):
            if kind == "dbg":
                operation.location = self._context.metadata.location(node)
            elif kind == "noundef":
                operation.traits |= Trait.WELL_DEFINED
            elif operation.type.is_integer:
                operation.bounds = self._context.metadata.bounds(node)

    def _arithmetic(self, operation: Operation, opcode: Opcode, words: list[str], *operands: Value) -> None:
        operation.opcode, operation.operands = opcode, list(operands)
        for word in words:
            operation.traits |= CLAIM_WORDS.get(word, Trait.NONE)

    def _binary(self, operation: Operation, mnemonic: str, text: str) -> str | None:
        first, second = split(text)
        words, type, value = split_at_type(first)
        operation.type = self._types[type]
        if not operation.type.is_integer:
            return self._operands.with_holes(operation, text)
        operands = self._operands.value(type, " ".join(value)), self._operands.value(type, second)
        self._arithmetic(operation, Opcode(mnemonic), words, *operands)
        return None

    def _compare(self, operation: Operation, mnemonic: str, text: str) -> str | None:
        first, second = split(text)
        words, type, value = split_at_type(first)
        layout = self._types.layout(type)
        operation.type = self._types[f"<{layout.count} x i1>"] if layout.is_vector else FLAG
        if not layout.type.is_integer and layout.type.kind is not TypeKind.POINTER:
            return self._operands.with_holes(operation, text)
        operands = self._operands.value(type, " ".join(value)), self._operands.value(type, second)
        if layout.type.kind is TypeKind.POINTER:
            operation.operands, operation.detail = list(operands), AddressTest(Predicate(words[-1]))
            return f"{' '.join(words)} {type} {{0}}, {{1}}"
        self._arithmetic(operation, Opcode.COMPARE, words, *operands)
        operation.detail = Predicate(words[-1])
        return None

    def _cast(self, operation: Operation, mnemonic: str, text: str) -> str | None:
        words, type, rest = split_at_type(text)
        arrow = rest.index("to")
        value, result = " ".join(rest[:arrow]), " ".join(rest[arrow + 1 :])
        operation.type = self._types[result]
        if mnemonic in CASTS | TO_FLOAT and self._types[type].is_integer:
            self._arithmetic(operation, Opcode(mnemonic), words, self._operands.value(type, value))
            return None
        if mnemonic == "fpext" and type in ("half", "bfloat"):
            operation.traits |= Trait.WIDENS
        if mnemonic in _POINTER_CASTS and TypeKind.OTHER not in (operation.type.kind, self._types[type].kind):
            operation.opcode, operation.detail = _POINTER_CASTS[mnemonic]
            return f"{mnemonic} {self._operands.add(operation, f'{type} {value}')} to {result}"
        return self._operands.with_holes(operation, text)

    def _typed_by_first_operand(self, operation: Operation, mnemonic: str, text: str) -> str:
        words, type, _ = split_at_type(split(text)[0])
        operation.type = self._types[type]
        operation.traits = fast_math.arithmetic_traits(mnemonic, words)
        return self._operands.with_holes(operation, text)

    def _part_of_aggregate(self, operation: Operation, mnemonic: str, text: str) -> str:
        first, *rest = split(text)
        type = split_at_type(first)[1]
        for index in map(int, rest) if mnemonic == "extractvalue" else [0]:
            type = self._types.member(type, index)
        if mnemonic == "shufflevector":
            type = f"<{self._types.layout(split_at_type(rest[1])[1]).count} x {type}>"
        operation.type = self._types[type]
        return self._operands.with_holes(operation, text)

    def _lane(self, operation: Operation, mnemonic: str, text: str) -> str:
        parts, writes = split(text.removeprefix(mnemonic)), mnemonic == "insertelement"
        vector = split_at_type(parts[0])[1]
        operation.type = self._types[vector if writes else self._types.member(vector, 0)]
        # Only AMD's optimizer makes vectors of arrays. Elsewhere they are for wide loads and stores.
        if not (self._context.is_amdgcn and self._types[vector].lanes):
            return self._operands.with_holes(operation, text)
        operation.detail = LaneAccess(writes)
        return f"{mnemonic} {', '.join(self._operands.add(operation, part) for part in parts)}"

    def _select(self, operation: Operation, mnemonic: str, text: str) -> str:
        first, *arms = split(text)
        words, flag_type, flag = split_at_type(first)
        operation.type = self._types[split_at_type(arms[0])[1]]
        if flag_type != "i1":
            return self._operands.with_holes(operation, text)
        operation.opcode = Opcode.SELECT
        parts = [self._operands.add(operation, part) for part in (" ".join(["i1", *flag]), *arms)]
        return f"{' '.join(words)} {', '.join(parts)}"

    def _freeze(self, operation: Operation, mnemonic: str, text: str) -> None:
        operation.opcode, operation.type = Opcode.FREEZE, self._types[split_at_type(text)[1]]
        self._operands.add(operation, text.partition(" ")[2])

    def _phi(self, operation: Operation, mnemonic: str, text: str) -> None:
        _, type, rest = split_at_type(text)
        operation.opcode, operation.type = Opcode.PHI, self._types[type]
        incoming = {
            self._blocks[block]: value for value, block in (split(pair.rstrip(",")[1:-1]) for pair in rest)
        }
        operation.targets = list(incoming)
        operation.operands = [self._operands.value(type, value) for value in incoming.values()]

    def _branch(self, operation: Operation, mnemonic: str, text: str) -> None:
        parts = split(text.removeprefix("br "))
        operation.opcode = Opcode.JUMP if len(parts) == 1 else Opcode.BRANCH
        if len(parts) > 1:
            self._operands.add(operation, parts.pop(0))
        operation.targets = [self._blocks[part.removeprefix("label ")] for part in parts]

    def _switch(self, operation: Operation, mnemonic: str, text: str) -> None:
        selector, rest = split(text.removeprefix("switch "))
        _, default, table = split(rest, " ")
        self._operands.add(operation, selector)
        cases = re.findall(rf"(i\d+) (\S+), label (%{NAME})", table)
        values = [self._operands.value(type, value) for type, value, _ in cases]
        operation.opcode = Opcode.SWITCH
        operation.detail = tuple(value.value for value in values if isinstance(value, Constant))
        operation.targets = [self._blocks[label] for label in (default, *(label for *_, label in cases))]

    def _exit(self, operation: Operation, mnemonic: str, text: str) -> str:
        operation.opcode = Opcode.EXIT
        return self._operands.with_holes(operation, text)
