"""Respells the float literals of newer LLVM releases, which Triton and JAX print, for LLVM 22.

Each becomes the hexadecimal form of exactly the value that the newer parser would read.
"""

import re
import struct
from fractions import Fraction

_FORMATS = {"half": (5, 10), "bfloat": (8, 7), "float": (8, 23), "double": (11, 52)}  # exponent, fraction
_TOKEN = re.compile(
    r"""
    "[^"]*" | ;.* | [%@!][-\w$.]+
    | \b(?P<type>half|bfloat|float|double)\b
    | (?<![\w.])(?P<literal>
        f0x[0-9A-Fa-f]+ | [-+](?:inf|qnan|s?nan\(0x[0-9A-Fa-f]+\))
        | [-+]?\d{1,400}\.\d{0,1200}(?:[eE][-+]?\d{1,4})?
      )(?![\w.:])
    """,
    re.VERBOSE,
)


def respell_floats(text: str) -> str:
    type = "double"

    def respell(token: re.Match[str]) -> str:
        nonlocal type
        type = token["type"] or type  # a literal has the float type that was named last
        return _hexadecimal(type, _bits(token["literal"], *_FORMATS[type])) if token["literal"] else token[0]

    return _TOKEN.sub(respell, text)


def _bits(literal: str, exponent_bits: int, fraction_bits: int) -> int:
    if literal.startswith("f0x"):
        return int(literal[3:], 16)
    sign = (literal[0] == "-") << (exponent_bits + fraction_bits)
    infinity, quiet = ((1 << exponent_bits) - 1) << fraction_bits, 1 << (fraction_bits - 1)
    if special := re.fullmatch(r"[-+](inf|qnan|s?nan)(?:\((.*)\))?", literal):
        return sign | infinity | (quiet if special[1] in ("qnan", "nan") else 0) | int(special[2] or "0", 16)
    magnitude, bias = abs(Fraction(literal)), (1 << (exponent_bits - 1)) - 1
    if magnitude == 0:
        return sign
    exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    exponent = max(exponent - (magnitude < Fraction(2) ** exponent), 1 - bias)
    # A significand that rounds up to the next power of two carries into the exponent by itself.
    significand = round(magnitude / Fraction(2) ** (exponent - fraction_bits))
    return sign | min(infinity, ((exponent + bias - 1) << fraction_bits) + significand)


def _hexadecimal(type: str, bits: int) -> str:
    if type in ("half", "bfloat"):
        return f"0x{'H' if type == 'half' else 'R'}{bits:04X}"
    if type == "float":  # written as the double of the same value
        bits &= 0xFFFFFFFF
        if bits >> 23 & 0xFF == 0xFF:  # by hand, since converting would quieten a signalling NaN
            bits = bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
        else:
            bits = int.from_bytes(struct.pack(">d", *struct.unpack(">f", bits.to_bytes(4))))
    return f"0x{bits:016X}"
