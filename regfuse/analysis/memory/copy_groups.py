"""Groups alias sets that are copied to one another, for scalar replacement to split along the same lines.

Optimizers read several cells at once, copy structs as integers, and pass pointers through phis. Such memory
is no plain array, but it can be split into some if all its accesses are to integers and stay in the group.
"""

from collections import defaultdict

import networkx as nx

from regfuse.analysis.memory.constant_writes import constant_bytes
from regfuse.analysis.memory.escape import AliasSet, AliasSets, LocalAccess, size_of
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Operation

_LARGEST_BYTES = 1024


def copy_groups(alias_sets: AliasSets) -> list[list[AliasSet]]:
    """The groups that can be split, in the order of their first allocations."""
    sides: defaultdict[Operation, list[AliasSet]] = defaultdict(list)
    for aliases in alias_sets.all:
        for access in aliases.accesses:
            if access.operation.opcode is Opcode.COPY and constant_bytes(access.operation) is None:
                sides[access.operation].append(aliases)
    copies: nx.Graph[AliasSet] = nx.Graph()
    copies.add_nodes_from(alias_sets.all)
    copies.add_edges_from((ends[0], ends[-1]) for ends in sides.values())
    copied_elsewhere = {ends[0] for ends in sides.values() if len(ends) == 1}
    groups = (sorted(group, key=alias_sets.all.index) for group in nx.connected_components(copies))
    return [group for group in groups if copied_elsewhere.isdisjoint(group) and _can_be_split(group)]


def _can_be_split(group: list[AliasSet]) -> bool:
    if any(aliases.obstacle or aliases.comparisons for aliases in group):
        return False
    size = sum(size_of(storage) for aliases in group for storage in aliases.starts)
    accesses = (access for aliases in group for access in aliases.accesses)
    return 0 < size <= _LARGEST_BYTES and all(map(_moves_integers, accesses))


def _moves_integers(access: LocalAccess) -> bool:
    """Whether it moves raw bytes, an integer, or a vector of integers that take whole bytes."""
    type = access.type
    return type is None or type.is_integer or bool(type.lanes and type.bits // type.lanes % 8 == 0)
