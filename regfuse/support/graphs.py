"""Walks of a graph that is given by a function, where building a networkx graph would cost more."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def reachable(roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """The roots, and every node that a path leads to from one of them."""
    reached = set(roots)
    pending = list(reached)
    while pending:
        for node in successors(pending.pop()):
            if node not in reached:
                reached.add(node)
                pending.append(node)
    return reached


def postorder(root: Node, successors: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The nodes that the root leads to, in the order in which a depth-first search leaves them."""
    order, seen, path = [], {root}, [(root, iter(successors(root)))]
    while path:
        for node in path[-1][1]:
            if node not in seen:
                seen.add(node)
                path.append((node, iter(successors(node))))
                break
        else:
            order.append(path.pop()[0])
    return order
