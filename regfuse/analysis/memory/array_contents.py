"""Finds what a local array holds, byte by byte, where all its writes go to offsets that are known.

    for i in 0..49: a[i] = parameter[i] ; a[48] = x    =>    bytes 192..195 vary; the rest are the parameter's

A byte is invariant if every write gives it the same constant, or the same byte of read-only memory. The order
of reads and writes doesn't matter then, since a read that comes before them all may see anything.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from regfuse.analysis.memory.constant_writes import constant_bytes
from regfuse.analysis.memory.escape import AliasSet, LocalAccess
from regfuse.analysis.memory.partial_evaluation import Byte, Origin, PartialEvaluator
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.values import Block, Operation, ReadOnlyMemory
from regfuse.support.graphs import reachable

_LARGEST_BYTES = 1 << 15


@dataclass(frozen=True)
class ArrayContents:
    # What each run of writes leaves, by the last of them. No read of the array stands within a run.
    definitions: Mapping[Operation, Mapping[int, Origin]]
    invariant: Mapping[int, Origin]
    varying: frozenset[int]  # a byte that is neither is never written
    loops: frozenset[Block]  # those that write it: each is one block, and is known to end


def array_contents(flow: ControlFlow, aliases: AliasSet) -> ArrayContents | None:
    """None if it is written at an offset that only a run can tell, or with data that has no integer form."""
    writes = [access for access in aliases.accesses if access.is_write]
    loops = {flow.block_of(write.operation) for write in writes if write.is_indexed}
    if len(aliases.starts) > 1 or aliases.size > _LARGEST_BYTES or any(b not in b.successors for b in loops):
        return None
    evaluator = PartialEvaluator(flow.function)
    needed = _backward_slice([*(write.operation for write in writes), *(loop.terminator for loop in loops)])
    accesses = {
        block: list(each) for block, each in groupby(aliases.accesses, lambda a: flow.block_of(a.operation))
    }
    definitions: dict[Operation, dict[int, Origin]] = {}
    for block in flow.order:
        code = [operation for operation in block.operations if operation in needed]
        runs = [
            list(run)
            for is_write, run in groupby(accesses.get(block, ()), attrgetter("is_write"))
            if is_write
        ]
        if block not in loops:
            evaluator.run(code)
        elif runs != [accesses[block]]:
            return None
        for run in runs:
            written = definitions[run[-1].operation] = {}
            for is_known in evaluator.trips(flow, block, code) if block in loops else [True]:
                if not is_known or not all(_write(evaluator, aliases, each, written) for each in run):
                    return None
            if block in loops and not all(map(_is_fixed, written.values())):
                return None
    return _summarized(definitions, loops)


def _backward_slice(roots: Sequence[Operation]) -> set[Operation]:
    return reachable(roots, lambda user: (each for each in user.operands if isinstance(each, Operation)))


def _write(
    evaluator: PartialEvaluator, aliases: AliasSet, write: LocalAccess, written: dict[int, Origin]
) -> bool:
    place, data = evaluator.number(write.pointer), _data(evaluator, write)
    if not place or data is None or not 0 <= place.offset <= aliases.size - write.size:
        return False
    written.update(enumerate(data, place.offset))
    return True


def _data(evaluator: PartialEvaluator, write: LocalAccess) -> Sequence[Origin] | None:
    if write.type and write.type.is_integer and write.type.bits % 8 == 0:
        return evaluator.origins(write.operation.operands[1])
    return constant_bytes(write.operation)


def _is_fixed(origin: Origin) -> bool:
    return not isinstance(origin, Byte) or isinstance(origin.source, ReadOnlyMemory)


def _summarized(definitions: dict[Operation, dict[int, Origin]], loops: set[Block]) -> ArrayContents:
    first: dict[int, Origin] = {}
    varying = frozenset(
        offset
        for written in definitions.values()
        for offset, origin in written.items()
        if first.setdefault(offset, origin) != origin or not _is_fixed(origin)
    )
    invariant = {offset: origin for offset, origin in first.items() if offset not in varying}
    return ArrayContents(definitions, invariant, varying, frozenset(loops))
