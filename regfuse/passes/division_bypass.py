"""Folds the test that nvcc and LLVM put around a 64-bit division, where ranges decide it.

    if (a | b) >> 32 == 0: q = zext(a32 / b32) else: q = a / b    =>    q = zext(a32 / b32)

The wide arm is a call that holds registers though it never runs, and the branch keeps the quotient wide.
narrowing.py calls this first.
"""

from regfuse.analysis.floats.rounding_hazards import can_round_otherwise
from regfuse.analysis.manager import Analyses
from regfuse.passes.range_folding import fold_ranges
from regfuse.ssa.constructs import has_constructs
from regfuse.ssa.evaluate import DIVISIONS
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Operation


def fold_division_bypasses(analyses: Analyses, machine: Machine) -> int:
    """Returns how many wide divisions are gone. With none, the function is as it was."""
    function, bits = analyses.function, machine.register_bits
    wide = _wide_divisions(function, bits)
    # Folding merges blocks, and a back end that is free to contract floats might then do so otherwise.
    if not wide or has_constructs(function) or can_round_otherwise(function):
        return 0
    if not any(_is_bypassed(analyses, division) for division in wide):
        return 0
    fold_ranges(function)
    return len(wide) - len(_wide_divisions(function, bits))


def _wide_divisions(function: Function, bits: int) -> list[Operation]:
    return [op for op in function.operations() if op.opcode in DIVISIONS and op.type.bits > bits]


def _is_bypassed(analyses: Analyses, division: Operation) -> bool:
    """Whether the one branch into its block never goes there."""
    block = analyses.flow.block_of(division)
    match [source.terminator for source in analyses.flow.predecessors[block]]:
        case [Operation(opcode=Opcode.BRANCH, targets=[if_true, if_false]) as branch] if (
            if_true is not if_false
        ):
            return analyses.ranges.at(branch, 0).only_value == (block is if_false)
    return False
