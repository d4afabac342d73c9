"""Where values travel in a PTX kernel: through registers, calls and fixed places in local memory.

The order of the instructions is ignored, so a register stands for every value that it ever holds.
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from regfuse.runtime.emulator.host.ir_builder import UntranslatableError
from regfuse.runtime.emulator.ptx.literals import integer
from regfuse.runtime.emulator.ptx.module import ParsedFunction, ParsedModule
from regfuse.runtime.emulator.ptx.syntax import (
    NAME,
    ParsedDeclaration,
    ParsedInstruction,
    address_parts,
    call_parts,
    elements_of,
)

Node = Hashable  # a register's or a variable's declaration, a `FixedAddress`, or `SHARED`
Edges = defaultdict[Node, list[Node]]

SHARED = "shared memory"  # all of it, as one place through which loaded values travel
FLOATS = ("f16", "bf16", "f32", "f64")
_TYPE = re.compile(r"\.([bsuf]|bf)(8|16|32|64|128)(?:x2)?\b")
_COPIES = {"mov": 1, "cvta": 1, "shfl": 1, "selp": 2, "prmt": 2}  # how many operands reach the result
_SCALING = frozenset({"mul", "mad", "mul24", "mad24", "shl", "div", "rem", "neg", "min", "max", "cvt"})


class FixedAddress(NamedTuple):
    """A fixed place in a parameter or a local variable."""

    variable: ParsedDeclaration
    offset: int


class PointerAccess(NamedTuple):
    """A load or a store through a pointer."""

    address: Node
    values: list[Node]
    type: str
    is_store: bool


class DataFlow:
    """A flow-insensitive graph of the copies, sums and memory accesses in a kernel and its callees."""

    def __init__(self, module: ParsedModule, kernel: ParsedFunction) -> None:
        self.sources: Edges = defaultdict(list)  # what is copied to each node
        self.terms: defaultdict[Node, list[list[Node]]] = defaultdict(list)  # each sum that it may be
        # By what they are operands of: a float type, "integer", "scaled", "divisor", "test" or "address".
        self.uses: defaultdict[str, set[Node]] = defaultdict(set)
        self.accesses: list[PointerAccess] = []  # those to no cell and not to shared memory
        self.cells: defaultdict[ParsedDeclaration, dict[int, int]] = defaultdict(dict)  # offsets and sizes
        self._module = module
        self._functions = module.reached([kernel])
        self._places: dict[Node, FixedAddress] = {}  # the registers that hold a cell's address
        self._bindings: list[tuple[ParsedDeclaration, ParsedDeclaration]] = []  # of a call: to, from
        for function in self._functions:
            for statement in function.statements:
                if isinstance(statement, ParsedInstruction) and statement.operands:
                    with contextlib.suppress(UntranslatableError):
                        self._follow(statement)
        self._bind_calls()

    def _follow(self, op: ParsedInstruction) -> None:
        name = op.opcode.partition(".")[0]
        types = [kind + bits for kind, bits in _TYPE.findall(op.opcode.replace(".tf32", ".f32"))]
        if name == "call":
            self._call(op)
        elif "mma" in name and len(types) > 2 and ".load" not in op.opcode and ".store" not in op.opcode:
            factors = (op.find(each) for operand in op.operands[1:3] for each in elements_of(operand))
            self.uses[types[1]].update([SHARED] if name == "wgmma" else filter(None, factors))
        elif any(operand.startswith("[") for operand in op.operands):
            self._access(op, name, types[-1] if types else "b32")
        elif types:
            self._compute(op, name, types[0], types[-1])

    def _compute(self, op: ParsedInstruction, name: str, result_type: str, type_: str) -> None:
        targets, *operands = ([*filter(None, map(op.find, re.findall(NAME, each)))] for each in op.operands)
        sources = [node for operand in operands for node in operand]
        resizes = name == "cvt" and type_ not in FLOATS and result_type not in FLOATS
        if name in _COPIES or resizes:
            copied = [node for operand in operands[: _COPIES.get(name, 1)] for node in operand]
            for target in targets:
                self.sources[target] += copied
            if name == "cvta":
                self.uses["address"].update(copied)
            if name in ("mov", "cvta") and len(targets) == len(copied) == 1:
                self._note_place(targets[0], copied[0], 0)
        elif type_ in FLOATS:
            self.uses[type_].update(sources)
        elif name in ("setp", "and") and op.operands[-1] in ("0", "1", "255"):
            self.uses["test"].update(sources)
            if name == "and" and targets:
                self.sources[targets[0]] += sources
        else:
            self._integer(op, name, targets, operands)

    def _integer(
        self,
        op: ParsedInstruction,
        name: str,
        targets: list[ParsedDeclaration],
        operands: list[list[ParsedDeclaration]],
    ) -> None:
        first, second, third, *_ = operands + [list[ParsedDeclaration]()] * 3
        if name in _SCALING or name in ("add", "sub", "setp"):
            self.uses["integer"].update(first, second, third)
        if name in _SCALING:
            self.uses["scaled"].update(first, second)
        if name in ("div", "rem"):
            self.uses["divisor"].update(second)
        terms = {"add": first + second, "or": first + second, "and": first, "sub": first, "mad": third}
        if targets and terms.get(name) and targets[0].bits == 64:
            self.terms[targets[0]].append([*terms[name]])
            if name in ("add", "or") and first and not second:
                self._note_place(targets[0], first[0], integer(op.operands[-1]))

    def _note_place(self, register: ParsedDeclaration, base: ParsedDeclaration, offset: int) -> None:
        if place := self._place(base, offset):
            self._places[register] = place

    def _place(self, base: ParsedDeclaration, offset: int) -> FixedAddress | None:
        known = FixedAddress(base, 0) if base.space in ("param", "local") else self._places.get(base)
        return known and FixedAddress(known.variable, known.offset + offset)

    def _access(self, op: ParsedInstruction, name: str, type_: str) -> None:
        addresses = [parts for operand in op.operands if (parts := address_parts(operand))]
        if not addresses or not (base := op.find(addresses[-1][0])):
            return
        is_store, size = name == "st", int(type_.lstrip("bsuf")) // 8
        moved = elements_of(op.operands[min(1, len(op.operands) - 1) if name in ("st", "red") else 0])
        values = [op.find(each) for each in moved]
        if name == "cp":
            self.accesses.append(PointerAccess(base, [SHARED], "b32", is_store=False))
        elif place := self._place(base, integer(addresses[-1][1] or "0")):
            for index, value in enumerate(values):
                cell = FixedAddress(place.variable, place.offset + index * size)
                sizes = self.cells[cell.variable]
                sizes[cell.offset] = max(size, sizes.get(cell.offset, 0))
                self._copy(cell, value, is_store)
                self.uses[type_].update([cell] if type_ in FLOATS else [])
        elif ".shared" in op.opcode or name == "ldmatrix":
            for value in values:
                self._copy(SHARED, value, is_store)
        else:
            self.accesses.append(PointerAccess(base, [*filter(None, values)], type_, is_store))

    def _copy(self, memory: Node, register: Node | None, is_store: bool) -> None:
        if register:
            self.sources[memory if is_store else register].append(register if is_store else memory)

    def _call(self, op: ParsedInstruction) -> None:
        results, target, arguments = call_parts(op.operands)
        named = self._module.functions.get(target)
        possible = [each for each in self._functions if not each.is_kernel and op.find(target)]
        for callee in [named] if named else possible:
            given, taken = ([*map(op.find, names)] for names in (arguments, results))
            pairs = [*zip(callee.parameters, given, strict=False), *zip(taken, callee.results, strict=False)]
            self._bindings += [(to, source) for to, source in pairs if to and source]

    def _bind_calls(self) -> None:
        for to, source in self._bindings:
            for offset in {0, *self.cells[to], *self.cells[source]}:
                target, origin = (
                    each if each.space == "reg" else FixedAddress(each, offset) for each in (to, source)
                )
                self.sources[target].append(origin)
