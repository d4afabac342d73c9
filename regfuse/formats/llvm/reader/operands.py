"""Reads an instruction's operands, and leaves a numbered hole in its template for each."""

import re
from collections.abc import Mapping

from regfuse.formats.llvm.constants import Constants
from regfuse.formats.llvm.syntax import NAME, literal, split_typed
from regfuse.ssa.values import Operation, Value

_LOCAL_OR_STRING = re.compile(rf'%{NAME}|"[^"]*"')


class OperandReader:
    def __init__(self, constants: Constants, values: Mapping[str, Value]) -> None:
        self._constants = constants
        self._values = values

    def value(self, type: str, text: str) -> Value:
        return self._values[text] if text[0] == "%" else self._constants.value(type, text)

    def add(self, operation: Operation, typed: str) -> str:
        """Adds `TYPE VALUE` as the next operand, and returns its template."""
        type, text = split_typed(typed)
        operation.operands.append(self.value(type, text))
        return f"{literal(typed.removesuffix(text))}{{{len(operation.operands) - 1}}}"

    def with_holes(self, operation: Operation, text: str) -> str:
        """Adds every local value in the text as an operand. No type shares a name with one."""

        def hole(token: re.Match[str]) -> str:
            if (value := self._values.get(token[0].replace("{{", "{").replace("}}", "}"))) is None:
                return token[0]
            operation.operands.append(value)
            return f"{{{len(operation.operands) - 1}}}"

        return _LOCAL_OR_STRING.sub(hole, literal(text))
