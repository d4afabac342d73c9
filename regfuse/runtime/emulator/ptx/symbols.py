"""What a PTX module's functions and variables are on the host. A variable is declared when first named."""

import hashlib
import re

from regfuse.runtime.emulator.execution.memory import FUNCTIONS_BASE, GENERIC_WINDOW
from regfuse.runtime.emulator.host.ir_builder import UntranslatableError
from regfuse.runtime.emulator.host.module import HostVariable, VariableKind
from regfuse.runtime.emulator.ptx.literals import integer, literal
from regfuse.runtime.emulator.ptx.module import ParsedFunction, ParsedModule
from regfuse.runtime.emulator.ptx.syntax import NAME, ParsedDeclaration, split_operands
from regfuse.support.errors import CannotRunError

_STORAGES = {"global": VariableKind.WRITABLE, "const": VariableKind.CONSTANT, "shared": VariableKind.SHARED}
_POINTER = re.compile(rf"(?:(?P<generic>generic)\s*\(\s*)?(?P<name>{NAME})\s*(?(generic)\))(?P<offset>.*)")
_FIRST_BYTE = re.compile(r"0[xX][fF]{2}\s*\((.*)\)")  # of a pointer in a packed struct


def function_symbol(function: ParsedFunction) -> str:
    return f"function.{function.span[0]}"


def function_address(function: ParsedFunction) -> int:
    """The made-up address of a function.

    It depends on the name alone, so that a table of functions is the same in two builds.
    """
    return FUNCTIONS_BASE + 16 * int.from_bytes(hashlib.sha256(function.name.encode()).digest()[:5])


class Symbols:
    """The host's names and addresses for a module's functions and variables."""

    def __init__(self, module: ParsedModule, executed: list[ParsedFunction]) -> None:
        self.module = module
        self.callable = [function for function in executed if not function.is_kernel]
        self._variables: dict[ParsedDeclaration, str] = {}
        self._pending: list[ParsedDeclaration] = []

    def function(self, name: str) -> ParsedFunction:
        if name not in self.module.functions:
            raise UntranslatableError(name)
        return self.module.functions[name]

    def address_of(self, declared: ParsedDeclaration) -> str:
        """A constant of 64 bits."""
        if declared not in self._variables:
            if declared.space not in _STORAGES or not declared.type:
                raise UntranslatableError(declared.name)
            self._variables[declared] = f"variable.{len(self._variables)}"
            self._pending.append(declared)
        return f"ptrtoint (ptr @{self._variables[declared]} to i64)"

    def declare_variables(self, lines: list[str]) -> list[HostVariable]:
        """Those named so far, and those that their initializers name."""
        variables = []
        while self._pending:
            declared = self._pending.pop()
            try:
                variables.append(self._declare(declared, lines))
            except UntranslatableError as part:
                cause = f"the variable {declared.name} starts with `{part}`, which the CPU can't hold"
                raise CannotRunError(cause, "Use a GPU.") from None
        return variables

    def _declare(self, declared: ParsedDeclaration, lines: list[str]) -> HostVariable:
        symbol, storage = self._variables[declared], _STORAGES[declared.space]
        if "extern" in declared.attributes:
            if storage is not VariableKind.SHARED:
                cause = f"the variable {declared.name} is defined in another module"
                raise CannotRunError(cause, "Link that in.")
            storage = VariableKind.SHARED if declared.count else VariableKind.DYNAMIC_SHARED
        parts = self._initial_parts(declared)
        given = sum(len(part) if isinstance(part, bytearray) else 8 for part in parts)
        if given > declared.size > 0:
            raise UntranslatableError(f"{given} bytes")
        size = declared.size or given
        lines.append(f"@{symbol} = external global [{size} x i8]")
        if not given:
            return HostVariable(declared.name, symbol, storage, None)
        typed = [*map(_typed, parts), (f"[{size - given} x i8]", "zeroinitializer")]
        types, values = ", ".join(type_ for type_, _ in typed), ", ".join(map(" ".join, typed))
        lines.append(f"@{symbol}.initial = constant <{{{types}}}> <{{{values}}}>")
        return HostVariable(declared.name, symbol, storage, f"{symbol}.initial")

    def _initial_parts(self, declared: ParsedDeclaration) -> list[bytearray | str]:
        """Runs of bytes, and the pointers between them."""
        bits, size = declared.bits, -(-declared.bits // 8)
        values = split_operands(re.sub(r"[{}]", "", declared.initializer))
        if declared.initializer.count("{") > 1 and len(values) != declared.count:
            raise UntranslatableError("rows that are not full")
        run = bytearray()
        parts: list[bytearray | str] = [run]
        remaining = iter(values)
        for value in remaining:
            if bits == 8 and value.endswith(")") and (first := _FIRST_BYTE.fullmatch(value)):
                for _ in range(7):
                    if not next(remaining, "").endswith(f"({first[1]})"):
                        raise UntranslatableError(value)
                parts += self._pointer(first[1]), (run := bytearray())
            elif bits == 64 and _POINTER.match(value):
                parts += self._pointer(value), (run := bytearray())
            else:
                run += (literal(value, bits, declared.type[0] == "f") % (1 << bits)).to_bytes(size, "little")
        return parts

    def _pointer(self, text: str) -> str:
        if not (parts := _POINTER.fullmatch(text)):
            raise UntranslatableError(text)
        offset = integer(parts["offset"].strip() or "0")
        if not (variable := self.module.scope.declarations.get(parts["name"])):
            return str(function_address(self.function(parts["name"])) + offset)
        offset += GENERIC_WINDOW if parts["generic"] and variable.space != "global" else 0
        return f"add (i64 {self.address_of(variable)}, i64 {offset})"


def _typed(part: bytearray | str) -> tuple[str, str]:
    if isinstance(part, str):
        return "i64", part
    return f"[{len(part)} x i8]", 'c"\\' + part.hex("\\") + '"' if part else "zeroinitializer"
