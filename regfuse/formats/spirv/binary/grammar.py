"""Khronos's description of SPIR-V: each instruction's operands, and each enumeration's values.

The rest of this package speaks of instructions and enumerants by name, and takes their numbers from here.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from regfuse.formats.spirv.tools.khronos import CORE_GRAMMAR, grammar_folder

GLSL = "GLSL.std.450"


@dataclass(frozen=True, slots=True)
class Operand:
    kind: str
    quantifier: str = ""  # "?" for an optional one, "*" for any number


@dataclass(frozen=True, slots=True)
class Entry:
    """An instruction, or an enumerant with the operands that follow it."""

    name: str
    operands: tuple[Operand, ...]
    family: str = ""  # an instruction's class, such as "Arithmetic"


@dataclass(frozen=True, slots=True)
class Enumeration:
    entries: Mapping[int, Entry]
    numbers: Mapping[str, int]
    is_mask: bool
    takes_operands: bool

    def name(self, number: int) -> str:
        return self.entries[number].name if number in self.entries else f"#{number}"


@dataclass(frozen=True, slots=True)
class Grammar:
    instructions: Enumeration
    enumerations: Mapping[str, Enumeration]
    pairs: Mapping[str, tuple[str, ...]]
    extensions: frozenset[str]  # those that add an enumerant or an instruction


@cache
def core_grammar() -> Grammar:
    return _load(CORE_GRAMMAR)


def extended_grammar(imported_name: str) -> Grammar | None:
    """The grammar of an extended instruction set, if Khronos publishes one."""
    stem = imported_name.lower().replace("_", "-")
    wanted = (f"extinst.{stem}.grammar.json", f"extinst.{stem}.100.grammar.json")
    return next((_load(path.name) for path in grammar_folder().iterdir() if path.name in wanted), None)


def enumerant_name(kind: str, number: int) -> str:
    return core_grammar().enumerations[kind].name(number)


def enumerant(kind: str, name: str) -> int:
    return core_grammar().enumerations[kind].numbers[name]


@cache
def _load(file_name: str) -> Grammar:
    source = json.loads((grammar_folder() / file_name).read_bytes())
    kinds = source.get("operand_kinds", ())
    enumerations = {
        kind["kind"]: _enumeration(
            kind.get("enumerants", []), "enumerant", "value", "parameters", kind["category"] == "BitEnum"
        )
        for kind in kinds
        if kind["category"] in ("BitEnum", "ValueEnum")
    }
    pairs = {kind["kind"]: tuple(kind["bases"]) for kind in kinds if "bases" in kind}
    records = [*source["instructions"], *(each for kind in kinds for each in kind.get("enumerants", ()))]
    extensions = frozenset(name for record in records for name in record.get("extensions", ()))
    instructions = _enumeration(source["instructions"], "opname", "opcode", "operands")
    return Grammar(instructions, enumerations, pairs, extensions)


def _enumeration(
    records: list[dict[str, Any]], name_key: str, number_key: str, operands_key: str, is_mask: bool = False
) -> Enumeration:
    entries: dict[int, Entry] = {}
    numbers: dict[str, int] = {}
    for record in records:
        name, number = record[name_key], int(str(record[number_key]), 0)
        operands = (
            Operand(item["kind"], item.get("quantifier", "")) for item in record.get(operands_key, ())
        )
        # Older grammars list aliases as records of their own, after the proper name.
        entries.setdefault(number, Entry(name, tuple(operands), record.get("class", "")))
        numbers[name] = number
    return Enumeration(entries, numbers, is_mask, any(entry.operands for entry in entries.values()))
