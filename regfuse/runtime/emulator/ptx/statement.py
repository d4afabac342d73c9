"""One PTX statement as its handler sees it: modifiers to take, operands to read and to write.

All values cross as integers of their type's width. A handler must take every modifier and use every
operand, or the statement is refused.
"""

import re
from dataclasses import dataclass
from functools import cache

from regfuse.runtime.emulator.host.ir_builder import HostValue, UntranslatableError, constant
from regfuse.runtime.emulator.ptx.frame import HostRegister, RegisterFrame
from regfuse.runtime.emulator.ptx.literals import literal
from regfuse.runtime.emulator.ptx.special_registers import read_special_register
from regfuse.runtime.emulator.ptx.syntax import NAME, ParsedInstruction, elements_of

_NAME_AND_OFFSET = re.compile(rf"(?!WARP_SZ)({NAME})\s*([-+].*)?", re.DOTALL)


@dataclass(frozen=True)
class OperandType:
    kind: str  # "b", "u", "s", "f" or "pred"
    bits: int
    element: str = ""  # for floats, LLVM's name for one lane
    lanes: int = 1

    @property
    def signed(self) -> bool:
        return self.kind == "s"


TYPES = {
    "pred": OperandType("pred", 1),
    **{f"{kind}{bits}": OperandType(kind, bits) for kind in "bus" for bits in (8, 16, 32, 64)},
    "u16x2": OperandType("u", 32, lanes=2),
    "s16x2": OperandType("s", 32, lanes=2),
    "b128": OperandType("b", 128),
    "f16": OperandType("f", 16, "half"),
    "bf16": OperandType("f", 16, "bfloat"),
    "f32": OperandType("f", 32, "float"),
    "f64": OperandType("f", 64, "double"),
    "f16x2": OperandType("f", 32, "half", 2),
    "bf16x2": OperandType("f", 32, "bfloat", 2),
    "f32x2": OperandType("f", 64, "float", 2),
}
PRED, U32, U64 = TYPES["pred"], TYPES["u32"], TYPES["u64"]
_ANY_TYPE = "|".join(TYPES)
_FLOAT_TYPES = frozenset(name for name, type_ in TYPES.items() if type_.kind == "f")


class Statement:
    """An instruction that is being translated. Its handler takes its modifiers one by one."""

    def __init__(self, frame: RegisterFrame, instruction: ParsedInstruction) -> None:
        self.frame = frame
        self.code = frame.code
        self.instruction = instruction
        self.opcode, *self._modifiers = instruction.opcode.split(".")
        self.operand_count = len(instruction.operands)
        self._unused = set(range(self.operand_count))

    @property
    def is_on_floats(self) -> bool:
        return not _FLOAT_TYPES.isdisjoint(self._modifiers)

    def option(self, pattern: str) -> str | None:
        """Take the first modifier that matches, if there is one."""
        for name in self._modifiers:
            if _matches(pattern, name):
                self._modifiers.remove(name)
                return name
        return None

    def choice(self, pattern: str) -> str:
        found = self.option(pattern)
        if not found:
            raise UntranslatableError(self.opcode)
        return found

    def ignore(self, pattern: str) -> None:
        while self.option(pattern):
            pass

    def type(self, kinds: str = "b|u|s|f|pred", packed: bool = False) -> OperandType:
        """`packed` admits a pair of integers."""
        type_ = TYPES[self.choice(_ANY_TYPE)]
        if type_.kind not in kinds.split("|") or (type_.lanes > 1 and type_.kind != "f" and not packed):
            raise UntranslatableError(self.opcode)
        return type_

    def check_all_understood(self) -> None:
        if self._modifiers or self._unused:
            raise UntranslatableError(self.opcode)

    def operand(self, index: int) -> str:
        if not 0 <= index < self.operand_count:
            raise UntranslatableError(self.opcode)
        self._unused.discard(index)
        return self.instruction.operands[index]

    def elements(self, index: int) -> list[str]:
        """The parts of an operand in braces, or else the operand alone."""
        if not (parts := elements_of(self.operand(index))):
            raise UntranslatableError(self.opcode)
        return parts

    def read(self, index: int, type_: OperandType) -> HostValue:
        return self.evaluate(self.operand(index), type_)

    def sources(self, type_: OperandType, count: int) -> list[HostValue]:
        return [self.read(index, type_) for index in range(1, count + 1)]

    def lanes(self, type_: OperandType, count: int) -> list[list[HostValue]]:
        """For each lane, the bits of its sources."""
        sources, width = self.sources(type_, count), type_.bits // type_.lanes
        return [
            [self.code.field(each, lane * width, width) for each in sources] for lane in range(type_.lanes)
        ]

    def write(self, value: HostValue, predicate: HostValue | None = None, signed: bool = False) -> None:
        """Set the first operand, which may name a predicate too, as in `d|p`."""
        first, _, second = self.operand(0).partition("|")
        self.assign(first, value, signed)
        if second:
            if predicate is None:
                raise UntranslatableError(self.opcode)
            self.assign(second, predicate)

    def register(self, name: str) -> HostRegister | None:
        declared = self.instruction.find(name)
        return self.frame.register(declared) if declared and declared.space == "reg" else None

    def assign(self, name: str, value: HostValue, signed: bool = False) -> None:
        name = name.strip()
        if register := self.register(name):
            register.write(self.code, value, signed)
        elif name != "_":
            raise UntranslatableError(name)

    def evaluate(self, text: str, type_: OperandType) -> HostValue:
        code, text = self.code, text.strip()
        if text.startswith("!") and type_ is PRED:
            return code.invert(self.evaluate(text[1:], PRED))
        if register := self.register(text):
            value = register.read(code)
            is_wide_truth = type_ is PRED and register.bits > 1
            return code.compare("ne", value, 0) if is_wide_truth else code.resize(value, type_.bits)
        if named := _NAME_AND_OFFSET.fullmatch(text):
            declared = self.instruction.find(named[1])
            if declared and declared.space == "reg":
                base = self.frame.register(declared).read(code)
            elif declared or not text.startswith("%"):
                base = self.frame.address_of(named[1], declared)
            else:
                base = read_special_register(code, named[1][1:])
            base = code.binary("add", base, literal(named[2], 64, False)) if named[2] else base
            return code.resize(base, type_.bits)
        if text.startswith("%"):
            return code.resize(read_special_register(code, text[1:]), type_.bits)
        return constant(f"i{type_.bits}", literal(text, type_.bits, type_.kind == "f"))


@cache
def _matches(pattern: str, modifier: str) -> bool:
    return re.fullmatch(pattern, modifier) is not None
