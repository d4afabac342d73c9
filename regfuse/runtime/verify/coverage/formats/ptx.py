"""Lists a PTX kernel with the emulator's parser."""

import bisect
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from regfuse.runtime.element_types import ELEMENT_TYPES
from regfuse.runtime.emulator.host.ir_builder import UntranslatableError
from regfuse.runtime.emulator.ptx.literals import integer
from regfuse.runtime.emulator.ptx.module import ParsedFunction, ParsedModule
from regfuse.runtime.emulator.ptx.syntax import (
    NAME,
    ParsedDeclaration,
    ParsedInstruction,
    ParsedLabel,
    TagComment,
    address_parts,
    elements_of,
)
from regfuse.runtime.verify.coverage.formats.ptx_probes import (
    WITHOUT_RESULT,
    can_be_summed,
    instrument,
    value_of,
)
from regfuse.runtime.verify.coverage.listing import (
    ArgumentOperand,
    GlobalAddress,
    ListedInstruction,
    Listing,
    LocalName,
    Operand,
    contents_of,
)

_KINDS = {
    "mov": "copy",
    "cvta": "convert",
    "cvt": "convert",
    "setp": "compare",
    "selp": "select",
    "ld": "load",
    "ldu": "load",
    "st": "store",
    "atom": "atomic",
    "call": "call",
    "fma": "mad",
    "bra": "jump",
    "brx": "branch",
    "ret": "return",
    "exit": "return",
    "trap": "trap",
}
# Any other instruction is taken to have an effect, as an atomic does.
_PURE = re.compile(
    r"(add|sub|mad)c?|mul|(mul|mad)24|div|rem|abs|neg|min|max|and|x?or|c?not|lop3|sh[lrf]|bf[ei]|bfind|brev|clz"
    r"|popc|prmt|set|slct|sad|dp[24]a|testp|copysign|rcp|r?sqrt|sin|cos|lg2|ex2|tanh|szext|bmsk|shfl|vote"
    r"|match|redux|activemask|mma|ldmatrix|movmatrix|isspacep|tex"
)
_TOKEN = re.compile(rf"{NAME}(?:\.[xyz]\b)?|-?\d[\w.]*")
_TYPE = re.compile(r"\.([bsuf]|bf)(8|16|32|64)$")
_CARRY = LocalName("carry")


def list_ptx(module: ParsedModule, kernel: str) -> Listing:
    return _Reader(module, module.functions[kernel]).listing()


