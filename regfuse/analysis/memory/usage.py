"""Estimates how much of a function's work goes into local arrays, and so whether moving them can pay."""

from typing import NamedTuple

from regfuse.analysis.frequency import block_frequencies
from regfuse.analysis.memory.escape import AliasSets
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode


class ArrayUse(NamedTuple):
    """The share of all operations run that access local arrays, and that do so by an index."""

    accesses: float
    indexed: float


def array_use(function: Function) -> ArrayUse:
    if not function.has(Opcode.LOCAL):
        return ArrayUse(0, 0)
    flow = ControlFlow(function)
    frequency = block_frequencies(flow)
    total = sum(runs * len(block.operations) for block, runs in frequency.items())
    accesses = [access for aliases in AliasSets(flow).movable for access in aliases.accesses]
    shares = [(frequency[flow.block_of(access.operation)] / total, access.is_indexed) for access in accesses]
    return ArrayUse(
        sum(share for share, _ in shares), sum(share for share, is_indexed in shares if is_indexed)
    )
