"""Chooses a short stack's windows: the first bytes of the busiest arrays, within a budget for each thread.

An allocation may hold several arrays, and where they start is a guess. A wrong guess costs only time.
"""

from bisect import bisect_right
from collections import Counter
from itertools import islice, zip_longest
from typing import NamedTuple

import networkx as nx

from regfuse.analysis.frequency import loop_weight
from regfuse.analysis.memory.addresses import address_of
from regfuse.analysis.memory.escape import AliasSet, LocalAccess, sources_of
from regfuse.analysis.memory.lifetimes import interference_graph
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Operation, Value, produced_by
from regfuse.support.graphs import reachable

# Windows start and end on multiples of this, so no aligned access lies partly inside one.
GRANULE = 16
_SMALLEST_ARRAY = 2 * GRANULE
_STORE_WEIGHT = 2  # a store to local memory is written through to the second-level cache


class Window(NamedTuple):
    """The bytes `start..stop` of an allocation, which lie at `place` in the thread's shared memory."""

    start: int
    stop: int
    place: int


class _Array(NamedTuple):
    aliases: AliasSet
    granules: range


def choose_windows(
    flow: ControlFlow, alias_sets: list[AliasSet], most_bytes: int, most_arrays: int
) -> dict[AliasSet, list[Window]]:
    """Each set's, ascending. Sets that are never live together, as in two bodies, each get all the room."""
    windows: dict[AliasSet, list[Window]] = {}
    for together in nx.connected_components(interference_graph(flow, alias_sets)):
        members = [aliases for aliases in alias_sets if aliases in together]
        weights = sum((_weighted_arrays(flow, aliases) for aliases in members), Counter[_Array]())
        arrays = [array for array, _ in weights.most_common(most_arrays)]
        rounds = zip_longest(*([(aliases, start) for start in granules] for aliases, granules in arrays))
        taken = islice((granule for each in rounds for granule in each if granule), most_bytes // GRANULE)
        in_order = sorted(taken, key=lambda granule: (members.index(granule[0]), granule[1]))
        for number, (aliases, start) in enumerate(in_order):
            own = windows.setdefault(aliases, [])
            if own and own[-1].stop == start:
                own[-1] = own[-1]._replace(stop=start + GRANULE)
            else:
                own.append(Window(start, start + GRANULE, number * GRANULE))
    return windows


def likely_offset(access: LocalAccess) -> int:
    """That of the constant pointer which its address is counted from. Mostly, an array starts there."""

    def sources(pointer: Value) -> list[Value]:
        return sources_of(pointer) if isinstance(pointer, Operation) and not _is_constant(pointer) else []

    roots = filter(_is_constant, reachable([access.pointer], sources))
    return max(0, min((address_of(root).constant for root in roots), default=0))


def weight_of(flow: ControlFlow, access: LocalAccess) -> int:
    weight = loop_weight(flow, flow.block_of(access.operation)) * access.size
    return weight * _STORE_WEIGHT if access.is_write else weight


def _is_constant(pointer: Value) -> bool:
    address = address_of(pointer)
    return not address.terms and produced_by(address.base, Opcode.LOCAL) is not None


def _weighted_arrays(flow: ControlFlow, aliases: AliasSet) -> Counter[_Array]:
    offsets = {access: likely_offset(access) for access in aliases.accesses}
    starts = [0]
    for offset in sorted(offset for access, offset in offsets.items() if access.is_indexed):
        if starts[-1] + _SMALLEST_ARRAY <= offset < aliases.size:
            starts.append(offset - offset % GRANULE)
    stops, weights = [*starts[1:], aliases.size], Counter[_Array]()
    for access, offset in offsets.items():
        number = bisect_right(starts, offset) - 1
        weights[_Array(aliases, range(starts[number], stops[number], GRANULE))] += weight_of(flow, access)
    return weights
