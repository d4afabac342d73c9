"""Translates straight-line inline PTX into host IR, one statement at a time.

An opcode, modifier or operand that isn't understood refuses the whole text: nothing is skipped.
"""

import re
from collections.abc import Callable

from regfuse.execute.cpu.code import Code, UnsupportedError, Value, bits_of, constant
from regfuse.execute.cpu.memory import junk
from regfuse.execute.cpu.module_text import split_list
from regfuse.execute.cpu.ptx import access, bitwise, conversions, floats, integers, threads
from regfuse.execute.cpu.ptx.statement import CARRY, TYPES, Register, Statement

_STATEMENT = re.compile(
    r"(?:@(?P<guard>!?\s*[%$\w]+)\s+)?(?P<opcode>[a-z][\w.:]*)\s*(?P<operands>.*)", re.DOTALL
)
_DECLARATION = re.compile(r"\.reg\s*\.(?P<type>\w+)\s+(?P<names>.*)", re.DOTALL)
_MOST_DIGITS_IN_A_COUNT = 5  # of registers, each of which gets a slot
_INSTRUCTIONS: dict[str, Callable[[Statement], None]] = {
    **access.INSTRUCTIONS,
    **bitwise.INSTRUCTIONS,
    **conversions.INSTRUCTIONS,
    **integers.INSTRUCTIONS,
    **threads.INSTRUCTIONS,
}


def translate(text: str, constraints: str, code: Code) -> Value | None:
    """Fill in the body of a function that does what the assembly does, and return its result."""
    result = code.result_type
    outputs = split_list(result[1:])[0] if result.startswith("{") else [] if result == "void" else [result]
    operands = _bind_operands(code, outputs, constraints)
    scopes = [dict(operands)]
    plain = re.sub(r"//.*|/\*(?s:.*?)\*/", "", text)
    plain = re.sub(r"\$\$|\$\{(\d+)(?::\w+)?\}", lambda found: f"${found[1] or ''}", plain)
    for piece in plain.split(";"):
        statement = piece.lstrip("{} \t\r\n")
        try:
            _follow_braces(piece.removesuffix(statement), scopes)
            if statement:
                _translate_statement(statement.strip(), code, scopes[-1])
        except UnsupportedError:
            raise UnsupportedError(f"the inline assembly `{' '.join(piece.split())}`") from None

    values = [code.from_integer(operands[f"${n}"].read(code), type_) for n, type_ in enumerate(outputs)]
    if not result.startswith("{"):
        return values[0] if values else None
    struct = Value(result, "zeroinitializer")
    for index, value in enumerate(values):
        struct = code.emit(result, f"insertvalue {struct}, {value}, {index}")
    return struct


def _bind_operands(code: Code, outputs: list[str], constraints: str) -> dict[str, Register]:
    inputs = [each for each in constraints.split(",") if each and each[0] not in "=~"]
    if "*" in constraints or "m" in inputs or len(inputs) != len(code.parameters):
        raise UnsupportedError(f"inline assembly with the constraints `{constraints}`")
    registers = [_unwritten(code, bits_of(type_)) for type_ in outputs]
    for constraint, parameter in zip(inputs, code.parameters, strict=True):
        value = code.as_integer(parameter)
        if constraint.isdigit():
            registers.append(registers[int(constraint)])
            registers[-1].write(code, value)
        else:
            value = code.resize(value, 64, signed=True) if constraint in ("n", "i") else value
            registers.append(Register(value.bits, code.slot(value)))
    return {CARRY: _unwritten(code, 1)} | {f"${index}": each for index, each in enumerate(registers)}


def _unwritten(code: Code, bits: int) -> Register:
    return Register(bits, code.slot(constant(f"i{bits}", junk(bits))))


def _follow_braces(braces: str, scopes: list[dict[str, Register]]) -> None:
    for brace in braces:
        if brace == "{":
            scopes.append(dict(scopes[-1]))
        elif brace == "}" and len(scopes) > 1:
            scopes.pop()


def _translate_statement(text: str, code: Code, registers: dict[str, Register]) -> None:
    if text.startswith(".pragma"):
        return
    if (declaration := _DECLARATION.fullmatch(text)) and declaration["type"] in TYPES:
        for name, count in re.findall(r"([%$\w]+)\s*(?:<(\d+)>)?", declaration["names"]):
            if len(count) > _MOST_DIGITS_IN_A_COUNT:
                raise UnsupportedError(text)
            for suffix in range(int(count)) if count else [""]:
                registers[f"{name}{suffix}"] = _unwritten(code, TYPES[declaration["type"]].bits)
        return
    parts = _STATEMENT.fullmatch(text)
    if not parts:
        raise UnsupportedError(text)
    statement = Statement(code, registers, parts["opcode"], split_list(parts["operands"])[0])
    handler = floats.INSTRUCTIONS.get(statement.opcode) if statement.is_on_floats else None
    handler = handler or _INSTRUCTIONS.get(statement.opcode)
    if not handler:
        raise UnsupportedError(text)
    if parts["guard"]:
        with code.only_if(statement.evaluate(parts["guard"], TYPES["pred"])):
            handler(statement)
    else:
        handler(statement)
    statement.check_all_understood()
