"""Inlines calls in PTX's text, which is then read again, so that the reader can follow what was passed.

    st.param.b64 [p], a ; call f, (p)    =>    mov.b64 slot, a ; { f's body, reading the slot }

Braces keep the callee's registers and labels apart from the caller's.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import count, pairwise
from typing import NamedTuple

from regfuse.formats.program import UnreadableError
from regfuse.formats.ptx import syntax
from regfuse.formats.ptx.effects import AccessType, access_of
from regfuse.formats.ptx.outline import Outline, declared, edited
from regfuse.formats.ptx.payloads import FunctionPreamble
from regfuse.formats.ptx.reader.function import read_function
from regfuse.formats.ptx.reader.scopes import LexicalScope, scoped
from regfuse.formats.ptx.syntax import ADDRESS, NAME, Directive, PtxInstruction, Statement, integer_literal
from regfuse.formats.ptx.writer.function import write_function
from regfuse.ssa.function import Function

# Roundings are pinned one function at a time. The assembler could fuse or fold these with another's values.
_UNPINNED = re.compile(r"\.(?:approx|full)\b|f32x2|\b(?:mul|add|sub)(?:\.ftz)?(?:\.sat)?\.b?f\d\d")
# Their results depend on which lanes meet, in a callee or on returning from it.
_SEES_LANES = re.compile(r"\b(?:activemask|(?:shfl|vote)\.(?!sync))")
# What depends on the callee's frame, and what is stated of it alone.
_STAYS_A_CALL = re.compile(r"\balloca|regfuse\.(?:pack|check|range)")

_Edit = tuple[int, int, str]
_Scoped = list[tuple[Statement, LexicalScope]]


class _Element(NamedTuple):
    """One element of a load or store of a parameter."""

    slot: tuple[int, int]  # the parameter's position, with results first, and the offset in it
    type: AccessType
    operand: str
    operand_bits: int
    is_store: bool


def inline_calls(
    outline: Outline, readable: Collection[str], function: Function, callees: Collection[str], most: int
) -> Function | None:
    """The function with every call of these inlined. None if one can't be, or they add over `most` lines."""
    assert isinstance(function.payload, FunctionPreamble)
    if function.name in callees or not all(callee in readable for callee in callees):
        return None
    sources = "".join(map(outline.source, callees))
    if sources.count(";") > most:
        return None
    both = sources + outline.source(function.name)
    if _UNPINNED.search(both) or _SEES_LANES.search(both) or _STAYS_A_CALL.search(sources):
        return None
    definition, text = function.payload.definition, write_function(outline, function)
    written = Outline(f".version 1.0 .target any\n{text}")
    if written.variables:  # what a pass has added outside the function would be lost
        return None
    start = written.definitions[function.name].body_start + 1 - len(written.text) + len(text)
    try:
        inliner = _Inliner(outline, callees, most)
        body = inliner.expanded(text[start:-1])
        # The caller's own names must not hide the module's from a callee.
        named = outline.variables.keys() & {word for callee in callees for word in outline.words(callee)}
        if not named.isdisjoint(argument.name for argument in function.arguments):
            return None
        text = "\n".join([text[:start], *inliner.depots, body, "}"])
        module = Outline(edited(outline.text, [(definition.start, definition.end, text)]))
        result = read_function(module, function.name)
    except UnreadableError:
        return None
    assert isinstance(result.payload, FunctionPreamble)
    result.payload = result.payload._replace(definition=definition)
    return result


