"""Static block frequencies: how often each block is likely to run, for each run of its function."""

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.values import Block

_ASSUMED_TRIPS = 8
_DEEPEST_WEIGHTED = 6
_DEEPEST = 16
_HOT_FACTOR = 64


def loop_weight(flow: ControlFlow, block: Block) -> int:
    """A block's frequency by its loop depth alone, as in a spill weight: each branch counts as taken.

    The general body of a specialized kernel is cold: all other code counts many times over.
    """
    weight = int(_ASSUMED_TRIPS ** min(flow.depth(block), _DEEPEST_WEIGHTED))
    return weight * _HOT_FACTOR if flow.fallback and not flow.dominates(flow.fallback, block) else weight


def block_frequencies(flow: ControlFlow) -> dict[Block, float]:
    """Each block's frequency, if a branch goes each way equally often and all that enters a loop leaves."""
    frequency = dict.fromkeys(flow.order, 0.0)
    frequency[flow.entry] = 1.0
    for block in flow.order:
        if loop := flow.loop_headed_by(block):
            for _, after in loop.exits:
                left = sum(after not in outer for outer in flow.loops_around(block)[1:])
                frequency[after] += frequency[block] / len(loop.exits) / _ASSUMED_TRIPS ** min(left, _DEEPEST)
            frequency[block] *= _ASSUMED_TRIPS if loop.depth <= _DEEPEST else 1
        around = flow.innermost_loop.get(block)
        staying = [after for after in block.successors if not around or after in around]
        for after in staying:
            if flow.rank[after] > flow.rank[block]:
                frequency[after] += frequency[block] / len(staying)
    return frequency
