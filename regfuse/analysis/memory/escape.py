"""Local storage of any type, with every pointer that can lead into it.

A web qualifies if its pointers are only offset, merged, compared with each other and used for accesses
of a known size. Each of them is then no more than a byte offset from the start of the web.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from math import gcd
from typing import NamedTuple

import networkx as nx

from regfuse.analysis.memory.addresses import address_of, bytes_for
from regfuse.analysis.memory.copy_groups import DERIVATIONS, MERGES, accessed_type, size_of, sources_of
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import AddressTest, Opcode, Trait
from regfuse.ssa.types import Type, TypeKind
from regfuse.ssa.values import Constant, Operation, Value

WORD_BYTES = 4


class LocalAccess(NamedTuple):
    """A copy from one part of a web to another is two of these."""

    operation: Operation
    pointer: Value
    size: int
    type: Type | None  # None for a fill or a copy
    spacing: int  # the offset is a multiple of this, going by its arithmetic
    is_indexed: bool  # at run time

    @property
    def alignment(self) -> int:
        """From the start of the web."""
        promised = self.operation.detail if isinstance(self.operation.detail, int) else 1
        return max(promised, gcd(self.spacing, WORD_BYTES))

    @property
    def piece_bytes(self) -> int:
        """The widest equal pieces that it divides into, of which none straddles two words."""
        return gcd(WORD_BYTES, self.alignment, self.size)


@dataclass(eq=False)
class AliasSet:
    starts: dict[Operation, int] = field(default_factory=dict)  # its storages, which lie end to end
    size: int = 0
    merges: list[Operation] = field(default_factory=list)  # phis and selects
    grain: int = 0  # the offset of every merge is a multiple of this
    steps: list[Operation] = field(default_factory=list)
    tests: list[Operation] = field(default_factory=list)
    marks: list[Operation] = field(default_factory=list)  # of lifetimes
    accesses: list[LocalAccess] = field(default_factory=list)

    @property
    def is_indexed(self) -> bool:
        return any(access.is_indexed for access in self.accesses)

    @property
    def can_be_cut(self) -> bool:
        """Whether integers can stand for all that is loaded and stored."""
        return not any(Trait.COMPOSITE in access.operation.traits for access in self.accesses)

    def start_of(self, base: Value) -> int:
        return self.starts.get(base, 0) if isinstance(base, Operation) else 0


class _UnfitError(Exception):
    pass


class PointerWebs:
    def __init__(self, flow: ControlFlow) -> None:
        self.webs: list[AliasSet] = []
        self.unfit: dict[Operation, str] = {}  # only storage that something indexes at run time
        self._flow = flow
        self._users = flow.function.users()
        ties: nx.Graph[Value] = nx.Graph()
        for operation in flow.position:
            if operation.type.kind is TypeKind.POINTER and operation.opcode in DERIVATIONS:
                nx.add_star(ties, [operation, *sources_of(operation)])
            elif isinstance(operation.detail, AddressTest):
                nx.add_path(ties, operation.operands)
        order = {operation: number for number, operation in enumerate(flow.position)}
        for pointers in nx.connected_components(ties):
            storages = [op for op in pointers if isinstance(op, Operation) and op.opcode is Opcode.LOCAL]
            if not storages:
                continue
            storages.sort(key=order.__getitem__)
            involved = pointers.union(*(self._users.get(pointer, ()) for pointer in pointers))
            operations = [value for value in involved if isinstance(value, Operation) and value in order]
            try:
                self.webs.append(self._describe(pointers, sorted(operations, key=order.__getitem__)))
            except _UnfitError as reason:
                if any(op.opcode is Opcode.OFFSET and op.operands[1:] for op in operations):
                    self.unfit[storages[0]] = str(reason)

    def _describe(self, pointers: set[Value], operations: list[Operation]) -> AliasSet:
        if not all(isinstance(op, Operation) and op.opcode in DERIVATIONS for op in pointers):
            raise _UnfitError("its address is merged or compared with others")
        if any(user not in self._flow.position for pointer in pointers for user in self._users[pointer]):
            raise _UnfitError("unreachable code uses it")
        by_opcode: defaultdict[Opcode, list[Operation]] = defaultdict(list)
        for operation in operations:
            by_opcode[operation.opcode].append(operation)
        web = AliasSet(steps=by_opcode.pop(Opcode.OFFSET, []), marks=by_opcode.pop(Opcode.LIFETIME, []))
        for storage in by_opcode.pop(Opcode.LOCAL):
            if self._flow.block_of(storage) is not self._flow.entry:
                raise _UnfitError("it is allocated at run time")
            web.starts[storage] = web.size + -web.size % WORD_BYTES
            web.size = web.starts[storage] + size_of(storage)
        web.merges = [merge for opcode in sorted(MERGES) for merge in by_opcode.pop(opcode, [])]
        arms = [address_of(arm) for merge in web.merges for arm in sources_of(merge)]
        web.grain = gcd(web.size, *(gcd(web.start_of(a.base) + a.constant, a.step) for a in arms)) or 1
        for operation in (operation for group in by_opcode.values() for operation in group):
            if isinstance(operation.detail, AddressTest):
                web.tests.append(operation)
            else:
                positions = (n for n, operand in enumerate(operation.operands) if operand in pointers)
                web.accesses += (_access(web, operation, position) for position in positions)
        return web


def _access(web: AliasSet, operation: Operation, position: int) -> LocalAccess:
    opcode, type = operation.opcode, None
    if opcode in (Opcode.LOAD, Opcode.STORE) and position == 0:
        type = accessed_type(operation)
        size = bytes_for(type.bits)
    elif opcode not in (Opcode.FILL, Opcode.COPY):
        raise _UnfitError("it is volatile" if Trait.VOLATILE in operation.traits else "its address escapes")
    elif isinstance(length := operation.operands[2], Constant) and length.value <= web.size:
        size = length.value
    else:
        raise _UnfitError("it is filled or copied by a length that isn't known")
    address = address_of(pointer := operation.operands[position])
    is_merged = address.base not in web.starts
    fixed = web.start_of(address.base) + address.constant
    spacing = gcd(fixed, address.step, web.grain if is_merged else 0)
    return LocalAccess(operation, pointer, size, type, spacing, is_merged or bool(address.terms))
