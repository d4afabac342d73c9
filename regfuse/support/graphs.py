"""Reachability in a graph that is given by a function, where building a networkx graph would cost more."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def reachable(roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """The roots, and every node that a path leads to from one of them."""
    reached = set(roots)
    pending = list(reached)
    while pending:
        found = set(successors(pending.pop())) - reached
        reached |= found
        pending += found
    return reached
