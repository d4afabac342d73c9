"""The live ranges of local allocations, going by where they are used and by their lifetime markers.

Markers count only if there is one for the start, and each names the allocation directly.
"""

from collections.abc import Iterable
from itertools import filterfalse, pairwise, product

import networkx as nx

from regfuse.analysis.memory.escape import AliasSet
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Block, Operation
from regfuse.support.alignment import round_up
from regfuse.support.graphs import reachable


def interference_graph(flow: ControlFlow, alias_sets: list[AliasSet]) -> "nx.Graph[AliasSet]":
    """Joins every two movable alias sets that may be live at the same time."""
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
    live = {aliases: _live_blocks(flow, aliases) for aliases in alias_sets}
    graph.remove_edges_from([edge for edge in graph.edges if live[edge[0]].isdisjoint(live[edge[1]])])
    return graph


def first_fit(taken: Iterable[range], size: int, alignment: int = 1) -> int:
    """The lowest place for something of this size that overlaps nothing taken."""
    start = 0
    for other in sorted(taken, key=lambda other: other.start):
        if other.start < start + size:
            start = max(start, round_up(other.stop, alignment))
    return start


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


def _live_blocks(flow: ControlFlow, aliases: AliasSet) -> set[Block]:
    """Those on a path from one access to another. The set must be movable, so that these are all its uses."""
    users = {flow.block_of(access.operation) for access in aliases.accesses}
    return reachable(users, lambda block: block.successors) & reachable(users, flow.predecessors.__getitem__)


def _is_end(event: Operation) -> bool:
    return event.opcode is Opcode.LIFETIME and event.detail == 0


def _has_plain_markers(aliases: AliasSet) -> bool:
    names_storage = all(marker.operands[0] in aliases.starts for marker in aliases.markers)
    return len(aliases.starts) == 1 and names_storage and any(marker.detail for marker in aliases.markers)
