"""The indirect ways by which a float gets from one operation to another: as bits, or through memory.

ptxas sees through both. It makes registers of a thread's own memory once it knows every index. It also
forwards stores to shared and global memory, but fuses nothing through those.
"""

import networkx as nx

from regfuse.analysis.carriers import Hops
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import CASTS, PURE, Opcode, Trait
from regfuse.ssa.types import VOID, TypeKind
from regfuse.ssa.values import Argument, Operation, Value

_MOVE_BITS = CASTS | {Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.SHL, Opcode.LSHR, Opcode.ASHR}


def as_bits(flow: ControlFlow) -> Hops:
    """As when two floats share a 64-bit integer."""
    return {operation: operation.operands for operation in flow.position if operation.opcode in _MOVE_BITS}


def through_own_memory(flow: ControlFlow) -> Hops:
    """From a read to its storage, which is in no block; from that to each write; and on to its value."""
    storage_at: dict[Value, Operation] = {}
    for pointers in nx.connected_components(_ties(flow)):
        storage_at |= dict.fromkeys(pointers, Operation(Opcode.LOCAL, VOID))
    hops: Hops = {}
    for access in flow.position if storage_at else ():
        touched = [storage_at[operand] for operand in access.operands if operand in storage_at]
        if touched and access.traits & (Trait.READS | Trait.WRITES):
            hops[access] = [*access.operands, *(touched if Trait.READS in access.traits else ())]
            for storage in touched if Trait.WRITES in access.traits else ():
                hops.setdefault(storage, []).append(access)
    return hops


def _ties(flow: ControlFlow) -> "nx.Graph[Value]":
    """Links local storage, and parameters that each thread has a copy of, to every address made from them."""
    pending: list[Value] = [operation for operation in flow.position if operation.opcode is Opcode.LOCAL]
    pending += (argument for argument in flow.function.arguments if _is_own_copy(argument))
    ties: nx.Graph[Value] = nx.Graph()
    ties.add_nodes_from(pending)
    users = flow.function.users() if pending else {}
    for pointer in pending:
        for user in users.get(pointer, ()):
            is_pointer = user.type.kind is TypeKind.POINTER and user.opcode is not Opcode.LOAD
            if is_pointer or (user.opcode in PURE and user.opcode is not Opcode.COMPARE):
                if user not in ties:
                    pending.append(user)
                ties.add_edge(pointer, user)
    return ties


def _is_own_copy(argument: Argument) -> bool:
    """Or may be: a device function can be passed its caller's array."""
    return argument.type.kind is TypeKind.POINTER and Trait.DIVERGENT in argument.traits
