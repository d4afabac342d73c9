"""Where a pass must keep its hands off, so that the same multiplies and adds are fused afterwards.

A back end unrolls by a loop's size, so even a change to integer code there can change a rounding.
"""

from regfuse.analysis.manager import Analyses
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Trait
from regfuse.ssa.values import Block, Unroll


def can_round_otherwise(function: Function) -> bool:
    """Whether it has any float operation that a back end may fuse or regroup."""
    licences = Trait.FUSABLE_PRODUCT | Trait.REGROUPABLE | Trait.RELAXED
    return any(op.traits & licences for op in function.operations())


def blocks_deciding_rounding(analyses: Analyses) -> set[Block]:
    """For a pass that leaves loops as countable as they were.

    Mesa unrolls a marked loop whatever its size, so there such a pass doesn't change what is regrouped.
    """
    if not analyses.rounding_sensitive_loops:
        return set()
    deciding = (
        loop
        for loop in analyses.rounding_sensitive_loops
        if loop in analyses.contraction.loops or loop.header.marks.policy is not Unroll.WANTED
    )
    return {block for loop in deciding for block in loop.blocks}
