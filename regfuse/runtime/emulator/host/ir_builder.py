"""Writes one small function of host IR, a typed value at a time.

Intrinsics are called by their short names: LLVM's parser declares them and adds the type suffixes.
"""

import contextlib
import itertools
import re
import struct
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from regfuse.runtime.emulator.host.abi import FaultCode

Signature = tuple[str, tuple[str, ...]]  # the result's type and the parameters'

_FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}
_NANS = {
    "half": "0xH7FFF",
    "bfloat": "0xR7FFF",
    "float": "0x7FFFFFFFE0000000",
    "double": "0xFFF8000000000000",
}


class UntranslatableError(Exception):
    """Names a construct that has no exact translation."""


class HostValue(NamedTuple):
    """An LLVM value: its type, and its name or constant."""

    type: str
    text: str

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    @property
    def bits(self) -> int:
        return bits_of(self.type)


@cache
def _shape(type_: str) -> tuple[int | None, str]:
    vector = re.fullmatch(r"<(\d+) x (.*)>", type_)
    return (int(vector[1]), vector[2]) if vector else (None, type_)


@cache
def bits_of(type_: str) -> int:
    lanes, element = _shape(type_)
    if element in _FLOAT_BITS:
        return (lanes or 1) * _FLOAT_BITS[element]
    if re.fullmatch(r"i\d+", element):
        return (lanes or 1) * int(element[1:])
    if type_.startswith("ptr"):
        return 64
    raise UntranslatableError(f"an operand of type {type_}")


def constant(type_: str, number: float | str) -> HostValue:
    """A constant of this type: in every lane, if it is a vector."""
    lanes, element = _shape(type_)
    if isinstance(number, str):
        text = number
    elif element in _FLOAT_BITS:
        text = "0x" + struct.pack(">d", number).hex()
    else:
        text = str(int(number) % (1 << bits_of(element)))
    return HostValue(type_, f"splat ({element} {text})" if lanes else text)


def i32(number: int) -> HostValue:
    return constant("i32", number)


