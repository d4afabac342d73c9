"""Recomputes the address of each access to a local array from an allocation, right where the access stands.

    p = phi a, (offset p, 4) ; load p    =>    n = phi 0, n + 1 ; load (offset b, n * 4 - start)

Pointers that are merged or compared become integers, which range analysis can follow.
"""

from collections.abc import Callable
from math import gcd

from regfuse.analysis.memory.addresses import address_of
from regfuse.analysis.memory.escape import AliasSet, LocalAccess
from regfuse.passes.arrays.emit import insertion_points, pointer_add
from regfuse.passes.arrays.pointer_merges import (
    compare_offsets,
    complete_offset_phi,
    offset_merge,
    place_offset_merge,
)
from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Opcode, Scaling
from regfuse.ssa.types import Type, integer
from regfuse.ssa.values import Constant, Operation, Undefined, Value

# The allocation that an access goes to, with the offset in the old one at which that starts.
HomeOf = Callable[[LocalAccess], tuple[Operation, int]]


def can_rebase(aliases: AliasSet) -> bool:
    if aliases.obstacle or len(aliases.starts) != 1:
        return False
    (storage,) = aliases.starts
    types = {access.pointer.type for access in aliases.accesses} - {storage.type}
    return types <= _casts(aliases).keys() and all(each.operands == [storage] for each in aliases.markers)


def rebase_accesses(flow: ControlFlow, aliases: AliasSet, home_of: HomeOf | None = None) -> None:
    """By default each access stays in its allocation. The allocation and its markers are left as they are."""
    (storage,) = aliases.starts
    _Rebaser(aliases).run(flow, home_of or (lambda _: (storage, 0)))


def pointer_position(access: LocalAccess) -> int:
    """Which of its operation's operands the pointer is."""
    return int(access.operation.opcode is Opcode.COPY and not access.is_write)


def _casts(aliases: AliasSet) -> dict[Type, Operation]:
    """A cast of the allocation's own type of pointer to each other type, which only its format can spell."""
    (storage,) = aliases.starts
    return {op.type: op for op in aliases.offsets if op.operands[0].type == storage.type != op.type}


class _Rebaser:
    def __init__(self, aliases: AliasSet) -> None:
        self._aliases, self._casts = aliases, _casts(aliases)
        self._type = integer(next(iter(aliases.starts)).type.bits)
        self._merges: dict[Value, Operation] = {
            merge: offset_merge(merge, self._type, merge.name) for merge in aliases.merges
        }
        compared = (address_of(side) for test in aliases.comparisons for side in test.operands)
        self._unit = gcd(aliases.merge_spacing, *(gcd(each.constant, each.step) for each in compared))

    def run(self, flow: ControlFlow, home_of: HomeOf) -> None:
        aliases, accesses = self._aliases, dict[Operation, list[LocalAccess]]()
        for access in aliases.accesses:
            accesses.setdefault(access.operation, []).append(access)
        comparisons, replacements = set(aliases.comparisons), dict[Value, Value]()
        for block in flow.order:
            for builder, operation in insertion_points(block):
                if merge := self._merges.get(operation):
                    place_offset_merge(builder, operation, merge, self._in_units)
                elif operation in comparisons:
                    replacements[operation] = compare_offsets(builder, operation, self._in_units)
                for access in accesses.get(operation, ()):
                    pointer = self._pointer(builder, access.pointer, *home_of(access))
                    operation.operands[pointer_position(access)] = pointer
        for phi in (merge for merge in aliases.merges if merge.opcode is Opcode.PHI):
            complete_offset_phi(phi, self._merges[phi], self._in_units)
        flow.function.replace_uses(replacements)
        flow.function.erase([*aliases.offsets, *aliases.merges, *comparisons])

    def _offset(self, pointer: Value) -> tuple[int, list[tuple[Value, int]]]:
        """A constant, and each index with its stride."""
        address = address_of(pointer)
        terms = [(term.value, term.stride) for term in address.terms]
        merge = self._merges.get(address.base)
        return address.constant, [(merge, self._unit), *terms] if merge else terms

    def _in_units(self, builder: Builder, pointer: Value) -> Value:
        if isinstance(pointer, Undefined):
            return Undefined(self._type, pointer.poison)
        constant, terms = self._offset(pointer)
        total: Value = Constant(self._type, constant // self._unit)
        for index, stride in terms:
            wide = builder.resize(index, self._type, signed=True)
            total = builder.add(builder.mul(wide, stride // self._unit), total)
        return total

    def _pointer(self, builder: Builder, old: Value, storage: Operation, start: int) -> Value:
        pointer: Value = storage
        if old.type != storage.type:
            builder.operations.append(pointer := self._casts[old.type].clone())
            pointer.operands[0] = storage
        constant, terms = self._offset(old)
        for index, stride in terms:
            if isinstance(index, Constant):
                constant += index.signed * stride
            else:
                pointer = builder.emit(Opcode.OFFSET, old.type, pointer, index, detail=Scaling(0, (stride,)))
        return pointer_add(builder, pointer, constant - start)
