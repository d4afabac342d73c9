"""Simulates a loop's counters, to find values that an integer is certain to take.

A range can only show that a value fits a width. This can show that it doesn't.
"""

from collections.abc import Iterator

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.evaluate import evaluate
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import ARITHMETIC, Opcode
from regfuse.ssa.values import Constant, Operation, Value
from regfuse.support.graphs import reachable

_MOST_STEPS = 300_000


def certain_values(flow: ControlFlow, user: Operation) -> Iterator[int]:
    """Values that the user's first operand has, in every run that enters the loop around it."""
    value, block = user.operands[0], flow.block_of(user)
    if isinstance(value, Constant):
        yield value.value
    loop = flow.innermost_loop.get(flow.block_of(value)) if isinstance(value, Operation) else None
    if not loop or block not in loop or len(loop.latches) != 1 or not flow.dominates(block, loop.latches[0]):
        return
    exits = {source.terminator for source, _ in loop.exits}
    relevant = _slice(flow, loop, [user, *exits])
    # A block that can be reached without passing the user may leave the loop before it.
    blocks = sorted(loop.blocks, key=lambda other: flow.dominates(block, other))
    body = [op for b in blocks for op in b.operations if op in relevant and op.opcode is not Opcode.PHI]
    phis = [phi for phi in loop.header.phis if phi in relevant]
    known: dict[Value, int | None] = {}

    def look_up(operand: Value) -> int | None:
        return operand.value if isinstance(operand, Constant) else known.get(operand)

    for phi in phis:
        entries = {operand for operand, source in phi.incoming() if source not in loop}
        entry = entries.pop() if len(entries) == 1 else None
        known[phi] = entry.value if isinstance(entry, Constant) else None
    for _ in range(_MOST_STEPS // len(body)):
        for operation in body:
            operands = [number for number in map(look_up, operation.operands) if number is not None]
            if len(operands) < len(operation.operands):
                if operation in exits:
                    return
                known[operation] = None
            elif operation is user:
                yield operands[0]
            elif operation in exits:
                if operation.opcode is not Opcode.BRANCH or operation.targets[1 - operands[0]] not in loop:
                    return
            elif operation.opcode is Opcode.SELECT:
                known[operation] = operands[1 if operands[0] else 2]
            elif operation.opcode in ARITHMETIC:
                widths = operation.operands[0].type.bits, operation.type.bits
                known[operation] = evaluate(operation.opcode, operation.detail, operands, *widths)
        known = {phi: look_up(phi.incoming_value(loop.latches[0])) for phi in phis}


def _slice(flow: ControlFlow, loop: Loop, roots: list[Operation]) -> set[Operation]:
    """The backward slice of these operations within the loop."""

    def operands_inside(user: Operation) -> Iterator[Operation]:
        for operand in user.operands:
            if isinstance(operand, Operation) and operand in flow.position and flow.block_of(operand) in loop:
                yield operand

    return reachable(roots, operands_inside)