class HostBuilder:
    """Builds the text of one LLVM function, as LLVM's IRBuilder would.

    Where a method takes a number in place of a value, it has the type of the value beside it.
    """

    def __init__(self, signature: Signature) -> None:
        self.result_type = signature[0]
        self.parameters = [HostValue(type_, f"%p{index}") for index, type_ in enumerate(signature[1])]
        self._slots: list[str] = []
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._names = itertools.count()

    def finish(self, name: str, result: HostValue | None, linkage: str = "internal") -> str:
        header = f"define {linkage} {self.result_type} {name}({', '.join(map(str, self.parameters))}) {{"
        return "\n".join([header, *self._slots, *self._entry, *self._lines, f"ret {result or 'void'}", "}\n"])

    def emit(self, type_: str, instruction: str) -> HostValue:
        value = HostValue(type_, f"%v{next(self._names)}")
        self._lines.append(instruction if type_ == "void" else f"{value.text} = {instruction}")
        return value

    def slot(self, initial: HostValue) -> HostValue:
        """A local variable's address."""
        address = HostValue("ptr", f"%s{len(self._slots)}")
        self._slots.append(f"{address.text} = alloca {initial.type}")
        self.store(initial, address)
        return address

    def reserve(self, size: int) -> HostValue:
        """The address of that many bytes on the stack."""
        address = HostValue("ptr", f"%s{len(self._slots)}")
        self._slots.append(f"{address.text} = alloca [{size} x i8], align 16")
        return address

    def offset(self, address: HostValue, size: int) -> HostValue:
        return self.emit("ptr", f"getelementptr i8, {address}, i64 {size}") if size else address

    def load(self, type_: str, address: HostValue) -> HostValue:
        return self.emit(type_, f"load volatile {type_}, {address}, align 1")

    def store(self, value: HostValue, address: HostValue) -> None:
        self.emit("void", f"store volatile {value}, {address}, align 1")

    @contextlib.contextmanager
    def only_if(self, condition: HostValue) -> Iterator[None]:
        label = f"b{next(self._names)}"
        self._lines += [f"br {condition}, label %{label}, label %{label}.end", f"{label}:"]
        yield
        self._lines += [f"br label %{label}.end", f"{label}.end:"]

    @contextlib.contextmanager
    def at_entry(self) -> Iterator[None]:
        """What is written meanwhile runs once, before all else. It must not branch."""
        body, self._lines = self._lines, self._entry
        yield
        self._lines = body

    def begin(self, block: str) -> None:
        self._lines += [f"br label %{block}", f"{block}:"]

    def jump(self, block: str) -> None:
        self._lines += [f"br label %{block}", f"b{next(self._names)}:"]

    def switch(self, index: HostValue, blocks: list[str]) -> None:
        """Goes on here if there is no block with that index."""
        cases = " ".join(f"{index.type} {number}, label %{block}" for number, block in enumerate(blocks))
        otherwise = f"b{next(self._names)}"
        self._lines += [f"switch {index}, label %{otherwise} [{cases}]", f"{otherwise}:"]

    def call(self, type_: str, function: str, *arguments: HostValue) -> HostValue:
        return self.emit(type_, f"call {type_} @{function}({', '.join(map(str, arguments))})")

    def intrinsic(self, name: str, first: HostValue, *others: HostValue | float) -> HostValue:
        """One whose result has the type of its first operand."""
        return self.call(first.type, f"llvm.{name}", first, *(_like(first, other) for other in others))

    def fault(self, kind: FaultCode, *details: HostValue) -> None:
        zero = constant("i64", 0)
        self.call("void", "regfuse.fault", constant("i64", kind), *(*details, zero, zero, zero)[:3])

    def binary(self, opcode: str, left: HostValue, right: HostValue | float) -> HostValue:
        return self.emit(left.type, f"{opcode} {left}, {_like(left, right).text}")

    def invert(self, value: HostValue) -> HostValue:
        return self.binary("xor", value, -1)

    def compare(self, predicate: str, left: HostValue, right: HostValue | float) -> HostValue:
        lanes, element = _shape(left.type)
        opcode = "fcmp" if element in _FLOAT_BITS else "icmp"
        truth = f"<{lanes} x i1>" if lanes else "i1"
        return self.emit(truth, f"{opcode} {predicate} {left}, {_like(left, right).text}")

    def select(self, condition: HostValue, chosen: HostValue | float, otherwise: HostValue) -> HostValue:
        return self.emit(otherwise.type, f"select {condition}, {_like(otherwise, chosen)}, {otherwise}")

    def cast(self, opcode: str, value: HostValue, type_: str) -> HostValue:
        return value if value.type == type_ else self.emit(type_, f"{opcode} {value} to {type_}")

    def resize(self, value: HostValue, bits: int, signed: bool = False) -> HostValue:
        return self.cast("trunc" if bits < value.bits else "sext" if signed else "zext", value, f"i{bits}")

    def field(self, value: HostValue, start: HostValue | int, bits: int) -> HostValue:
        return self.resize(self.binary("lshr", value, start) if start else value, bits)

    def join(self, parts: list[HostValue]) -> HostValue:
        """The parts side by side in one integer, the first of them lowest."""
        total = sum(part.bits for part in parts)
        whole = self.resize(parts[0], total)
        for index, part in enumerate(parts[1:], 1):
            whole = self.binary("or", whole, self.binary("shl", self.resize(part, total), index * part.bits))
        return whole

    def as_integer(self, value: HostValue) -> HostValue:
        return self.cast("ptrtoint" if value.type.startswith("ptr") else "bitcast", value, f"i{value.bits}")

    def from_integer(self, value: HostValue, type_: str) -> HostValue:
        return self.cast("inttoptr" if type_.startswith("ptr") else "bitcast", value, type_)

    def one_nan(self, value: HostValue) -> HostValue:
        element = _shape(value.type)[1]
        if element not in _NANS:
            raise UntranslatableError(f"arithmetic on {element}")
        return self.select(self.compare("uno", value, value), constant(value.type, _NANS[element]), value)

    def divide(self, opcode: str, dividend: HostValue, divisor: HostValue) -> HostValue:
        """Never traps, as on a GPU: a zero divisor gives all ones, and an overflow wraps."""
        by_zero = unsafe = self.compare("eq", divisor, 0)
        if opcode.startswith("s"):
            is_least = self.compare("eq", dividend, 1 << bits_of(_shape(dividend.type)[1]) - 1)
            unsafe = self.binary("or", by_zero, self.binary("and", is_least, self.compare("eq", divisor, -1)))
        return self.select(by_zero, -1, self.binary(opcode, dividend, self.select(unsafe, 1, divisor)))


def _like(model: HostValue, value: HostValue | float) -> HostValue:
    return value if isinstance(value, HostValue) else constant(model.type, value)
