"""Local storage that is used in ways that `arrays` doesn't describe, but is still in plain sight.

Optimizers read several cells at once, copy structs as integers, and pass pointers through phis. Such
storage qualifies if every pointer into it leads only to integer accesses of a known size.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import networkx as nx

from regfuse.analysis.memory.addresses import bytes_for
from regfuse.analysis.memory.integer_arrays import constant_bytes
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import Type, TypeKind
from regfuse.ssa.values import Constant, Operation, Undefined, Value

MERGES = frozenset({Opcode.PHI, Opcode.SELECT})
DERIVATIONS = MERGES | {Opcode.LOCAL, Opcode.OFFSET}
_LARGEST_BYTES = 1024


@dataclass(eq=False)
class Region:
    """Storages that phis, selects or copies tie together. Each list is in the order of the code."""

    storages: list[Operation]
    plumbing: list[Operation]  # every other pointer into them, and the lifetime marks
    accesses: list[Operation]


def _tied_pointers(flow: ControlFlow) -> Iterator[set[Value]]:
    """For each storage in turn, all the pointers that offsets, merges and copies tie to it."""
    storages = [operation for operation in flow.position if operation.opcode is Opcode.LOCAL]
    ties: nx.Graph[Value] = nx.Graph()
    for operation in flow.position if storages else ():
        if operation.type.kind is TypeKind.POINTER and operation.opcode in DERIVATIONS:
            nx.add_star(ties, [operation, *sources_of(operation)])
        elif operation.opcode is Opcode.COPY:
            nx.add_path(ties, pointers_used(operation))
    seen = set[Value]()
    for storage in storages:
        if storage not in seen:
            seen |= (pointers := nx.node_connected_component(ties, storage))
            yield pointers


def regions(flow: ControlFlow) -> list[Region]:
    users, found = flow.function.users(), []
    for pointers in _tied_pointers(flow):
        involved = pointers.union(*(users[pointer] for pointer in pointers))
        operations = [operation for operation in flow.position if operation in involved]
        region = _region(operations, pointers) if len(operations) == len(involved) else None
        # Storage in a loop is new on each trip, and a phi can keep the last trip's within reach.
        if region and all(flow.block_of(each) is flow.entry for each in region.storages):
            found.append(region)
    return found


def sources_of(pointer: Operation) -> list[Value]:
    """The pointers that this one is made from."""
    if pointer.opcode in MERGES:
        arms = pointer.operands[pointer.opcode is Opcode.SELECT :]
        return [arm for arm in arms if not isinstance(arm, Undefined)]
    return pointer.operands[: pointer.opcode is Opcode.OFFSET]


def pointers_used(operation: Operation) -> list[Value]:
    """The operands that it takes as addresses. A constant table that it copies from is not among them."""
    if operation.opcode in DERIVATIONS:
        return sources_of(operation)
    is_true_copy = operation.opcode is Opcode.COPY and constant_bytes(operation) is None
    return operation.operands[: 1 + is_true_copy]


def accessed_type(access: Operation) -> Type:
    return (access if access.opcode is Opcode.LOAD else access.operands[1]).type


def accessed_bytes(access: Operation) -> int | None:
    """None unless it is fixed, and they are moved as integers."""
    if access.opcode in (Opcode.FILL, Opcode.COPY):
        length = access.operands[2]
        return length.value if isinstance(length, Constant) and length.value <= _LARGEST_BYTES else None
    type = accessed_type(access)
    has_whole_lanes = type.lanes and type.bits // type.lanes % 8 == 0
    return bytes_for(type.bits) if type.is_integer or has_whole_lanes else None


def size_of(storage: Operation) -> int:
    assert isinstance(storage.detail, int)
    return storage.detail


def _region(operations: list[Operation], pointers: set[Value]) -> Region | None:
    region = Region([], [], [])
    for operation in operations:
        if operation.opcode is Opcode.LOCAL:
            region.storages.append(operation)
        elif operation.opcode in DERIVATIONS or operation.opcode is Opcode.LIFETIME:
            region.plumbing.append(operation)
        elif operation.opcode in (Opcode.LOAD, Opcode.STORE, Opcode.FILL, Opcode.COPY):
            # This also turns away a pointer that is stored, or that was loaded from somewhere.
            if accessed_bytes(operation) is None or not pointers.issuperset(pointers_used(operation)):
                return None
            region.accesses.append(operation)
        else:
            return None
    return region if 0 < sum(map(size_of, region.storages)) <= _LARGEST_BYTES else None
