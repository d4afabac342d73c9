"""Runs nvdisasm and parses its listing: each instruction's line, and the registers that it writes."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

from regfuse.support.errors import CannotRunError
from regfuse.support.processes import ProcessGroup, no_temporary_space
from regfuse.targets.nvidia.rounding.reaching_definitions import ReachingDefinitions
from regfuse.targets.nvidia.toolkit import find_nvdisasm

_ROW = re.compile(
    r"^(?:\s+/\*[0-9a-f]+\*/\s+(?:@(?P<guard>\S+) )?(?P<opcode>[A-Z][\w.]*)(?P<operands>[^;\n]*);"
    r'|\s*//## File "(?P<file>[^"]*)", line (?P<line>\d+)'
    r"|\s*\.section\s+\.text\.(?P<section>[^,]+),"
    r"|(?P<label>[\w.$]+):)",
    re.MULTILINE,
)
_REGISTER = re.compile(r"(U?R)(\d+)")
_PREDICATE = re.compile(r"U?P[\dT]")
_TARGET = re.compile(r"`\(([^)]+)\)")
_FRAME_SLOT = re.compile(r"\[R1(?:\+(-?0x[0-9a-f]+))?\]")
_WRITES_NOTHING = re.compile(
    r"(?:BR[AX]|JM[PX]|RET|CALL|WARPSYNC|NANOSLEEP|BAR|R2P|R2B|FCHK|U?[IFDH]SETP2?)\b"
)
_WIDTHS = [
    (re.compile(pattern), registers)
    for pattern, registers in (
        (r".*\.(?:128|256)\b|LDSM.*\.4$|[HQO]MMA\.\w+\.F32|IMMA\.168|DMMA", 4),
        (r".*\.(?:64|WIDE)\b|LDSM.*\.2$|\wMMA|D(?:ADD|MUL|FMA|MNMX)|F(?:ADD|MUL|FMA)2|CS2R$", 2),
        (r"U?(?:F2F|I2F|FRND)\.F64|U?F2I.*\.[US]64", 2),
    )
]
_WARPGROUP_SHAPE = re.compile(r"\wGMMA\.64x(\d+)x\d+\.(\w+)")
_ARGUMENTS = [f"R{number}" for number in range(4, 16)]  # where the calling convention puts results


class SassInstruction(NamedTuple):
    line: int  # 0 where it comes from another file
    guard: str | None
    opcode: str
    operands: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.opcode.partition(".")[0]


@dataclass
class SassSection:
    """A kernel with its copies of the functions that it calls, or one function of relocatable code."""

    instructions: list[SassInstruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)

    @cached_property
    def reaching(self) -> ReachingDefinitions:
        writes = [_written(each) for each in self.instructions]
        jumps = {}
        for position, each in enumerate(self.instructions):
            targets = [self.labels.get(name) for name in _TARGET.findall(" ".join(each.operands))]
            if each.name == "CALL":
                writes[position] = self._clobbered(targets[0] if targets else None)
            elif each.name in ("BRA", "BRX", "BRXU", "EXIT", "RET"):
                successors = [] if each.name == "RET" else [at for at in targets if at is not None]
                if each.name.startswith("BRX"):
                    successors = list(self.labels.values())
                is_conditional = (
                    each.guard or (each.name == "BRA" and each.operands[1:]) or "." in each.opcode
                )
                goes_on = is_conditional and (each.guard or each.name == "BRA" or each.operands[1:])
                jumps[position] = [*successors, position + 1] if goes_on else successors
        guards = [
            (each.guard.lstrip("!"), each.guard[0] != "!") if each.guard else None
            for each in self.instructions
        ]
        return ReachingDefinitions(writes, guards, jumps)

    def _clobbered(self, callee: int | None) -> list[str]:
        """What a call leaves changed. A function that keeps to the calling convention restores the rest."""
        return _ARGUMENTS if callee is None else self._written_by_function.get(callee, [])

    @cached_property
    def _written_by_function(self) -> dict[int, list[str]]:
        starts = sorted({at for label, at in self.labels.items() if not label.startswith(".")})
        found = {}
        for start, end in zip(starts, [*starts[1:], len(self.instructions)], strict=True):
            code = self.instructions[start:end]
            written, saved = set[str](), set[str]()
            for each in code:
                if each.name == "STL":
                    saved.update(set(registers(each.operands[1], width(each.opcode))) - written)
                written.update(_ARGUMENTS if each.name == "CALL" else _written(each))
            found[start] = [name for name in written if name not in saved or name in _ARGUMENTS]
        return found


def disassemble(cubin: bytes) -> str:
    remedy = "Run `pip install -U nvidia-cuda-nvdisasm`."
    try:
        with ProcessGroup() as group:
            (path := group.folder / "kernel.cubin").write_bytes(cubin)
            options = "--print-code", "--print-line-info", "--no-dataflow"
            done = group.run([find_nvdisasm(), *options, path], remedy=remedy)
    except OSError as error:
        raise no_temporary_space(error) from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()
        raise CannotRunError(f"nvdisasm can't read the assembler's output: {reason}", remedy)
    return done.stdout.decode(errors="replace")


def sections(listing: str, file: str) -> dict[str, SassSection]:
    """The sections of a listing by symbol, with the line numbers that refer to this file."""
    found, section, line = defaultdict[str, SassSection](SassSection), SassSection(), 0
    for row in _ROW.finditer(listing):
        if row["opcode"]:
            text = row["operands"].replace(".reuse", "")
            operands = tuple(filter(None, map(str.strip, text.split(","))))
            section.instructions.append(SassInstruction(line, row["guard"], row["opcode"], operands))
        elif row["line"]:
            line = int(row["line"]) if row["file"].endswith(file) else 0
        elif row["label"]:
            section.labels[row["label"]] = len(section.instructions)
            line = line if row["label"].startswith(".") else 0  # the assembler's own routines have no lines
        else:
            section = found[row["section"]]
    return dict(found)


@cache
def width(opcode: str) -> int:
    """How many registers its result takes, or the data that it stores."""
    if shape := _WARPGROUP_SHAPE.match(opcode):
        return int(shape[1]) // (4 if shape[2] == "F16" else 2)
    return next((count for pattern, count in _WIDTHS if pattern.match(opcode)), 1)


@cache
def registers(operand: str, count: int = 1) -> list[str]:
    """The `count` consecutive registers from the one that the operand names. A constant names none."""
    found = _REGISTER.match(operand.lstrip("-|~"))
    return [f"{found[1]}{int(found[2]) + index}" for index in range(count)] if found else []


def frame_slots(address: str, count: int) -> list[str]:
    """The words of the stack frame at a fixed address, which is where registers are spilled."""
    found = _FRAME_SLOT.fullmatch(address)
    return [f"frame{int(found[1] or '0', 16) + 4 * index}" for index in range(count)] if found else []


def result_index(instruction: SassInstruction, register: str) -> int:
    """Which of the registers that it writes this one is."""
    return [each for each in _written(instruction) if not _PREDICATE.fullmatch(each)].index(register)


def _written(instruction: SassInstruction) -> list[str]:
    """With every predicate that it may write."""
    count, operands = width(instruction.opcode), instruction.operands
    if instruction.name == "STL":
        return frame_slots(operands[0], count)
    if instruction.name == "R2P":
        return [f"P{number}" for number in range(7)]
    predicates = [operand for operand in operands[:3] if _PREDICATE.fullmatch(operand)]
    first = next((operand for operand in operands if operand not in predicates), None)
    if not first or _WRITES_NOTHING.match(instruction.opcode):
        return predicates
    return [*predicates, *registers(first, count)]
