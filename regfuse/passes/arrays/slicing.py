"""Cuts local allocations down to the slices that their accesses can reach, going by ranges.

    a = local 800 ; i in 0..15: a[i] ; a[100 + i]    =>    b = local 64 ; c = local 64 ; b[i] ; c[i]

What was too large for registers or for shared memory may then fit.
"""

from bisect import bisect_right
from collections.abc import Collection
from typing import NamedTuple

from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.escape import AliasSet, AliasSets, LocalAccess, promised_alignment
from regfuse.analysis.memory.extents import extent_of
from regfuse.passes.arrays.rebase import can_rebase, rebase_accesses
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.source_names import source_name
from regfuse.ssa.transforms.dead_code import remove_dead_values
from regfuse.ssa.values import Operation

_LARGEST_ALIGNMENT = 16  # that a writer gives to a new allocation

# By an access's operation and whether it writes, which tells the two sides of a copy apart.
_Extents = dict[tuple[Operation, bool], range]


class _Slice(NamedTuple):
    start: int
    stop: int
    alignment: int
    is_indexed: bool


def slice_arrays(function: Function, storages: Collection[Operation]) -> None:
    """Replaces each of these allocations that can be split or trimmed."""
    flow = ControlFlow(function)
    chosen = [
        aliases
        for aliases in AliasSets(flow).all
        if can_rebase(aliases)
        and all(storage in storages for storage in aliases.starts)
        and all(promised_alignment(access.operation) <= _LARGEST_ALIGNMENT for access in aliases.accesses)
    ]
    if not chosen:
        return
    extents = _extents(function, chosen)
    for aliases in chosen:
        slices = _slices(aliases, extents)
        if [(_aligned_start(each), each.stop) for each in slices] != [(0, aliases.size)]:
            _replace(flow, aliases, slices, extents)
    remove_dead_values(function)


def _extents(function: Function, chosen: list[AliasSet]) -> _Extents:
    """Taken on a rebased copy, where an index is bounded by all the conditions that guard its access."""
    copy = function.copy()
    original = dict(zip(copy.operations(), function.operations(), strict=True))
    storages = {storage for aliases in chosen for storage in aliases.starts}

    def copies(analyses: Analyses) -> list[AliasSet]:
        return [each for each in analyses.alias_sets.all if original[next(iter(each.starts))] in storages]

    for aliases in copies(analyses := Analyses(copy)):
        rebase_accesses(analyses.flow, aliases)
    analyses = Analyses(copy)
    return {
        (original[access.operation], access.is_write): extent_of(analyses.ranges, aliases, access)
        for aliases in copies(analyses)
        for access in aliases.accesses
    }


def _slices(aliases: AliasSet, extents: _Extents) -> list[_Slice]:
    """Extents that overlap are joined, and so are those that touch, unless both are indexed."""
    slices: list[_Slice] = []
    for access in sorted(aliases.accesses, key=lambda access: _extent(extents, access).start):
        extent = _extent(extents, access)
        new = _Slice(extent.start, extent.stop, promised_alignment(access.operation), access.is_indexed)
        if slices and new.start < slices[-1].stop:
            new = _joined(slices.pop(), new)
        slices.append(new)
    joined = slices[:1]
    for new in slices[1:]:
        is_apart = new.start > joined[-1].stop or (new.is_indexed and joined[-1].is_indexed)
        joined.append(new if is_apart else _joined(joined.pop(), new))
    return joined


def _joined(first: _Slice, second: _Slice) -> _Slice:
    stop, alignment = max(first.stop, second.stop), max(first.alignment, second.alignment)
    return _Slice(first.start, stop, alignment, first.is_indexed or second.is_indexed)


def _extent(extents: _Extents, access: LocalAccess) -> range:
    return extents[access.operation, access.is_write]


def _aligned_start(part: _Slice) -> int:
    return part.start - part.start % part.alignment


def _replace(flow: ControlFlow, aliases: AliasSet, slices: list[_Slice], extents: _Extents) -> None:
    function, (whole,), homes = flow.function, aliases.starts, list[tuple[Operation, int]]()
    for each in slices:
        start = _aligned_start(each)
        storage = Operation(Opcode.LOCAL, whole.type, detail=each.stop - start, traits=whole.traits)
        storage.name, storage.location = whole.name, whole.location
        homes.append((storage, start))
        if source_name(function, whole):
            function.source_names[storage] = function.name_of(whole)
    starts = [each.start for each in slices]
    rebase_accesses(flow, aliases, lambda at: homes[bisect_right(starts, _extent(extents, at).start) - 1])
    code = {whole: [storage for storage, _ in homes]}
    for marker in aliases.markers:
        code[marker] = [marker.clone() for _ in homes]
        for clone, storage in zip(code[marker], code[whole], strict=True):
            clone.operands = [storage]
    for block in function.blocks:
        block.operations = [new for old in block.operations for new in (*code.get(old, ()), old)]
    function.erase(code)
