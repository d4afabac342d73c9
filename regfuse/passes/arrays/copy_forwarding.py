"""Copy forwarding: reads a parameter, a constant variable or a constant table in place of a local copy of it.

    a = parameter ; a[48] = x ; y = a[i]    =>    y = select (i == 48), x, parameter[i]
    a = {3, 1, 4, 1, 5} ; y = a[i]          =>    y = table[i]

The few cells that the function changes become registers. Nothing has to say where a field ends: a read that
could reach such a cell tests for it. A shader has no byte addresses, so its reader forwards its copies.
"""

from dataclasses import dataclass, replace

from regfuse.analysis.floats.approximations import may_fold_approximation
from regfuse.analysis.floats.rounding_hazards import rounding_hazards
from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.array_contents import array_contents
from regfuse.analysis.memory.escape import AliasSet, LocalAccess
from regfuse.analysis.memory.partial_evaluation import read_only_size
from regfuse.passes.arrays.emit import insertion_points
from regfuse.passes.arrays.forwarded_bytes import WORD, ForwardedBytes
from regfuse.passes.arrays.rewrite_accesses import missed_remarks, rewrite_accesses
from regfuse.passes.result import PassResult
from regfuse.ssa.builder import Builder
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import PURE, AddressTest, Opcode, Projection
from regfuse.ssa.source_names import kind_of_local, listing
from regfuse.ssa.transforms.constant_folding import remove_trivial_phis
from regfuse.ssa.transforms.dead_code import remove_dead_values, remove_unreachable_blocks
from regfuse.ssa.transforms.mem2reg import promote
from regfuse.ssa.values import Block, Constant, LoopMarks, Operation
from regfuse.support.wording import counted

_REMARK = "read from read-only memory, in place of a copy for each thread"
_MOST_TESTS = 8  # for one read


@dataclass(frozen=True, kw_only=True)
class ForwardCopies:
    # These two are for a copy of which threads read different cells.
    small_bytes: int = 64  # up to this size it stays, since it fits in registers
    serializes: bool = True  # whether it may be read from the constant bank, an address at a time

    def run(self, function: Function, machine: Machine) -> PassResult:
        if count := function.forwarded_copies:
            function.forwarded_copies = 0
            return PassResult(changed=True, done=[f"{counted(count, 'array')} {_REMARK}"])
        if not (machine.has_byte_addresses and function.has(Opcode.LOCAL)) or may_fold_approximation(
            function
        ):
            return PassResult()
        remove_unreachable_blocks(function)
        analyses = Analyses(function)
        alias_sets = analyses.alias_sets.movable
        copies = {aliases: store for aliases in alias_sets if (store := self._forwarded(analyses, aliases))}
        hazards = rounding_hazards(analyses, list(copies))
        outcome = PassResult(declined=missed_remarks(function, hazards, "read-only memory"))
        if stores := {aliases: store for aliases, store in copies.items() if aliases not in hazards}:
            storages = [storage for aliases in stores for storage in aliases.starts]
            outcome.changed = True
            arrays = counted(len(storages), kind_of_local(storages))
            outcome.done.append(f"{arrays} {_REMARK}{listing(function, storages)}")
            _rewrite(analyses, stores)
        return outcome

    def _forwarded(self, analyses: Analyses, aliases: AliasSet) -> ForwardedBytes | None:
        """What can stand in for the array, if that serves each indexed read with few tests."""
        reads = [access for access in aliases.accesses if not access.is_write]
        indexed = [read for read in reads if read.is_indexed]
        if not indexed or not all(map(_is_aligned_integer, reads)):
            return None
        if not (contents := array_contents(analyses.flow, aliases)) or not contents.invariant:
            return None
        store, ranges = ForwardedBytes(contents, aliases.size), analyses.ranges  # solved before any edit
        in_bank = False
        for read in indexed:
            is_direct = read.address.base in aliases.starts
            bounds = ranges.offsets(read.address) if is_direct else None
            plan = store.plan(read.address.constant, read.address.step if is_direct else 1, bounds, read.size)
            if len(plan.exceptions) > min(_MOST_TESTS, plan.served - 1):
                return None
            in_bank |= bool(plan.memory and plan.memory.in_constant_bank)
        suits_divergence = aliases.size > self.small_bytes and (self.serializes or not in_bank)
        return store if suits_divergence or _is_read_uniformly(analyses, aliases) else None


def _is_aligned_integer(read: LocalAccess) -> bool:
    is_integer = read.type is not None and read.type.is_integer and read.type.bits in (8, 16, 32, 64)
    return is_integer and (read.alignment >= read.size or not read.is_indexed)


def _is_read_uniformly(analyses: Analyses, aliases: AliasSet) -> bool:
    reads = (access for access in aliases.accesses if not access.is_write)
    return all(analyses.uniformity.is_uniform(r.pointer, analyses.flow.block_of(r.operation)) for r in reads)


def _rewrite(analyses: Analyses, stores: dict[AliasSet, ForwardedBytes]) -> None:
    function = analyses.function
    writes = {access.operation for aliases in stores for access in aliases.accesses if access.is_write}
    loops = {loop for store in stores.values() for loop in store.contents.loops}
    # A write to a fixed cell of another array wasn't evaluated trip by trip, so it needs its last trip.
    evaluated = {
        access.operation
        for aliases, store in stores.items()
        for access in aliases.accesses
        if analyses.flow.block_of(access.operation) in store.contents.loops
    }
    idle = _loops_that_only_write(function, loops, evaluated)
    for block in set(map(analyses.flow.block_of, writes)):
        for builder, operation in insertion_points(block):
            for store in stores.values():
                if written := store.contents.definitions.get(operation):
                    store.define(builder, written)
    function.erase(writes)
    reads = {
        replace(aliases, accesses=[access for access in aliases.accesses if not access.is_write]): store
        for aliases, store in stores.items()
    }
    rewrite_accesses(analyses, reads)
    for loop in idle:
        _keep_first_trip(loop)
    promote(function, {word: Constant(WORD, 0) for store in stores.values() for word in store.words.values()})
    remove_trivial_phis(function)
    remove_dead_values(function)
    _remove_unused_loads(function)


def _loops_that_only_write(function: Function, loops: set[Block], writes: set[Operation]) -> list[Block]:
    """Those that have no other effect than these writes, and no result."""
    users = function.users() if loops else {}

    def is_idle(operation: Operation, inside: set[Operation]) -> bool:
        is_pure = operation.opcode in (*PURE, Opcode.DEBUG, Opcode.BRANCH) or operation in writes
        is_read = read_only_size(operation) > 0 or isinstance(operation.detail, Projection | AddressTest)
        return (is_pure or is_read) and inside.issuperset(users.get(operation, ()))

    bodies = {loop: set(loop.operations) for loop in loops}
    return [loop for loop, body in bodies.items() if all(is_idle(operation, body) for operation in body)]


def _keep_first_trip(loop: Block) -> None:
    """What is left in the loop defines the cells that vary, the same on every trip."""
    for phi in loop.phis:
        back = phi.incoming_index(loop)
        del phi.operands[back], phi.targets[back]
    (after,) = (block for block in loop.successors if block is not loop)
    Builder(loop.operations, loop.operations.pop().location).jump(after)
    loop.marks = LoopMarks()


def _remove_unused_loads(function: Function) -> None:
    users = function.users()
    parts = {op for op in function.operations() if isinstance(op.detail, Projection) and not users[op]}
    loads = filter(read_only_size, function.operations())
    unused = [load for load in loads if parts.issuperset(users[load])]
    function.erase([*unused, *(part for load in unused for part in users[load])])
    remove_dead_values(function)
