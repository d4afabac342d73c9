"""Analyses inline assembly's text: whether it is a pack tag or a pragma, and whether it can be duplicated."""

import re

from regfuse.formats.llvm.syntax import unescape
from regfuse.ssa.opcodes import Opcode, PackTag
from regfuse.support.errors import InputError

MARKERS = {"pack": Opcode.TAG, "check": Opcode.CHECK}

_PROMISE = re.compile(r"\s*// regfuse\.(pack|check) (\S+) (\S+) \$\{?0\S*\s*")
_NOUNROLL = re.compile(r'[\s{]*\.pragma\s*"nounroll"\s*;[\s}]*(//.*\s*)?')
# What cuda_fp16.h and cuda_bf16.h have, without white space.
_WIDENING = re.compile(
    r"\{?(?:\.reg\.b?f?16low,high;mov\.b32\{low,high\},\$1;)?"
    r"(?:cvt\.f32\.b?f16\$0,(?:\$1|low|high)|mov\.b32\$0,\{0,(?:\$1|low|high)\});\}?"
)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_SUBSTITUTION = re.compile(r"\$\{[^}]*\}")
_UNIQUE_NUMBER = "\0"
_STATEMENT = r"(?:^|(?<=[\n;{}:]))[ \t\r]*"
# A label, or a declaration up to its end. A label that is a number may be defined again and again.
_DEFINITION = re.compile(
    rf"{_STATEMENT}(?:[A-Za-z_$%.][\w$.\0]*\s*:(?!:)|\.(?:reg|param|local|shared)\b[^;]*)"
)
_MEMORY = re.compile(rf"{_STATEMENT}\.(?:local|shared)\b")


def promise(assembly: str, arguments: list[str]) -> tuple[Opcode, PackTag] | None:
    """The pack tag that this inline assembly is, if it is one. Its width may be a constant operand."""
    if not (found := _PROMISE.fullmatch(_decoded(assembly))):
        return None
    bits = arguments[1].split()[-1] if found[2].startswith("$") and len(arguments) == 2 else found[2]
    if not bits.isdigit() or not 1 <= int(bits) <= 64 or not re.match(r"i\d+ ", "".join(arguments)):
        raise InputError(
            f"the tag for group {found[3]} asks for a width of {bits}",
            "A pack tag takes an integer value and a width from 1 to 64.",
        )
    return MARKERS[found[1]], PackTag(int(bits), found[3])


def is_nounroll_pragma(assembly: str) -> bool:
    return bool(_NOUNROLL.fullmatch(_decoded(assembly)))


def code_of(assembly: str) -> str:
    """The assembly's text, unescaped and without its comments."""
    return _COMMENT.sub(" ", _decoded(assembly))


def widens_half(code: str, constraints: str) -> bool:
    """Whether this PTX does nothing but make a float of a half."""
    is_whole = ("low" in code or "high" in code) == (".reg" in code)
    return (
        is_whole and constraints in ('"=f,h"', '"=f,r"') and bool(_WIDENING.fullmatch("".join(code.split())))
    )


def can_be_copied(code: str, has_scopes: bool) -> bool:
    """Whether the assembly may be duplicated, as unrolling would.

    A name that is defined outside PTX's braces, or anywhere on AMD, can't be defined a second time.

    A variable in memory can, but each copy would then have its own. And a scope that one statement opens
    for another to close must stay in one piece.
    """
    code = _SUBSTITUTION.sub(lambda found: _UNIQUE_NUMBER if found[0] == "${:uid}" else "$0", code)
    if has_scopes and (_MEMORY.search(code) or code.count("{") != code.count("}")):
        return False
    depth, scanned = 0, 0
    for definition in _DEFINITION.finditer(code):
        depth += code.count("{", scanned, definition.start()) - code.count("}", scanned, definition.start())
        scanned = definition.start()
        if (depth <= 0 or not has_scopes) and _UNIQUE_NUMBER not in definition[0]:
            return False
    return True


def _decoded(assembly: str) -> str:
    return unescape(assembly).decode(errors="replace")