class _Inliner:
    def __init__(self, outline: Outline, callees: Collection[str], most: int) -> None:
        self._outline, self._callees, self._room = outline, callees, most
        self._sites = count()
        self.depots: dict[str, None] = {}  # with no recursion, all copies of a callee can share its own

    def expanded(self, body: str, within: tuple[str, ...] = ()) -> str:
        statements, edits = scoped(syntax.statements(body)), list[_Edit]()
        for call, scope in statements:
            if isinstance(call, PtxInstruction) and call.opcode.startswith("call"):
                callee = next(text for text in call.operands if text[0] != "(")
                if callee in within:
                    raise UnreadableError("recursion")
                if callee in self._callees:
                    sequence = [pair for pair in statements if scope in pair[1].outward()]
                    edits += self._inlined(call, scope, sequence, (*within, callee))
        return edited(body, edits)

    def _inlined(
        self, call: PtxInstruction, scope: LexicalScope, sequence: _Scoped, within: tuple[str, ...]
    ) -> Iterator[_Edit]:
        """`sequence` is all that stands within the call's braces."""
        callee, prefix = self._outline.definitions[within[-1]], f"__regfuse_call{next(self._sites)}"
        formal = [each.name for each in (*callee.results, *callee.parameters)]
        actual = [name for text in call.operands if text[0] == "(" for name in re.findall(NAME, text)]
        is_plain = scope.parent and sorted(actual) == sorted(scope.parameters) and len(actual) == len(formal)
        body = self._outline.text[callee.body_start + 1 : callee.end - 1]
        self._room -= body.count(";")
        if call.guard or not is_plain or self._room < 0:
            raise UnreadableError("a call that can't be inlined")
        body = self.expanded(body, within)
        statements = scoped(syntax.statements(body))
        outer = _accesses([pair for pair in sequence if pair[0] is not call], actual)
        inner = _accesses(statements, formal)
        slots = _slots([element for each in (*outer.values(), *inner.values()) for element in each])

        edits = list(_as_moves(inner, slots, prefix))
        for each, _ in statements:
            if isinstance(each, PtxInstruction) and each.opcode.partition(".")[0] == "ret":
                edits.append((each.start, each.end, f"{_guard(each)}bra ${prefix}_end;"))
            elif isinstance(each, Directive) and each.name == ".local":
                self.depots[body[each.start : each.end]] = None
                edits.append((each.start, each.end, ""))
        yield call.start, call.end, f"{{\n{edited(body, edits)}\n${prefix}_end:\n}}"
        yield from _as_moves(outer, slots, prefix)
        registers = (f" .reg .b{max(16, bits)} {prefix}_{n}_{at};" for (n, at), bits in slots.items())
        yield sequence[0][0].end, sequence[0][0].end, "".join(registers)
        for each, _ in sequence:
            if isinstance(each, Directive) and each.name == ".param":
                if any(variable.name not in actual for variable in declared(f".param {each.rest}")):
                    raise UnreadableError("a call among the parameters of another")
                yield each.start, each.end, ""


def _accesses(statements: _Scoped, parameters: list[str]) -> dict[PtxInstruction, list[_Element]]:
    """The loads and stores of these parameters. Raises UnreadableError for any other use of one."""
    accesses = defaultdict[PtxInstruction, list[_Element]](list)
    for each, scope in statements:
        if not isinstance(each, PtxInstruction):
            continue
        if set(parameters).isdisjoint(re.findall(NAME, " ".join(each.operands))):
            continue
        type, is_store = access_of(each.opcode), each.opcode.startswith("st")
        if not type or ".param" not in each.opcode or len(each.operands) != 2:
            raise UnreadableError("a parameter whose address is taken")
        address, data = ADDRESS.fullmatch(each.operands[not is_store]), each.operands[is_store]
        if not address or (offset := integer_literal(address[2] or "0")) is None:
            raise UnreadableError("a parameter at an unknown offset")
        for lane, operand in enumerate(syntax.lanes(data) or [data]):
            register = scope.register(operand)
            bits = register.type.bits if register and register.type else max(16, type.bits)
            if not (register.type and bits >= 16 if register else is_store and operand[0] in "-0123456789"):
                raise UnreadableError(f"the operand {operand}")
            slot = parameters.index(address[1]), offset + lane * type.bits // 8
            accesses[each].append(_Element(slot, type, operand, bits, is_store))
    return accesses


def _slots(elements: list[_Element]) -> dict[tuple[int, int], int]:
    """The width of each part that is stored. They must not overlap, and each load must start one."""
    stored = sorted({(each.slot, each.type.bits) for each in elements if each.is_store})
    ends = (((n, at + bits // 8), following) for ((n, at), bits), (following, _) in pairwise(stored))
    slots = dict(stored)
    if any(end > start for end, start in ends) or any(e.type.bits > slots.get(e.slot, 0) for e in elements):
        raise UnreadableError("a parameter that is read in other parts than it is written in")
    return slots


def _as_moves(
    accesses: Mapping[PtxInstruction, list[_Element]], slots: Mapping[tuple[int, int], int], prefix: str
) -> Iterator[_Edit]:
    def move(element: _Element) -> str:
        (n, at), type, operand, bits, is_store = element
        slot, held = f"{prefix}_{n}_{at}", max(16, slots[n, at])
        if is_store and bits == held:
            return f"mov.{'f' if type.kind == 'f' else 'b'}{held} {slot}, {operand};"
        if is_store:
            return f"cvt.u{held}.u{bits} {slot}, {operand};"
        if bits == held == type.bits:
            return f"mov.b{held} {operand}, {slot};"
        sign = "s" if type.is_signed else "u"
        return f"cvt.{sign}{bits}.{sign}{held if bits == type.bits else type.bits} {operand}, {slot};"

    for access, elements in accesses.items():
        yield access.start, access.end, " ".join(_guard(access) + move(element) for element in elements)


def _guard(instruction: PtxInstruction) -> str:
    return f"@{instruction.guard} " if instruction.guard else ""
