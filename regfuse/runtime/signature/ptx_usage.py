"""Infers what a PTX kernel's parameters hold, from what its instructions do with them.

PTX declares little more than sizes. A wrong guess costs a derived launch its coverage.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum

from regfuse.runtime.emulator.ptx.module import ParsedFunction, ParsedModule
from regfuse.runtime.emulator.ptx.syntax import ParsedDeclaration
from regfuse.runtime.signature.model import ScalarField, Usage
from regfuse.runtime.signature.ptx_dataflow import (
    FLOATS,
    SHARED,
    DataFlow,
    Edges,
    FixedAddress,
    Node,
    PointerAccess,
)
from regfuse.support.graphs import reachable


class _Likelihood(IntEnum):
    """That a term of an address is its pointer."""

    NONE = 0
    SCALED_PARAMETER = 1
    LOADED = 2
    PARAMETER = 3
    CERTAIN = 4


class PtxUsageAnalysis:
    """Infers the type of each field of a parameter, and the element types behind each pointer."""

    def __init__(self, module: ParsedModule, kernel: ParsedFunction) -> None:
        self._flow = DataFlow(module, kernel)
        self._parameters = kernel.parameters
        self._feeds = defaultdict(
            set, {use: _closure(to, self._flow.sources) for use, to in self._flow.uses.items()}
        )
        self._loaded, self._stored = self._elements()

    def fields(self, parameter: ParsedDeclaration) -> list[ScalarField]:
        """Those that the kernel reads, without overlaps."""
        fields: list[ScalarField] = []
        for offset, size in sorted(self._flow.cells[parameter].items()):
            is_free = not fields or fields[-1].offset + fields[-1].size <= offset
            if is_free and 0 <= offset <= parameter.size - size:
                fields.append(self.field(parameter, offset, size))
        return fields

    def field(self, parameter: ParsedDeclaration, offset: int, size: int) -> ScalarField:
        cell, feeds = FixedAddress(parameter, offset), self._feeds
        loaded, stored = self.elements_behind(cell)
        floats = [name for name in FLOATS if cell in feeds[name] and int(name[-2:]) == 8 * size]
        if size == 8 and (loaded or stored or cell in feeds["address"]):
            type_ = "ptr"
        elif floats and cell not in feeds["integer"]:
            type_ = floats[0]
        else:
            is_flag = size == 1 and cell in feeds["test"] and cell not in feeds["integer"]
            type_ = "i1" if is_flag else f"i{8 * size}"
        used, divides = bool(self._flow.cells[parameter]), cell in feeds["divisor"]
        return ScalarField(
            offset, size, type_, Usage(used=used, divisor=divides, loaded=loaded, stored=stored)
        )

    def elements_behind(self, pointer: Node) -> tuple[frozenset[str], frozenset[str]]:
        """The types that are loaded through a pointer or from a variable, and those that are stored."""
        loaded, stored = (
            frozenset(element for element, nodes in reached.items() if pointer in nodes)
            for reached in (self._loaded, self._stored)
        )
        return loaded, stored

    def _elements(self) -> tuple[Mapping[str, set[Node]], Mapping[str, set[Node]]]:
        """For each element type, the pointers through which it is loaded, and those that store it."""
        addresses: tuple[Edges, Edges] = defaultdict(list), defaultdict(list)
        for access in self._flow.accesses:
            for element in self._element_types(access):
                addresses[access.is_store][element].append(access.address)
        bases = self._bases()
        loaded, stored = ({str(key): _closure(nodes, bases) for key, nodes in by.items()} for by in addresses)
        return loaded, stored

    def _element_types(self, access: PointerAccess) -> set[str]:
        """Floats often travel as plain bits."""
        if access.type in FLOATS:
            return {access.type}
        bits = min(int(access.type[1:]), 64)
        uses = {use for use in (*FLOATS, "integer") if not self._feeds[use].isdisjoint(access.values)}
        if bits == 16 and "f32" in uses:  # the upper half of a float
            uses.add("bf16")
        if bits == 64 and "f64" in uses:  # whose upper word the math library compares as a float
            uses.discard("f32")
        floats = {use for use in uses if use in FLOATS and int(use[-2:]) <= bits and not access.is_store}
        return floats | {f"u{bits}"} if "integer" in uses or not floats else floats

    def _bases(self) -> Edges:
        """What each node is copied from, and the likeliest pointer in each sum that it is."""
        flow = self._flow
        users: Edges = defaultdict(list)  # of 64 bits, as a pointer is
        for node in {*flow.sources, *flow.terms} - {SHARED}:
            if not isinstance(node, ParsedDeclaration) or node.bits == 64:
                for source in itertools.chain(flow.sources[node], *flow.terms[node]):
                    users[source].append(node)
        cells = {
            FixedAddress(each, at)
            for each in self._parameters
            for at, n in flow.cells[each].items()
            if n == 8
        }
        declared = {cell for cell in cells if "ptr" in cell.variable.attributes}
        symbols = [node for node in users if isinstance(node, ParsedDeclaration) and node.space != "reg"]
        accessed = _closure([access.address for access in flow.accesses], flow.sources)
        origins: dict[_Likelihood, Iterable[Node]] = {
            _Likelihood.SCALED_PARAMETER: cells,
            _Likelihood.LOADED: [v for each in flow.accesses if each.type[1:] == "64" for v in each.values],
            _Likelihood.PARAMETER: cells - self._feeds["scaled"],
            _Likelihood.CERTAIN: [*symbols, *declared, *self._feeds["address"], *(cells & accessed)],
        }
        ranks = {node: rank for rank, nodes in origins.items() for node in _closure(nodes, users)}
        bases: Edges = defaultdict(list, {node: [*sources] for node, sources in flow.sources.items()})
        for node, sums in flow.terms.items():
            bases[node] += [max(terms, key=lambda term: ranks.get(term, _Likelihood.NONE)) for terms in sums]
        bases[SHARED] = []
        return bases


def _closure(roots: Iterable[Node], edges: Mapping[Node, list[Node]]) -> set[Node]:
    return reachable(roots, lambda node: edges.get(node, ()))