class _Reader:
    def __init__(self, module: ParsedModule, kernel: ParsedFunction) -> None:
        self._module = module
        self._kernel = kernel
        self._line_ends = [found.start() for found in re.finditer("\n", module.text)]
        self._steps: list[ListedInstruction] = []
        self._instructions: dict[
            ListedInstruction | int, ParsedInstruction
        ] = {}  # of each step, and the first of each block
        self._predecessors: defaultdict[int, set[int]] = defaultdict(set)
        self._tag_widths: set[int] = set()
        self._block = -1
        variables = module.scope.declarations.items()
        self._initializers = {name: "".join(each.initializer.split()) for name, each in variables}
        self._global = cache(
            lambda name: GlobalAddress(name, contents_of(name, self._initializers, rf"(?<!\w){NAME}"))
        )

    def listing(self) -> Listing:
        starts: dict[Operand, int] = {}
        for function in self._module.reached([self._kernel]):
            starts[function.name] = self._block + 1
            self._read(function)
        starts |= {step.results[0]: step.block for step in self._steps if step.kind == "label"}
        for step in self._steps:
            for target in starts.keys() & step.operands:
                self._predecessors[starts[target]].add(step.block)
        return Listing(
            self._steps,
            self._predecessors,
            partial(instrument, self._module, self._instructions),
            self._tag_widths,
        )

    def _read(self, function: ParsedFunction) -> None:
        statements = function.statements
        branches = (
            each for each in statements if isinstance(each, ParsedInstruction) and each.opcode[:2] == "br"
        )
        targets = {label.position for each in branches for label in _targets(each)}
        self._block += 1
        for statement in statements:
            if isinstance(statement, TagComment):
                self._tag_widths.add(statement.bits)
            elif isinstance(statement, ParsedInstruction):
                self._instructions.setdefault(self._block, statement)
                for step in self._translated(statement):
                    self._instructions[step] = statement
                    self._steps.append(step)
                if self._steps[-1].kind in ("jump", "branch", "return"):
                    self._begin_block(falls_through=bool(statement.guard))
            elif statement.position in targets:
                if self._block in self._instructions:
                    self._begin_block(falls_through=True)
                label, line = LocalName(statement.position), self._line(statement.position)
                self._steps.append(
                    ListedInstruction(
                        kind="label", spelling="", results=[label], line=line, text="", block=self._block
                    )
                )

    def _begin_block(self, falls_through: bool) -> None:
        self._block += 1
        self._predecessors[self._block] |= {self._block - 1} if falls_through else set()

    def _line(self, position: int) -> int:
        return bisect.bisect_left(self._line_ends, position) + 1

    def _translated(self, op: ParsedInstruction) -> Iterator[ListedInstruction]:
        name, *modifiers = op.opcode.replace(".uni", "").split(".")
        kind = _KINDS.get(name, name if _PURE.fullmatch(name) else "atomic")
        has_result = op.operands and not op.operands[0].startswith("[")
        has_result = has_result and (name not in WITHOUT_RESULT or "red" in modifiers)
        given = [self._operands(op, text) for text in op.operands]
        results = [each for each in given.pop(0) if isinstance(each, LocalName)] if has_result else []
        operands = [
            each for group in (given[-1:] + given[:-1] if name == "selp" else given) for each in group
        ]
        guard = self._operand(op, op.guard.lstrip("! ")) if op.guard else None
        shape = re.sub(r"[\s+]", "", _TOKEN.sub("_", f"{op.guard or ''};{','.join(op.operands)}"))
        arrays = (each.identity for each in operands if isinstance(each, LocalName))
        shape += str(
            [each.size for each in arrays if isinstance(each, ParsedDeclaration) and each.is_array] or ""
        )
        step = ListedInstruction(
            kind=kind,
            spelling=f"{'.'.join([name, *modifiers])} {shape}",
            results=results,
            operands=operands,
            guard=guard,
            line=self._line(op.position),
            text=str(op),
            can_be_spoiled=value_of(op) is not None,
            can_be_summed=can_be_summed(op),
            block=self._block,
        )
        if kind in ("jump", "return") and guard is not None:
            step.kind, step.guard, step.operands = "branch", None, [guard, *operands]
        if name == "brx":
            step.operands = [*operands[:1], *(LocalName(label.position) for label in _targets(op))]
        if "__assertfail" in operands:
            step.kind = "trap"
        if name in ("mul", "mad") and "hi" in modifiers:
            step.kind = "mulhi"
        step.results += [_CARRY] if "cc" in modifiers else []
        step.operands += [_CARRY] if name in ("addc", "subc", "madc") else []
        typed = _TYPE.search(op.opcode)
        element = typed and {"b": "u", "s": "i"}.get(typed[1], typed[1]) + typed[2]
        step.element = element if element in ELEMENT_TYPES else "u32"
        yield from self._through_memory(step, op) if kind in ("load", "store") else [step]

    def _through_memory(self, step: ListedInstruction, op: ParsedInstruction) -> Iterator[ListedInstruction]:
        """A parameter's fields are arguments. All of shared or local memory is one value."""
        base, offset = address_parts(op.operands[step.kind == "load"]) or ("", "")
        if step.kind == "load" and isinstance(argument := self._operand(op, base), ArgumentOperand):
            start, size = _number(offset or "0"), ELEMENT_TYPES[step.element].size
            type_ = step.element if size < 4 or step.element == "i32" else f"u{8 * size}"
            for index, text in enumerate(elements_of(op.operands[0]) if isinstance(start, int) else ()):
                field = ArgumentOperand(argument.position, int(start) + index * size, type_)
                yield replace(
                    step, kind="copy", spelling="mov", results=[LocalName(op.find(text))], operands=[field]
                )
            if isinstance(start, int):
                return
        if space := re.search(r"\.(shared|local|param)", op.opcode):
            (step.operands if step.kind == "load" else step.results).append(LocalName(space[1]))
        yield step

    def _operands(self, op: ParsedInstruction, text: str) -> list[Operand]:
        return [self._operand(op, token) for token in _TOKEN.findall(text)]

    def _operand(self, op: ParsedInstruction, token: str) -> Operand:
        if token[:1] in "-0123456789":
            return _number(token)
        if label := op.scope.label(token, op.position):
            return LocalName(label.position)
        if not (declared := op.find(token)):
            return token
        if declared.space == "param" and declared in self._kernel.parameters:
            return ArgumentOperand(self._kernel.parameters.index(declared))
        if declared.space in ("global", "const"):
            return (
                self._global(token)
                if token in self._initializers
                else GlobalAddress(token, declared.initializer)
            )
        return LocalName(declared)


def _targets(op: ParsedInstruction) -> Iterator[ParsedLabel]:
    if label := op.scope.label(op.operands[-1], op.position) if op.operands else None:
        listed = (op.scope.label(name, op.position) for name in label.targets)
        yield from filter(None, listed) if label.targets else [label]


def _number(token: str) -> int | float | str:
    if exact := re.fullmatch(r"0(?:[fF](\w{8})|[dD](\w{16}))", token):
        (value,) = struct.unpack(">f" if exact[1] else ">d", bytes.fromhex(token[2:]))
        return float(value) if value == value and token[2:].strip("0") != "8" else token  # no NaN, nor -0
    try:
        return integer(token)
    except UntranslatableError:
        return token
