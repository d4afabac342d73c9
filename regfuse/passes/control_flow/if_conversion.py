"""If-conversion: flattens a selection that does little more than pick a constant.

if (c) { j = i + 1 } ; t = phi(1, 0)    =>    j = i + 1 ; t = c ? 1 : 0
"""

from collections.abc import Collection

from regfuse.passes.control_flow.speculation import drop_poison_flags, is_speculatable
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.constructs import merge_of
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import FLAG
from regfuse.ssa.values import Block, Constant

_MOST_HOISTED = 2  # operations of one arm, for a selection to become selects


def convert_to_selects(flow: ControlFlow, blocks: Collection[Block]) -> bool:
    """Turn such selections' phis into selects, for the caller to fold. Returns whether any changed."""
    is_changed = False
    for block in blocks:
        if not block.construct or block.terminator.opcode is not Opcode.BRANCH:
            continue
        merge, flag = merge_of(block), block.terminator.operands[0]
        sources = [block if target is merge else target for target in block.terminator.targets]
        arms = [source for source in sources if source is not block]
        if set(flow.predecessors.get(merge, ())) != set(sources) or not all(map(_is_cheap, arms)):
            continue
        phis = merge.phis
        picks_constants = any(all(isinstance(value, Constant) for value in phi.operands) for phi in phis)
        if not picks_constants or not all(phi.type.is_integer for phi in phis):
            continue
        for arm in arms:
            for operation in filter(is_speculatable, arm.operations):
                drop_poison_flags(operation)
                block.operations.insert(-1, operation)
            del arm.operations[:-1]
        for phi in phis:
            phi.operands = [flag, *map(phi.incoming_value, sources)]
            phi.opcode, phi.targets, phi.payload = Opcode.SELECT, [], None
        block.terminator.operands, is_changed = [Constant(FLAG, 1)], True
    return is_changed


def _is_cheap(arm: Block) -> bool:
    work = [operation for operation in arm.operations[:-1] if operation.opcode is not Opcode.DEBUG]
    is_plain = arm.terminator.opcode is Opcode.JUMP and not arm.construct
    return is_plain and len(work) <= _MOST_HOISTED and all(map(is_speculatable, work))
