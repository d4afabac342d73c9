"""A short stack: the first cells of the busiest local arrays move to shared memory, and the rest stay.

    x = a[i]    =>    x = shared[i * threads + thread] if i < 8 else a[i]

It is for arrays that are too large to move whole, but whose indices mostly stay small. Where a byte lives
depends only on its offset in the allocation, so an access is tested against every window that ranges don't
rule out, even that of another array.
"""

from collections import Counter
from dataclasses import dataclass, replace
from math import gcd

from regfuse.analysis.floats.rounding_hazards import can_round_otherwise
from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.escape import WORD_BYTES, AliasSet, LocalAccess, promised_alignment
from regfuse.analysis.memory.extents import extent_of
from regfuse.passes.arrays.rebase import can_rebase, rebase_accesses
from regfuse.passes.arrays.short_stack_accesses import Columns, Vector, redirect_vectors
from regfuse.passes.arrays.short_stack_windows import (
    GRANULE,
    Window,
    choose_windows,
    likely_offset,
    weight_of,
)
from regfuse.passes.arrays.to_shared import SIZE_STEP, allocate_columns, columns_for
from regfuse.passes.result import PassResult
from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import PURE, Opcode
from regfuse.ssa.source_names import kind_of_local, listing
from regfuse.ssa.transforms.dead_code import remove_dead_values, remove_unreachable_blocks
from regfuse.ssa.values import Operation
from regfuse.support.alignment import round_up
from regfuse.support.wording import counted


@dataclass(frozen=True, kw_only=True)
class ShortStack:
    most_bytes: int  # of shared memory for each block, on top of what the kernel has
    most_arrays: int = 2

    def run(self, function: Function, machine: Machine) -> PassResult:
        shape = function.launch.exact
        if not (shape and function.is_kernel and machine.has_byte_addresses and function.has(Opcode.LOCAL)):
            return PassResult()
        if can_round_otherwise(function):  # a new branch could part a product from its sum
            return PassResult()
        remove_unreachable_blocks(function)
        analyses, columns = Analyses(function), columns_for(shape)
        candidates = list(filter(_is_candidate, analyses.alias_sets.all))
        room = self.most_bytes // SIZE_STEP * SIZE_STEP // columns
        chosen = choose_windows(analyses.flow, candidates, room, self.most_arrays)
        if not chosen:
            return PassResult()
        likely = {
            access.operation: likely_offset(access) for aliases in chosen for access in aliases.accesses
        }
        windows = {storage: own for aliases, own in chosen.items() for storage in aliases.starts}
        for aliases in chosen:
            rebase_accesses(analyses.flow, aliases)

        analyses = Analyses(function)
        vectors = _vectors(analyses, windows, likely)
        each_thread = max(each.place + each.stop - each.start for own in windows.values() for each in own)
        size, cell = round_up(each_thread * columns, SIZE_STEP), _cell_bytes(analyses.flow, vectors)
        on_entry, entry = Builder([]), function.blocks[0]
        own = allocate_columns(on_entry, size, shape, cell)
        entry.operations.sort(key=lambda each: each.opcode is not Opcode.LOCAL)  # the block may be split
        entry.operations[:0] = on_entry.operations
        redirect_vectors(function, vectors, Columns(own, columns, cell))
        remove_dead_values(function)
        users = function.users()
        function.erase([storage for storage in windows if not users[storage]])
        done = (
            f"the first cells of {counted(len(windows), kind_of_local(windows))} moved to {size} bytes of "
            f"shared memory, for blocks of {counted(function.launch.threads or 0, 'thread')}"
        )
        return PassResult(True, [done + listing(function, windows)])


def _is_candidate(aliases: AliasSet) -> bool:
    def is_plain(access: LocalAccess) -> bool:
        return access.type is not None and _alignment(access) % access.size == 0

    return (
        aliases.is_indexed
        and can_rebase(aliases)
        and aliases.is_splittable
        and all(map(is_plain, aliases.accesses))
    )


def _alignment(access: LocalAccess) -> int:
    return gcd(promised_alignment(access.operation), GRANULE)


def _vectors(
    analyses: Analyses, windows: dict[Operation, list[Window]], likely: dict[Operation, int]
) -> list[Vector]:
    """The accesses that may touch a window. The lanes of a vector stay together, and share one test."""
    vectors: list[Vector] = []
    for aliases in analyses.alias_sets.all:
        if own := windows.get(next(iter(aliases.starts))):
            groups: list[list[LocalAccess]] = []
            for access in aliases.accesses:
                if groups and _continues(analyses.flow, groups[-1], access):
                    groups[-1].append(access)
                else:
                    groups.append([access])
            for lanes in groups:
                extent = extent_of(analyses.ranges, aliases, first := lanes[0])
                if reached := [each for each in own if each.start < extent.stop and extent.start < each.stop]:
                    vectors.append(Vector(lanes, _alignment(first), extent, reached, likely[first.operation]))
    return vectors


def _continues(flow: ControlFlow, lanes: list[LocalAccess], access: LocalAccess) -> bool:
    """Whether the access is the next lane, within the aligned bytes that the first one starts."""
    first, last = lanes[0], lanes[-1]
    (block, start), (other, end) = flow.position[last.operation], flow.position[access.operation]
    distance = last.address.constant + last.size - first.address.constant
    return (
        other is block
        and access.is_write == first.is_write
        and distance + access.size <= _alignment(first)
        and access.address.same_as(replace(first.address, constant=first.address.constant + distance))
        and all(between.opcode in PURE for between in block.operations[start + 1 : end])
    )


def _cell_bytes(flow: ControlFlow, vectors: list[Vector]) -> int:
    """The stride most used inside windows. With cells of that size, no index causes a bank conflict."""
    weights = Counter[int]()
    for vector in vectors:
        first = vector.lanes[0]
        if first.is_indexed and any(
            each.start <= vector.likely_offset < each.stop for each in vector.windows
        ):
            stride = max(vector.alignment, gcd(first.address.step, GRANULE), WORD_BYTES)
            weights[stride] += weight_of(flow, first) // first.size
    return max(weights, key=weights.__getitem__, default=WORD_BYTES)
