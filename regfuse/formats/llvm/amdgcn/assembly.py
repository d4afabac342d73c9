"""Inline assembly for AMDGPU: which of its operands and results are in scalar registers."""

import re
from dataclasses import dataclass
from typing import Self

from regfuse.formats.llvm.payloads import LlvmSpelling
from regfuse.formats.llvm.syntax import split, split_call
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Operation

_CALL = re.compile(r' asm (?:\w+ )*"([^"]*)", (".*)')
# "r" is scalar here, and so is any named register that is no VGPR or AGPR.
_SCALAR = re.compile(r"=?&?(?:[sr]+|\{++(?![va][\d\[]).*\})")
_HOLE = re.compile(r"\{(\d+)\}$")


@dataclass(frozen=True)
class Assembly:
    """One statement of inline assembly, with its scalar constraints."""

    text: str
    scalar_operands: tuple[int, ...]  # positions among the operation's
    has_scalar_results: bool  # and no others

    @classmethod
    def of(cls, operation: Operation) -> Self | None:
        spelling = operation.payload if operation.opcode is Opcode.OPAQUE else None
        if not isinstance(spelling, LlvmSpelling) or not (found := _CALL.search(spelling.template or "")):
            return None
        listed, arguments = split_call(split(found[2], " ")[0])
        constraints = [each for each in listed.strip('"').split(",") if each and each[0] != "~"]
        outputs = [each for each in constraints if each[0] == "=" and "*" not in each]
        # An input that is a number shares that output's register.
        inputs = [
            constraints[int(each)] if each.isdigit() else each for each in constraints if each not in outputs
        ]
        scalar = (text for text, kind in zip(arguments, inputs, strict=True) if _SCALAR.fullmatch(kind))
        positions = tuple(int(hole[1]) for text in scalar if (hole := _HOLE.search(text)))
        return cls(found[1], positions, bool(outputs) and all(map(_SCALAR.fullmatch, outputs)))
