"""Immediate dominators of a graph whose nodes are numbered in reverse postorder.

networkx climbs the tree once for each edge, which is quadratic in a nest of loops or a run of early exits.
So it gets only the graphs that need its iteration: the irreducible ones.
"""

import heapq

import networkx as nx


def immediate_dominators(predecessors: list[list[int]]) -> list[int]:
    """Each node's immediate dominator. The entry, node 0, is given as its own."""
    parents = [0]
    for node in range(1, len(predecessors)):
        parents.append(_common_ancestor(parents, {each for each in predecessors[node] if each < node}))
    if _are_all_back_edges(parents, predecessors):
        return parents
    edges = ((source, node) for node, sources in enumerate(predecessors) for source in sources)
    found = nx.immediate_dominators(nx.DiGraph(edges), 0)
    return [found.get(node, 0) for node in range(len(predecessors))]


def _common_ancestor(parents: list[int], nodes: set[int]) -> int:
    """The nearest common ancestor. The latest node climbs first, so no edge is climbed twice."""
    heap = sorted(-node for node in nodes)
    while len(heap) > 1:
        if (parent := parents[-heapq.heappop(heap)]) not in nodes:
            nodes.add(parent)
            heapq.heappush(heap, -parent)
    return -heap[0]


def _are_all_back_edges(parents: list[int], predecessors: list[list[int]]) -> bool:
    """Whether each edge that was left out leads to an ancestor, and so changes nothing."""
    size, first = [1] * len(parents), [0] * len(parents)
    for node in range(len(parents) - 1, 0, -1):
        first[node] = size[parents[node]]  # in preorder, counted from its parent for now
        size[parents[node]] += size[node]
    for node in range(1, len(parents)):
        first[node] += first[parents[node]]
    return all(
        source < node or 0 <= first[source] - first[node] < size[node]
        for node, sources in enumerate(predecessors)
        for source in sources
    )
