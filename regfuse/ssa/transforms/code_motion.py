"""Global code motion, for new pure operations: they are built first, and scheduled afterwards.

Equal ones are built once. Each goes just before its first use, in the last block that dominates all
its uses, or is hoisted in front of the loops that it doesn't depend on.
"""

from collections.abc import Callable, Iterable

from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Detail, Opcode
from regfuse.ssa.types import Type
from regfuse.ssa.values import Block, Operation, Value


class FloatingBuilder(Builder):
    """Builds operations that are in no block until `place`. They must be safe to speculate."""

    def __init__(self) -> None:
        super().__init__([])
        self._built: dict[object, Value] = {}

    def emit(self, opcode: Opcode, type: Type, *operands: Value, detail: Detail = None) -> Value:
        key = opcode, type, operands, detail
        if (value := self._built.get(key)) is None:
            value = self._built[key] = super().emit(opcode, type, *operands, detail=detail)
        return value

    def place(
        self, flow: ControlFlow, users: Iterable[Operation], may_hoist: Callable[[Operation, Loop], bool]
    ) -> None:
        """Schedule the operations that `users` need, and drop the rest. No other operation may use one."""
        earliest: dict[Value, Block] = {operation: block for operation, (block, _) in flow.position.items()}
        for operation in self.operations:
            sources = [earliest.get(operand, flow.entry) for operand in operation.operands]
            earliest[operation] = max(sources, key=flow.rank.__getitem__)

        floating, home = set[Value](self.operations), dict[Value, Block]()

        def need(operand: Value, block: Block) -> None:
            if operand in floating:
                home[operand] = flow.common_dominator(home.get(operand, block), block)

        for user in users:
            for position, operand in enumerate(user.operands):
                need(operand, user.targets[position] if user.opcode is Opcode.PHI else flow.block_of(user))
        for operation in filter(home.__contains__, reversed(self.operations)):
            while loop := flow.innermost_loop.get(home[operation]):
                if earliest[operation] in loop or not may_hoist(operation, loop):
                    break
                home[operation] = flow.immediate_dominator[loop.header]
            for operand in operation.operands:
                need(operand, home[operation])

        by_block: dict[Block, dict[Value, None]] = {}
        for operation in filter(home.__contains__, self.operations):
            by_block.setdefault(home[operation], {})[operation] = None
        for block, waiting in by_block.items():
            _schedule_in_block(block, waiting)


def _schedule_in_block(block: Block, waiting: dict[Value, None]) -> None:
    original, block.operations = block.operations, []
    for user in original:
        # A phi's operands are needed elsewhere. Whatever this block doesn't use goes at its end.
        wanted = waiting if user is original[-1] else () if user.opcode is Opcode.PHI else user.operands
        pending = list(reversed(wanted)) if waiting else []
        while pending:
            operation = pending[-1]
            if not isinstance(operation, Operation) or operation not in waiting:
                pending.pop()
            elif unplaced := [operand for operand in operation.operands if operand in waiting]:
                pending += unplaced[::-1]
            else:
                del waiting[operation]
                operation.location = user.location
                block.operations.append(operation)
        block.operations.append(user)
