"""The value-flow graph of unrounded floats: which operations hand a float on, and where they get it.

A product can be fused with any sum that it reaches in this graph.
"""

from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum, auto

import networkx as nx

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import CASTS, PURE, TO_FLOAT, Opcode, Trait
from regfuse.ssa.types import FLAG, VOID, TypeKind
from regfuse.ssa.values import Argument, Operation, Value
from regfuse.support.graphs import reachable

_BIT_MOVES = CASTS | {Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.SHL, Opcode.LSHR, Opcode.ASHR}
_NEVER_PASS_ON = {*TO_FLOAT, Opcode.LOAD, Opcode.STORE, Opcode.COPY, Opcode.OFFSET}
_ARITHMETIC = Trait.FUSABLE_PRODUCT | Trait.FUSABLE_SUM


class Through(IntEnum):
    """How much a float is followed through. Each level includes those before it."""

    MOVES = auto()  # negations, bit casts and vector moves, which the format has marked
    CHOICES = auto()  # phis and selects
    BITS = auto()  # integer casts, masks and shifts, as when two floats share a 64-bit integer
    # ptxas makes registers of a thread's own memory once it knows every index. It also forwards stores to
    # shared and global memory, but fuses nothing through those.
    MEMORY = auto()
    ANYTHING = auto()  # whatever is not known to compute a new value, such as a call


def passes_on(operation: Operation, through: Through) -> bool:
    """Whether its result may be one of its operands, unrounded."""
    if Trait.RELAYS in operation.traits:
        return True
    if operation.opcode in (Opcode.PHI, Opcode.SELECT):
        return through >= Through.CHOICES
    if operation.opcode in _BIT_MOVES:
        return through >= Through.BITS
    return through is Through.ANYTHING and not (
        operation.traits & _ARITHMETIC or operation.opcode in _NEVER_PASS_ON or operation.type == FLAG
    )


class UnroundedFlow:
    """A node is a value, an access to a thread's own memory, or a stand-in for a piece of that memory."""

    def __init__(self, flow: ControlFlow, through: Through) -> None:
        self.memory = _memory_edges(flow) if through >= Through.MEMORY else {}
        moves = {op: op.operands for op in flow.position if passes_on(op, through)}
        self.sources = moves | self.memory  # of each node that hands a float on
        self._readers: defaultdict[Value, list[Operation]] = defaultdict(list)
        for reader, sources in self.sources.items():
            for source in sources:
                self._readers[source].append(reader)

    def reached_from(self, operations: Iterable[Operation]) -> set[Operation]:
        """These operations, and the nodes that may hold one of their results."""
        return reachable(operations, self._readers.__getitem__)

    def reaching(self, users: Iterable[Operation], among: set[Operation] | None = None) -> set[Operation]:
        """The nodes whose result may be an operand of these users, by a path that stays `among` some."""

        def nodes(values: Iterable[Value]) -> list[Operation]:
            return [v for v in values if isinstance(v, Operation) and (among is None or v in among)]

        operands = nodes(operand for user in users for operand in user.operands)
        return reachable(operands, lambda node: nodes(self.sources.get(node, ())))


def _memory_edges(flow: ControlFlow) -> dict[Operation, list[Value]]:
    """From a read to its storage, which is in no block; from that to each write; and on to its value."""
    storage_at: dict[Value, Operation] = {}
    for pointers in nx.connected_components(_derived_pointers(flow)):
        storage_at |= dict.fromkeys(pointers, Operation(Opcode.LOCAL, VOID))
    edges: dict[Operation, list[Value]] = {}
    for access in flow.position if storage_at else ():
        touched = [storage_at[operand] for operand in access.operands if operand in storage_at]
        if touched and access.traits & (Trait.READS | Trait.WRITES):
            edges[access] = [*access.operands, *(touched if Trait.READS in access.traits else ())]
            for storage in touched if Trait.WRITES in access.traits else ():
                edges.setdefault(storage, []).append(access)
    return edges


def _derived_pointers(flow: ControlFlow) -> "nx.Graph[Value]":
    """Links local storage, and parameters that each thread has a copy of, to every address made from them.

    Unlike an alias set, this includes storage whose address escapes, since ptxas may yet promote it.
    """
    pending: list[Value] = [operation for operation in flow.position if operation.opcode is Opcode.LOCAL]
    pending += (argument for argument in flow.function.arguments if _is_own_copy(argument))
    links: nx.Graph[Value] = nx.Graph()
    links.add_nodes_from(pending)
    users = flow.function.users() if pending else {}
    for pointer in pending:
        for user in users.get(pointer, ()):
            is_pointer = user.type.kind is TypeKind.POINTER and user.opcode is not Opcode.LOAD
            if is_pointer or (user.opcode in PURE and user.opcode is not Opcode.COMPARE):
                if user not in links:
                    pending.append(user)
                links.add_edge(pointer, user)
    return links


def _is_own_copy(argument: Argument) -> bool:
    """Or may be: a device function can be passed its caller's array."""
    return argument.type.kind is TypeKind.POINTER and Trait.DIVERGENT in argument.traits
