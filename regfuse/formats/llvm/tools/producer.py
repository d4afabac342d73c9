"""Finds which release of LLVM wrote a module, for the error about one that can't be parsed."""

import re
import string

_IN_TEXT = re.compile(r"(?:(?<!Apple )clang|LLVM) version (\d\d)\.")  # Apple's numbers are its own
_SIX_BIT_CHARACTERS = string.ascii_letters + string.digits + "._"
_IDENTIFICATION_BYTES = 96


def producer_version(source: str | bytes) -> int | None:
    if isinstance(source, str):
        return int(found[1]) if (found := _IN_TEXT.search(source)) else None
    # Bitcode opens with a name such as "LLVM22.1.0", at no byte's boundary.
    bits = "".join(_bits(byte, 8) for byte in source[:_IDENTIFICATION_BYTES])
    for version in range(10, 100):
        for spell in _in_six_bits, _in_two_chunks:
            if "".join(map(spell, f"LLVM{version}.")) in bits:
                return version
    return None


def _in_six_bits(character: str) -> str:
    return _bits(_SIX_BIT_CHARACTERS.index(character), 6)


def _in_two_chunks(character: str) -> str:
    """For a name with other characters in it, such as rustc's."""
    return _bits(ord(character) & 31 | 32, 6) + _bits(ord(character) >> 5, 6)


def _bits(number: int, width: int) -> str:
    return f"{number:0{width}b}"[::-1]
