"""Static block frequencies: how often each block is likely to run, for each run of its function."""

from typing import NamedTuple

from regfuse.analysis.memory.escape import PointerWebs
from regfuse.ssa.cfg import TRIPS_ASSUMED, ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Block

_DEEPEST = 16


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
    accesses = [access for web in PointerWebs(flow).webs for access in web.accesses]
    shares = [(frequency[flow.block_of(access.operation)] / total, access.is_indexed) for access in accesses]
    return ArrayUse(
        sum(share for share, _ in shares), sum(share for share, is_indexed in shares if is_indexed)
    )


def block_frequencies(flow: ControlFlow) -> dict[Block, float]:
    """Each way out of a branch is as likely as the next. All that enters a loop leaves it again."""
    frequency = dict.fromkeys(flow.order, 0.0)
    frequency[flow.entry] = 1.0
    for block in flow.order:
        if loop := flow.loop_headed_by(block):
            for _, after in loop.exits:
                left = sum(after not in outer for outer in flow.loops_around(block)[1:])
                frequency[after] += frequency[block] / len(loop.exits) / TRIPS_ASSUMED ** min(left, _DEEPEST)
            frequency[block] *= TRIPS_ASSUMED if loop.depth <= _DEEPEST else 1
        around = flow.innermost_loop.get(block)
        staying = [after for after in block.successors if not around or after in around]
        for after in staying:
            if flow.rank[after] > flow.rank[block]:
                frequency[after] += frequency[block] / len(staying)
    return frequency
