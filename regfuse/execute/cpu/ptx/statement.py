"""One PTX statement as its handler sees it: modifiers to take, operands to read and to write.

All values cross as integers of their type's width. A handler must take every modifier and use every
operand, or the statement is refused.
"""

import contextlib
import re
import struct
from dataclasses import dataclass

from regfuse.execute.cpu.code import Code, UnsupportedError, Value, constant
from regfuse.execute.cpu.module_text import split_list
from regfuse.execute.cpu.ptx.special_registers import read_special_register

CARRY = "carry flag"  # kept among the registers, under a name that none can have


@dataclass(frozen=True)
class Type:
    kind: str  # "b", "u", "s", "f" or "pred"
    bits: int
    element: str = ""  # for floats, LLVM's name for one lane
    lanes: int = 1

    @property
    def signed(self) -> bool:
        return self.kind == "s"


TYPES = {
    "pred": Type("pred", 1),
    **{f"{kind}{bits}": Type(kind, bits) for kind in "bus" for bits in (8, 16, 32, 64)},
    "b128": Type("b", 128),
    "f16": Type("f", 16, "half"),
    "bf16": Type("f", 16, "bfloat"),
    "f32": Type("f", 32, "float"),
    "f64": Type("f", 64, "double"),
    "f16x2": Type("f", 32, "half", 2),
    "bf16x2": Type("f", 32, "bfloat", 2),
}
PRED, U32 = TYPES["pred"], TYPES["u32"]


@dataclass(frozen=True)
class Register:
    bits: int
    slot: Value

    def read(self, code: Code) -> Value:
        return code.load(f"i{self.bits}", self.slot)

    def write(self, code: Code, value: Value, signed: bool = False) -> None:
        code.store(code.resize(value, self.bits, signed), self.slot)


class Statement:
    def __init__(self, code: Code, registers: dict[str, Register], opcode: str, operands: list[str]) -> None:
        self.code = code
        self.registers = registers
        self.opcode, *self._modifiers = opcode.split(".")
        self.operand_count = len(operands)
        self._operands = operands
        self._unused = set(range(len(operands)))

    @property
    def is_on_floats(self) -> bool:
        return any(name in TYPES and TYPES[name].kind == "f" for name in self._modifiers)

    def option(self, pattern: str) -> str | None:
        """Take the first modifier that matches, if there is one."""
        found = next((name for name in self._modifiers if re.fullmatch(pattern, name)), None)
        if found:
            self._modifiers.remove(found)
        return found

    def choice(self, pattern: str) -> str:
        found = self.option(pattern)
        if not found:
            raise UnsupportedError(self.opcode)
        return found

    def ignore(self, pattern: str) -> None:
        while self.option(pattern):
            pass

    def type(self, kinds: str = "b|u|s|f|pred") -> Type:
        type_ = TYPES[self.choice("|".join(TYPES))]
        if type_.kind not in kinds.split("|"):
            raise UnsupportedError(self.opcode)
        return type_

    def check_all_understood(self) -> None:
        if self._modifiers or self._unused:
            raise UnsupportedError(self.opcode)

    def operand(self, index: int) -> str:
        if not 0 <= index < self.operand_count:
            raise UnsupportedError(self.opcode)
        self._unused.discard(index)
        return self._operands[index]

    def elements(self, index: int) -> list[str]:
        """The parts of an operand in braces, or else the operand alone."""
        text = self.operand(index)
        if not (parts := split_list(text[1:])[0] if text.startswith("{") else [text]):
            raise UnsupportedError(self.opcode)
        return parts

    def read(self, index: int, type_: Type) -> Value:
        return self.evaluate(self.operand(index), type_)

    def sources(self, type_: Type, count: int) -> list[Value]:
        return [self.read(index, type_) for index in range(1, count + 1)]

    def write(self, value: Value, predicate: Value | None = None, signed: bool = False) -> None:
        """Set the first operand, which may name a predicate too, as in `d|p`."""
        first, _, second = self.operand(0).partition("|")
        self.assign(first, value, signed)
        if second:
            if predicate is None:
                raise UnsupportedError(self.opcode)
            self.assign(second, predicate)

    def assign(self, name: str, value: Value, signed: bool = False) -> None:
        name = name.strip()
        if name in self.registers:
            self.registers[name].write(self.code, value, signed)
        elif name != "_":
            raise UnsupportedError(name)

    def evaluate(self, text: str, type_: Type) -> Value:
        text = text.strip()
        if text.startswith("!") and type_ is PRED:
            return self.code.invert(self.evaluate(text[1:], PRED))
        if text in self.registers:
            value = self.registers[text].read(self.code)
            return self.code.compare("ne", value, 0) if type_ is PRED else self.code.resize(value, type_.bits)
        if text.startswith("%"):
            return self.code.resize(read_special_register(self.code, text[1:]), type_.bits)
        return constant(f"i{type_.bits}", _immediate(text, type_))


def _immediate(text: str, type_: Type) -> int:
    if text == "WARP_SZ":
        return 32
    if re.fullmatch(r"0[fF][\da-fA-F]{8}|0[dD][\da-fA-F]{16}", text) and 4 * len(text[2:]) == type_.bits:
        return int(text[2:], 16)
    if type_.element in ("float", "double") and re.fullmatch(r"-?\d+\.\d*([eE][-+]?\d{1,2})?", text):
        with contextlib.suppress(OverflowError):
            return int.from_bytes(struct.pack(">f" if type_.bits == 32 else ">d", float(text)))
    whole = re.fullmatch(r"(-?)\s*(?:(0[0-7]*)|(0[xX][\da-fA-F]+|0[bB][01]+|[1-9]\d{0,39}))U?", text)
    if not whole:
        raise UnsupportedError(text)
    number = int(whole[2], 8) if whole[2] else int(whole[3], 0)
    if type_.kind == "f" and number:
        raise UnsupportedError(text)
    return -number if whole[1] else number
