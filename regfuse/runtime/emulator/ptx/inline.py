"""Translates the inline PTX in LLVM IR into the body of a host function."""

import re
from dataclasses import replace

from regfuse.runtime.emulator.host.ir_builder import HostBuilder, HostValue, UntranslatableError, bits_of
from regfuse.runtime.emulator.llvm.module_text import split_list
from regfuse.runtime.emulator.ptx.frame import CARRY, HostRegister, RegisterFrame
from regfuse.runtime.emulator.ptx.instructions.dispatch import translate_statement
from regfuse.runtime.emulator.ptx.syntax import BlockScope, TagComment, parse_statements
from regfuse.support.errors import InputError


def translate(text: str, constraints: str, code: HostBuilder) -> HostValue | None:
    """Fill in the body of a function that does what the assembly does, and return its result."""
    result = code.result_type
    outputs = split_list(result[1:])[0] if result.startswith("{") else [] if result == "void" else [result]
    frame, scope = RegisterFrame(code), BlockScope()
    operands = _bind_operands(frame, outputs, constraints)
    for index, register in enumerate(operands):
        declared = scope.declarations[f"${index}"] = replace(CARRY, name=f"${index}", bits=register.bits)
        frame.registers[declared] = register
    plain = re.sub(r"\$\$|\$\{:uid\}|\$\{(\d+)(?::\w+)?\}", lambda found: f"${found[1] or ''}", text) + "\n;"
    try:
        statements = parse_statements(plain, 0, len(plain), BlockScope(scope))
    except InputError:
        raise UntranslatableError(f"the inline assembly `{' '.join(text.split())}`") from None
    for statement in statements:
        try:
            if not isinstance(statement, TagComment):
                translate_statement(frame, statement)
        except UntranslatableError:
            raise UntranslatableError(f"the inline assembly `{statement}`") from None

    values = [code.from_integer(operands[n].read(code), type_) for n, type_ in enumerate(outputs)]
    if not result.startswith("{"):
        return values[0] if values else None
    struct = HostValue(result, "zeroinitializer")
    for index, value in enumerate(values):
        struct = code.emit(result, f"insertvalue {struct}, {value}, {index}")
    return struct


def _bind_operands(frame: RegisterFrame, outputs: list[str], constraints: str) -> list[HostRegister]:
    code, inputs = frame.code, [each for each in constraints.split(",") if each and each[0] not in "=~"]
    if "*" in constraints or "m" in inputs or len(inputs) != len(code.parameters):
        raise UntranslatableError(f"inline assembly with the constraints `{constraints}`")
    registers = [frame.register(replace(CARRY, bits=bits_of(type_))) for type_ in outputs]
    for constraint, parameter in zip(inputs, code.parameters, strict=True):
        value = code.as_integer(parameter)
        if constraint.isdigit():
            registers.append(registers[int(constraint)])
            registers[-1].write(code, value)
        else:
            value = code.resize(value, 64, signed=True) if constraint in ("n", "i") else value
            registers.append(HostRegister(value.bits, code.slot(value)))
    return registers
