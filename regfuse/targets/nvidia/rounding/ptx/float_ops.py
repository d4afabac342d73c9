"""Decodes PTX's float opcodes and literals, and tells which opcodes leave ptxas a choice."""

import re
import struct
from contextlib import suppress
from functools import cache
from typing import NamedTuple

_OPEN_TO_CHOICE = re.compile(
    r"(?:mul|add|sub)(?<![.\w]...)(?:(?:\s*\.(?:ftz|sat))*\s*\.b?f\d|[\s.a-z]*\.f32x2)"
    r"|(?:div|rcp|sqrt|ex2|lg2|sin|cos)(?:\s*\.ftz)?\s*\.(?:approx|full)\b"
)
_MODIFIERS = frozenset({"rn", "rz", "rm", "rp", "approx", "full", "ftz", "sat"})

# What an FMUL can scale its product by, before it rounds.
SCALES = {"D8": 0.125, "D4": 0.25, "D2": 0.5, "M2": 2.0, "M4": 4.0, "M8": 8.0}
# How an approximate division brings its divisor into range: a comparison, its limit, and the scale.
TOO_LARGE, TOO_SMALL = ("gt", 2.0**126, 0.25), ("lt", 2.0**-126, 2.0**24)


class FloatType(NamedTuple):
    register: str  # the type of a register that holds one
    size: int
    one: str


TYPES = {
    "f32": FloatType("f32", 4, "0f3F800000"),
    "f64": FloatType("f64", 8, "0d3FF0000000000000"),
    "f16": FloatType("b16", 2, "0x3C00"),
    "bf16": FloatType("b16", 2, "0x3F80"),
    "f16x2": FloatType("b32", 4, "0x3C003C00"),
    "bf16x2": FloatType("b32", 4, "0x3F803F80"),
    "f32x2": FloatType("b64", 8, "0x3F8000003F800000"),
}


class FloatOp(NamedTuple):
    """An opcode with one float type, such as `add.ftz.f32`."""

    name: str
    type: str
    rounding: str  # such as "rn" or "approx"; empty where the assembler is free to contract it
    ftz: bool
    sat: bool

    @property
    def is_contractible(self) -> bool:
        # ptxas 13.0 fuses pairs of floats even when they say `.rn`.
        is_free = not self.rounding or (self.rounding, self.type) == ("rn", "f32x2")
        return is_free and self.name in ("mul", "add", "sub")

    @property
    def is_sum(self) -> bool:
        """Whether a product may be fused into it. That includes saturation, which ptxas does by adding 0."""
        is_saturation = self.name == "cvt" and self.sat and not self.rounding
        return is_saturation or (self.is_contractible and self.name != "mul")

    @property
    def is_product(self) -> bool:
        """Whether it ends in a multiply that the assembler may fuse."""
        if self.is_approximate:
            return self.name == "div" or (self.name == "rcp" and not self.ftz)
        return self.is_contractible and self.name == "mul" and not self.sat

    @property
    def is_approximate(self) -> bool:
        return self.rounding in ("approx", "full") and self.type == "f32" and self.name != "tanh"

    @property
    def multiply(self) -> "FloatOp":
        """The multiply that this can be fused with, or that it ends in."""
        return self._replace(name="mul", rounding="", sat=False)

    @property
    def multiplied_sides(self) -> tuple[int, ...]:
        """The operands that its result is a multiple of."""
        return (1, 2) if self.name == "mul" else (1,) if self.name == "div" and self.is_approximate else ()

    def spelled(self, name: str, rounding: str = "rn") -> str:
        """The opcode of another operation with this one's type and flags."""
        parts = name, rounding, "ftz" * self.ftz, "sat" * self.sat, self.type
        return ".".join(filter(None, parts))


def has_contractible(text: str) -> bool:
    """Whether this PTX has a float instruction whose result may depend on the code around it."""
    return _OPEN_TO_CHOICE.search(text) is not None


@cache
def float_op(opcode: str) -> FloatOp | None:
    name, *parts = opcode.split(".")
    types = [part for part in parts if part not in _MODIFIERS]
    if types[1:] != (types[:1] if name == "cvt" else []) or not types or types[0] not in TYPES:
        return None
    rounding = next((part for part in parts if part in _MODIFIERS - {"ftz", "sat"}), "")
    return FloatOp(name, types[0], rounding, "ftz" in parts, "sat" in parts)


def f32_text(value: float) -> str:
    return "0f" + struct.pack(">f", value).hex().upper()


def float_literal(text: str, size: int) -> float | None:
    """The value of a literal in a register of this many bytes. An integer gives the bits."""
    with suppress(ValueError, struct.error, KeyError):
        if text[:2].lower() in ("0f", "0d"):
            return float(struct.unpack(f">{text[1].lower()}", bytes.fromhex(text[2:]))[0])
        if text[:2].lower() != "0x" and re.search(r"[.eE]", text):
            return float(text)
        bits = int(text.removesuffix("U"), 0) % (1 << 8 * size)
        return float(struct.unpack({4: ">f", 8: ">d"}[size], bits.to_bytes(size))[0])
    return None
