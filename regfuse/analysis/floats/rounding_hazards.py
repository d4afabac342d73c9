"""Whether moving a local array could change which float multiplies and adds a back end fuses.

Memory keeps a product from the sum that reads it, but only until the back end sees which store a load
reads. That depends on where the array is, so any product that passes through it is at risk.
"""

from collections.abc import Iterable

import networkx as nx

from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.addresses import address_of
from regfuse.analysis.memory.escape import AliasSet
from regfuse.analysis.products import HOLDS_PRODUCTS
from regfuse.ssa.opcodes import TO_FLOAT, Opcode, Trait
from regfuse.ssa.types import FLAG
from regfuse.ssa.values import Block, Operation, Value

_FUSABLE = Trait.FUSABLE_PRODUCT | Trait.FUSABLE_SUM


def rounding_hazards(analyses: Analyses, webs: list[AliasSet]) -> dict[AliasSet, str]:
    """The webs that are best left where they are, each with the reason."""
    hazards: dict[AliasSet, str] = {}
    for web in webs:
        if hazard := editing_hazard(analyses, web.starts, (access.operation for access in web.accesses)):
            hazards[web] = hazard
    reached = _reached_by_fusable_products(analyses, webs)
    hazards |= {web: HOLDS_PRODUCTS for web in webs if web in reached}
    reason = "it keeps two fast-math operations apart, and moving it could change a rounding"
    return hazards | {web: reason for web in webs if _parts_relaxed_operations(analyses, web)}


def editing_hazard(
    analyses: Analyses, storages: Iterable[Operation], accesses: Iterable[Operation]
) -> str | None:
    """Why rewriting these accesses could change a rounding, whatever the cells hold."""
    blocks = set(map(analyses.flow.block_of, accesses))
    for loop in analyses.rounding_sensitive_loops:
        if not blocks.isdisjoint(loop.blocks):
            return f"unless {loop} is tagged rolled, editing it could change a rounding"
    if analyses.contraction.depends_on_frame:
        return "it shares the stack with an array of float products, and moving it could change a rounding"
    if not analyses.folded_into_floats.isdisjoint(storages):
        return "a driver may fold its cells into float arithmetic, and would then round otherwise"
    return None


def _parts_relaxed_operations(analyses: Analyses, web: AliasSet) -> bool:
    """LLVM's code generator regroups within one block, and not through the select that an index needs."""
    fixed = [access.operation for access in web.accesses if not access.is_indexed]
    stored: set[tuple[Block, int]] = set()
    for access in sorted(fixed, key=lambda access: analyses.flow.position[access][1]):
        address = address_of(access.operands[0])
        cell = analyses.flow.block_of(access), web.start_of(address.base) + address.constant
        if access.opcode is Opcode.STORE and _is_relaxed(access.operands[1]):
            stored.add(cell)
        elif cell in stored and any(_is_relaxed(use.user) for use in analyses.liveness.uses.get(access, ())):
            return True
    return False


def _is_relaxed(value: Value) -> bool:
    return isinstance(value, Operation) and Trait.RELAXED in value.traits


def _reached_by_fusable_products(analyses: Analyses, webs: list[AliasSet]) -> set[object]:
    """A product that goes straight to its sum counts too: its number of uses can decide the matter."""
    products = [op for op in analyses.flow.position if Trait.FUSABLE_PRODUCT in op.traits]
    if not products:
        return set()
    flows_to: nx.DiGraph[object] = nx.DiGraph()
    for operation in analyses.flow.position:
        if Trait.FUSABLE_SUM in operation.traits:
            flows_to.add_edges_from((operand, "sum") for operand in operation.operands)
        elif _may_pass_on(operation):
            flows_to.add_edges_from((operand, operation) for operand in operation.operands)
    for web in webs:
        for operation, pointer, *_ in web.accesses:
            if operation.opcode is Opcode.STORE:
                flows_to.add_edge(operation.operands[1], web)
            elif operation.opcode is Opcode.LOAD or pointer is not operation.operands[0]:
                flows_to.add_edge(web, operation)
            else:
                flows_to.add_edge(operation, web)
    summed = nx.ancestors(flows_to, "sum") if "sum" in flows_to else set()
    layers = nx.bfs_layers(flows_to, [op for op in products if op in summed])
    return {node for layer in layers for node in layer}


def _may_pass_on(operation: Operation) -> bool:
    """Negations, casts and vector moves are opaque, and structs travel as integers: so nearly all may."""
    computes = operation.traits & _FUSABLE or operation.opcode in TO_FLOAT or operation.type == FLAG
    return not computes and operation.opcode not in (Opcode.LOAD, Opcode.STORE, Opcode.COPY, Opcode.OFFSET)
