"""x"""

from collections.abc import Collection

from regfuse.passes.control_flow.speculation import drop_poison_flags, is_speculatable
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.constructs import merge_of
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import FLAG
from regfuse.ssa.values import Block, Constant

_MOST_HOISTED = 2  # operations of one arm, for a selection to become selects


def convert_to_selects(flow: ControlFlow, blocks: Collection[Block]) -> bool:
    """Flatten each selection that does next to nothing but record its outcome as a constant."""
    is_changed = False
    for block in blocks:
        if not block.construct or block.terminator.opcode is not Opcode.BRANCH:
            continue
        merge, flag = merge_of(block), block.terminator.operands[0]
        sources = [block if target is merge else target for target in block.terminator.targets]
        arms = [source for source in sources if source is not block]
        if set(flow.predecessors.get(merge, ())) != set(sources) or not all(map(_is_slight, arms)):
            continue
        phis = merge.phis
        records = any(all(isinstance(value, Constant) for value in phi.operands) for phi in phis)
        if not records or not all(phi.type.is_integer for phi in phis):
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


def _is_slight(arm: Block) -> bool:
    work = [operation for operation in arm.operations[:-1] if operation.opcode is not Opcode.DEBUG]
    is_plain = arm.terminator.opcode is Opcode.JUMP and not arm.construct
    return is_plain and len(work) <= _MOST_HOISTED and all(map(is_speculatable, work))
