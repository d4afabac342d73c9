"""Translation validation: whether two builds of a kernel do the same float operations on the same values.

Both have a line for each PTX instruction. They may be scheduled, allocated, merged and unrolled differently,
so each operation in one must have a like one in the other: at the same line, and fed from the same lines.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from networkx.utils import UnionFind

from regfuse.targets.nvidia.rounding.ptx.float_ops import TOO_LARGE, TOO_SMALL
from regfuse.targets.nvidia.rounding.reaching_definitions import ENTRY
from regfuse.targets.nvidia.rounding.sass.disassembly import result_index
from regfuse.targets.nvidia.rounding.sass.float_graph import FloatGraph, SassFloatOp, SassOperand, SassSource

# These keep their lines. Others, such as conversions, may take that of whatever they are placed beside.
_TRACEABLE = ("LDG", "LDS", "LD", "LDSM", "SHFL")
_COMMUTATIVE = ("ADD", "MUL", "FMA")


class LineKinds(NamedTuple):
    """The lines of the PTX, by what kind of float instruction they have."""

    floats: Collection[int]  # those with float arithmetic
    aliases: Collection[tuple[int, int]]  # pairs whose values differ at most in their signs
    divisions: Collection[int]  # the approximate ones
    functions: Collection[int]  # other approximations, such as `ex2`
    fused: Collection[int]  # the products that the pinned text fuses
    joins: Collection[int]  # the sums that it fuses with one of several values


class _Label(NamedTuple):
    """What stands for a value in both builds."""

    kind: str  # an operation's, a traceable opcode, "constant", or empty for anything else
    name: Hashable = None  # a line, or a constant's size
    modifiers: tuple[str, ...] = ()


_Values = frozenset[tuple[_Label, bool]]  # each with whether it is negated


class _Signature(NamedTuple):
    """A float operation in terms that are the same in both builds."""

    line: int
    kind: tuple[str, ...]  # with its modifiers
    operands: tuple[_Values, ...]


def differing_lines(original: FloatGraph, pinned: FloatGraph, lines: LineKinds) -> set[int]:
    """The lines at which the two builds compute something else. Empty if they are the same."""
    same_value: UnionFind[int] = UnionFind()
    for pair in (*lines.aliases, *_common_subexpressions(original), *_common_subexpressions(pinned)):
        same_value.union(*pair)
    while True:
        first, second = (_Signatures(graph, same_value) for graph in (original, pinned))
        fused = {same_value[line] for line in lines.fused}
        missing = (
            [*first.missing_from(second, fused, lines.joins)],
            [*second.missing_from(first, (), lines.joins)],
        )
        moved = [pair for pair in _moved(*missing, lines) if same_value[pair[0]] != same_value[pair[1]]]
        if not moved:
            signatures = (each for each in chain(*missing) if not _is_range_scaling(each, lines))
            return {signature.line for signature in signatures}
        for pair in moved:
            same_value.union(*pair)


def _moved(ours: list[_Signature], theirs: list[_Signature], lines: LineKinds) -> Iterator[tuple[int, int]]:
    """Like operations, one of which has lost its line, as those on halves do when they are paired up."""
    for signatures, others in ((ours, theirs), (theirs, ours)):
        for signature in (each for each in signatures if each.operands and each.line not in lines.floats):
            alike = [
                each.line for each in others if each.kind == signature.kind and _is_among(signature, {each})
            ]
            yield from ((signature.line, line) for line in alike[:1])


def _is_range_scaling(signature: _Signature, lines: LineKinds) -> bool:
    """Whether it only scales an approximation's operand, which ptxas omits if that is known in range."""
    if signature.line in lines.functions:
        return signature.kind[0] in ("ADD", "MUL")
    scales = {_Label("constant", scale) for _, _, scale in (TOO_LARGE, TOO_SMALL)}
    return signature.line in lines.divisions and any(
        label in scales for label, _ in chain(*signature.operands)
    )


def _common_subexpressions(graph: FloatGraph) -> Iterator[tuple[int, int]]:
    """Where one build computes a value twice, the other may do so at only one of the lines."""
    first_with: dict[Hashable, int] = {}
    numbers: dict[int | None, int] = {}
    for position, each in graph.operations.items():
        operands = [
            frozenset(
                source._replace(position=numbers[source.position], text="")
                if source.position in numbers
                else source
                for source in operand
            )
            for operand in each.operands
        ]
        halves = [text.partition(".")[2] for text in graph.instructions[position].operands]
        key = each.kind, each.modifiers, frozenset(operands[:2]), tuple(operands[2:]), "".join(halves)
        numbers[position] = first_with.setdefault(key, position)
        yield each.line, graph.operations[numbers[position]].line


