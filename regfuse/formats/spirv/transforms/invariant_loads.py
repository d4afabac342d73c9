"""Merges the loads of a built-in, a push constant or a uniform, and hoists loop bounds, as a driver does.

    a = load n ; b = load n ; use a, b    =>    a = load n ; use a, a

glslang loads these anew at each mention, so a test of one would say nothing of the next, and a loop's
bound would seem to change on every trip.
"""

from collections.abc import Hashable

from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.payloads import origin
from regfuse.formats.spirv.reader.built_ins import place_read
from regfuse.formats.spirv.reader.traits import ACCESS_CHAINS
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import ARITHMETIC, Opcode, Trait
from regfuse.ssa.values import Block, Operation, Value, produced_by


def share_invariants(function: Function, module: SpirvModule) -> None:
    keys = {op: key for op in function.operations() if op.type.is_integer and (key := _key(op, module))}
    if not keys:
        return
    flow = ControlFlow(function)
    for loop in reversed(flow.loops):
        _hoist_bounds(flow, loop, keys)
    kept: dict[Hashable, list[tuple[Operation, Block]]] = {}
    replacements: dict[Value, Value] = {}
    for block in flow.order:
        for read in filter(keys.__contains__, block.operations):
            earlier = kept.setdefault(keys[read], [])
            if first := next((first for first, home in earlier if flow.dominates(home, block)), None):
                replacements[read] = first
                if read in function.source_names:
                    function.source_names.setdefault(first, function.source_names[read])
            else:
                earlier.append((read, block))
    function.replace_uses(replacements)
    function.erase([read for read in keys if read in replacements])
    users = function.users()
    pointers = {read.operands[0] for read in keys if read in replacements}
    function.erase([op for op in function.operations() if op in pointers and _is_chain(op) and not users[op]])


def _key(operation: Operation, module: SpirvModule) -> Hashable:
    read = origin(operation)
    if read and read.name == "OpArrayLength" and read.words[0] in module.global_ids:
        return read.name, read.words, operation.type
    return place_read(operation, module)


def _is_chain(operation: Operation) -> bool:
    read = origin(operation)
    return read is not None and read.name in ACCESS_CHAINS


def _hoist_bounds(flow: ControlFlow, loop: Loop, keys: dict[Operation, Hashable]) -> None:
    """Moves in front of the loop what its first test compares with. That runs whenever the loop does."""
    before, tester = flow.immediate_dominator[loop.header], loop.header
    if len(before.successors) > 1:
        return
    blocks = [tester]
    while len(tester.successors) == 1 and tester.successors[0] in loop and tester.successors[0] not in blocks:
        blocks.append(tester := tester.successors[0])
    on_entry = [operation for block in blocks for operation in block.operations]
    test = produced_by(tester.terminator.operands[0], Opcode.COMPARE) if tester.terminator.operands else None
    if test is None or all(successor in loop for successor in tester.successors):
        return
    inside = {operation for block in loop.blocks for operation in block.operations}
    movable: dict[Value, Operation] = {}
    for operation in on_entry:
        if operation.traits & (Trait.WRITES | Trait.CONVERGENT):
            break  # it may not come back
        is_pure = (
            operation in keys or operation.opcode in ARITHMETIC or Trait.SPECULATABLE in operation.traits
        )
        if is_pure and all(operand in movable or operand not in inside for operand in operation.operands):
            movable[operation] = operation
    needed, pending = set[Value](), test.operands.copy()
    while pending:
        if (value := pending.pop()) in movable and value not in needed:
            needed.add(value)
            pending += movable[value].operands
    if not needed.isdisjoint(keys):
        before.operations[-1:-1] = [operation for operation in on_entry if operation in needed]
        for block in blocks:
            block.operations = [operation for operation in block.operations if operation not in needed]
