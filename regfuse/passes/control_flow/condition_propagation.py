"""Propagates branch conditions into the code that they dominate (LLVM's CorrelatedValuePropagation).

if (c) { use c ? a : b }    =>    if (c) { use a }
"""

from collections.abc import Collection

from regfuse.analysis import conditions
from regfuse.analysis.path_constants import PathConstants
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import FLAG
from regfuse.ssa.values import Block, Operation, Undefined, Value

_NAMING = (Opcode.DEBUG, Opcode.TAG, Opcode.CHECK)  # these speak of the operand itself, not of its value


def propagate_conditions(
    flow: ControlFlow, blocks: Collection[Block], known: dict[Block, PathConstants]
) -> bool:
    """Replace each use of a flag or a select that the branches above it have decided."""
    changes: list[tuple[Operation, int, Value]] = []
    for block in blocks:
        for user in block.operations[len(block.phis) :]:
            for position, value in enumerate(() if user.opcode in _NAMING else user.operands):
                decided = known[block].constant(value) if user.opcode is Opcode.SWITCH else None
                changes.append((user, position, decided or _decided(known[block], value)))
        for target in (after for after in block.successors if after.phis):
            on_edge = known[block].also(conditions.on_edge(block, target))
            for phi in target.phis:
                changes.append((phi, phi.incoming_index(block), _decided(on_edge, phi.incoming_value(block))))
    changes = [
        (user, position, value) for user, position, value in changes if value != user.operands[position]
    ]
    for user, position, value in changes:
        user.operands[position] = value
    return bool(changes) or _drop_undefined_choices(flow, blocks)


def _decided(known: PathConstants, value: Value) -> Value:
    return (known.constant(value) if value.type == FLAG else None) or known.chosen(value)


def _drop_undefined_choices(flow: ControlFlow, blocks: Collection[Block]) -> bool:
    """Fold a phi or select of one value and undefined ones to that value, where it is available."""
    is_changed = False
    for operation, (block, _) in flow.position.items():
        if operation.opcode in (Opcode.PHI, Opcode.SELECT) and block in blocks:
            first = operation.opcode is Opcode.SELECT
            choices = operation.operands[first:]
            defined = {value for value in choices if not isinstance(value, Undefined)} - {operation}
            if len(defined) == 1 and any(isinstance(value, Undefined) for value in choices):
                value = defined.pop()
                home = flow.block_of(value) if isinstance(value, Operation) else flow.entry
                if first or (home is not block and flow.dominates(home, block)):
                    operation.operands[first:], is_changed = [value] * len(choices), True
    return is_changed