class _Signatures:
    def __init__(self, graph: FloatGraph, same_value: "UnionFind[int]") -> None:
        self._graph, self._same_value = graph, same_value
        self.operations: dict[_Label, set[_Signature]] = defaultdict(set)
        for each in graph.operations.values():
            if not each.is_constant:
                first, *others = map(self._values, each.operands)
                signed = frozenset((label, sign ^ flip) for label, sign in first for flip in _signs(each))
                self.operations[self._label(each)].add(
                    _Signature(each.line, (each.kind, *each.modifiers), (signed, *others))
                )
        self.reads: dict[tuple[int, str], set[frozenset[_Label]]] = defaultdict(set)
        for reader, read in graph.readers():
            for values in map(self._values, read):
                self.reads[reader.line, reader.name].add(frozenset(label for label, _ in values))

    def missing_from(
        self, other: "_Signatures", fused: Collection[Hashable], joins: Collection[int]
    ) -> Iterator[_Signature]:
        for label, signatures in self.operations.items():
            theirs = other.operations.get(label, set())
            for signature in signatures - theirs:
                if not _is_among(signature, theirs, _needed(signature, fused, signature.line in joins)):
                    yield signature
        for (line, name), reads in self.reads.items():
            if their_labels := frozenset[_Label]().union(*other.reads.get((line, name), ())):
                for labels in reads:
                    if all(label.kind in _COMMUTATIVE for label in labels) and not labels & their_labels:
                        yield _Signature(line, (name,), ())

    def _label(self, operation: SassFloatOp) -> _Label:
        return _Label(operation.kind, self._same_value[operation.line], operation.modifiers)

    def _values(self, operand: SassOperand) -> _Values:
        return frozenset(value for source in operand for value in self._value(source))

    def _value(self, source: SassSource) -> list[tuple[_Label, bool]]:
        position, text, negated, absolute = source
        label, flips = _Label(""), [False]
        if position is None:
            label = _Label("constant", _size(text)) if source.is_constant else label
        elif operation := self._graph.operations.get(position):
            label = _Label("constant") if operation.is_constant else self._label(operation)
            flips = [False, True] if absolute else _signs(operation)
        elif position != ENTRY and (defining := self._graph.instructions[position]).name in _TRACEABLE:
            label = _Label(defining.name, (defining.line, result_index(defining, text)))
        return [(label, negated ^ flip) for flip in flips]


def _signs(operation: SassFloatOp) -> list[bool]:
    """Whether a product is negated, which counts with its readers, since the other build may do it there."""
    if operation.kind != "MUL" or {"SAT", "RM", "RP"}.intersection(operation.modifiers):
        return [False]
    if any(each.is_constant for each in chain(*operation.operands)):
        return [False, True]  # a constant in a register doesn't show its sign
    first, second = (all(each.negated for each in operand) for operand in operation.operands)
    return [first != second]


def _size(constant: str) -> float | None:
    """None for bits, since they may be half of a double or a pair of halves."""
    with suppress(ValueError):
        return float(constant) if "NAN" not in constant else None
    return None


def _needed(
    signature: _Signature, fused: Collection[Hashable], is_join: bool
) -> Iterator[tuple[int, _Label]]:
    """Sources that the like operations must have too, each with its operand.

    For the rest one in common is enough, since a guarded write may seem to let a stale value through.
    """
    addends = {"ADD": (0, 1), "FMA": (2,)}.get(signature.kind[0], ())
    for index, operand in enumerate(signature.operands):
        for label, _ in operand:
            is_rounded = index in addends and label.kind == "MUL" and label.name in fused
            if is_rounded or (is_join and label.kind not in ("", "constant")):
                yield index, label


def _is_among(
    signature: _Signature, others: set[_Signature], needed: Iterable[tuple[int, _Label]] = ()
) -> bool:
    alike = [each for other in others for each in _orders(other) if _meet(signature.operands, each)]
    sources = {(index, label) for each in alike for index, values in enumerate(each) for label, _ in values}
    return bool(alike) and sources.issuperset(needed)


def _orders(signature: _Signature) -> Iterator[tuple[_Values, ...]]:
    """The lists of operands that give the same result."""
    if (kind := signature.kind[0]) not in _COMMUTATIVE:
        yield signature.operands
        return
    first, second, *addend = signature.operands
    for factors in ((first, second), (second, first)):
        yield *factors, *addend
        if kind != "ADD":
            yield *(frozenset((label, not sign) for label, sign in each) for each in factors), *addend


def _meet(ours: tuple[_Values, ...], theirs: tuple[_Values, ...]) -> bool:
    pairs = zip(ours, theirs, strict=True)
    return all(one & other or _may_hold(one, other) or _may_hold(other, one) for one, other in pairs)


def _may_hold(unknown: _Values, literal: _Values) -> bool:
    """A constant may be a literal in one build, and in a register or a constant bank in the other."""
    is_unknown = any(label in (_Label(""), _Label("constant")) for label, _ in unknown)
    return is_unknown and any(label.kind == "constant" for label, _ in literal)
