"""The live ranges of local allocations, going by their lifetime markers.

An allocation that has no start marker, or one that doesn't name it directly, is taken to live throughout.
"""

from itertools import filterfalse, pairwise, product

import networkx as nx

from regfuse.analysis.memory.escape import AliasSet
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Block, Operation


def interference_graph(flow: ControlFlow, alias_sets: list[AliasSet]) -> "nx.Graph[AliasSet]":
    """Joins every two alias sets that may be live at the same time."""
    graph: nx.Graph[AliasSet] = nx.Graph()
    graph.add_nodes_from(alias_sets)
    marked = [aliases for aliases in alias_sets if _has_plain_markers(aliases)]
    graph.add_edges_from(product(filterfalse(_has_plain_markers, alias_sets), alias_sets))
    owner = {marker: aliases for aliases in marked for marker in aliases.markers}
    alive_at: dict[Block, set[AliasSet]] = {flow.entry: set()}
    pending = [flow.entry]
    while pending:
        block = pending.pop()
        alive = alive_at[block].copy()
        for marker in filter(owner.__contains__, block.operations):
            if marker.detail:
                graph.add_edges_from((owner[marker], other) for other in alive)
                alive.add(owner[marker])
            else:
                alive.discard(owner[marker])
        for successor in block.successors:
            if successor not in alive_at or not alive <= alive_at[successor]:
                alive_at.setdefault(successor, set()).update(alive)
                pending.append(successor)
    return graph


def is_read_when_dead(flow: ControlFlow, aliases: AliasSet) -> bool:
    """Whether a read may come after the end of a lifetime, which is allowed and gives poison."""
    if not aliases.markers:
        return False
    reads = (access.operation for access in aliases.accesses if not access.is_write)
    events: dict[Block, list[Operation]] = {}
    for event in sorted((*aliases.markers, *reads), key=lambda op: flow.position[op][1]):
        events.setdefault(flow.block_of(event), []).append(event)
    neighbours = (pair for inside in events.values() for pair in pairwise(inside))
    if any(_is_end(first) and second.opcode is not Opcode.LIFETIME for first, second in neighbours):
        return True
    pending = [after for block, inside in events.items() if _is_end(inside[-1]) for after in block.successors]
    dead_on_entry = set(pending)
    while pending:
        if (block := pending.pop()) not in events:
            pending += (fresh := set(block.successors) - dead_on_entry)
            dead_on_entry |= fresh
        elif events[block][0].opcode is not Opcode.LIFETIME:
            return True
    return False


def _is_end(event: Operation) -> bool:
    return event.opcode is Opcode.LIFETIME and event.detail == 0


def _has_plain_markers(aliases: AliasSet) -> bool:
    names_storage = all(marker.operands[0] in aliases.starts for marker in aliases.markers)
    return len(aliases.starts) == 1 and names_storage and any(marker.detail for marker in aliases.markers)
