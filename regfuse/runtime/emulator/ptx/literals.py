"""PTX's constants: integers, floats, and integer expressions such as `(1 << 4) | 3`."""

import ast
import operator
import re
import struct
from collections.abc import Callable
from functools import lru_cache

from regfuse.runtime.emulator.host.ir_builder import UntranslatableError

_INTEGER = re.compile(r"(?:(0[0-7]{0,40})|(0[xX][\da-fA-F]{1,32}|0[bB][01]{1,128}|[1-9]\d{0,39}))U?")
_EXACT_FLOAT = re.compile(r"(-?)(?:0[fF]([\da-fA-F]{8})|0[dD]([\da-fA-F]{16}))")
_DECIMAL_FLOAT = re.compile(r"[-+]?(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d{1,3})?")
_FORMATS = {32: ">f", 64: ">d"}
_EXPRESSION = re.compile(r"(?!\w+$)[-+*&|^~<()\w\s]{1,200}")
# Those that mean the same whether their operands are signed or not, and bind as they do in Python.
_OPERATORS: dict[type[ast.AST], Callable[..., int]] = {
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: lambda value, amount: value << amount % 64,
}


@lru_cache(maxsize=1 << 14)
def literal(text: str, bits: int, is_float: bool) -> int:
    """The bits of a constant, as an operand of this width."""
    if exact := _EXACT_FLOAT.fullmatch(text):
        data = bytes.fromhex(exact[2] or exact[3])
        if 8 * len(data) == bits:
            return int.from_bytes(data) ^ bool(exact[1]) << bits - 1
        (number,) = struct.unpack(_FORMATS[8 * len(data)], data)
        number = -number if exact[1] else number
    elif _DECIMAL_FLOAT.fullmatch(text):
        number = float(text)
    elif (whole := integer(text)) and is_float:
        raise UntranslatableError(text)
    else:
        return whole
    if not is_float or bits not in _FORMATS:
        raise UntranslatableError(text)
    try:
        return int.from_bytes(struct.pack(_FORMATS[bits], number))
    except OverflowError:
        raise UntranslatableError(text) from None


def integer(text: str) -> int:
    if found := _INTEGER.fullmatch(text):
        return int(found[1], 8) if found[1] else int(found[2], 0)
    if text == "WARP_SZ":
        return 32
    if not _EXPRESSION.fullmatch(text):
        raise UntranslatableError(text)
    decimal = re.sub(r"\w+", lambda word: str(integer(word[0])), " ".join(text.split()))
    try:
        return _evaluate(ast.parse(decimal, mode="eval").body)
    except SyntaxError:
        raise UntranslatableError(text) from None


def _evaluate(node: ast.expr) -> int:
    match node:
        case ast.Constant(int(value)):
            return value
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate(left), _evaluate(right))
    raise SyntaxError
