"""Which local storages can hold something at the same time, going by their lifetime marks.

Storage that has no mark for its start, or one that doesn't name it directly, is taken to live throughout.
"""

import networkx as nx

from regfuse.analysis.memory.escape import AliasSet
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.values import Block


def interference_graph(flow: ControlFlow, webs: list[AliasSet]) -> "nx.Graph[AliasSet]":
    graph: nx.Graph[AliasSet] = nx.Graph()
    graph.add_nodes_from(webs)
    marked = [web for web in webs if _has_plain_marks(web)]
    graph.add_edges_from((web, other) for web in webs if web not in marked for other in webs)
    owner = {mark: web for web in marked for mark in web.marks}
    alive_at: dict[Block, set[AliasSet]] = {flow.entry: set()}
    pending = [flow.entry]
    while pending:
        block = pending.pop()
        alive = alive_at[block].copy()
        for mark in filter(owner.__contains__, block.operations):
            if mark.detail:
                graph.add_edges_from((owner[mark], other) for other in alive)
                alive.add(owner[mark])
            else:
                alive.discard(owner[mark])
        for successor in block.successors:
            if successor not in alive_at or not alive <= alive_at[successor]:
                alive_at.setdefault(successor, set()).update(alive)
                pending.append(successor)
    return graph


def _has_plain_marks(web: AliasSet) -> bool:
    names_storage = all(mark.operands[0] in web.starts for mark in web.marks)
    return len(web.starts) == 1 and names_storage and any(mark.detail for mark in web.marks)
