"""Loop rotation: moves a counted loop's test from its top to its bottom.

    while (i < 2) { A ; i++ }    =>    do { A ; i++ } while (i < 2)

Tested at the top, a two-trip counter reaches 2 and needs two bits. Tested at the bottom it needs one.
"""

from collections.abc import Collection, Mapping

from regfuse.analysis.loops.exit_tests import split_constant
from regfuse.analysis.manager import Analyses
from regfuse.analysis.ranges.transfer import transfer
from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import ARITHMETIC, Opcode, Trait
from regfuse.ssa.simplify import simplified
from regfuse.ssa.transforms.edges import replace_with_jump
from regfuse.ssa.transforms.loop_simplify import drop_trip_hints
from regfuse.ssa.transforms.mem2reg import Variable, promote
from regfuse.ssa.transforms.reg2mem import demote_outside_uses
from regfuse.ssa.values import Block, Constant, Operation, Undefined, Value, produced_by

_Users = Mapping[Value, list[Operation]]


def rotate_loops(function: Function, excluded: set[Block]) -> None:
    """Rotate each loop that is sure to pass its first test, except those headed by these blocks."""
    analyses = Analyses(function)
    loops = [loop for loop in analyses.flow.loops if loop.header not in excluded]
    # Where lanes leave on different trips, Mesa spends a register on a test at the bottom. So a start that
    # varies is looked into only for a tag, which may have promised the narrower counter.
    tagged = {op.operands[0] for op in function.operations() if op.opcode is Opcode.TAG}
    asked = (loop for loop in loops if loop.header.construct and not tagged.isdisjoint(loop.header.phis))
    entered = {loop.header for loop in asked if _is_entered(analyses, loop)}
    exiting_blocks = {loop: exiting for loop in loops if (exiting := _exiting_block(loop.header))}
    users = function.users() if exiting_blocks else {}
    rotatable = [
        loop
        for loop in exiting_blocks
        if _can_rotate(analyses.flow, users, loop, exiting_blocks[loop], loop.header in entered)
    ]
    if not rotatable:
        return
    # After its loop, a phi means its value on the trip that would have come next.
    regions: dict[Value, Collection[Block]] = {
        phi: loop.blocks for loop in reversed(rotatable) for phi in loop.header.phis
    }
    variables = {phi: Variable(getattr(phi, "name", "")) for phi in regions}
    for loop in rotatable:
        _rotate(loop, exiting_blocks[loop], variables)
    demote_outside_uses(function, regions, variables)
    promote(function, {variable: Undefined(phi.type, poison=True) for phi, variable in variables.items()})


def _exiting_block(header: Block) -> Block | None:
    """The block that ends the loop, if it does nothing before that but compare a phi with a constant."""
    # Structured control flow keeps the test in a block of its own, after the header.
    exiting = header.terminator.targets[0] if header.terminator.opcode is Opcode.JUMP else header
    skipped = {*header.phis, header.terminator, exiting.terminator}
    work = [op for block in {header, exiting} for op in block.operations if op not in skipped]
    work = [operation for operation in work if operation.opcode is not Opcode.DEBUG]
    if header.construct:  # an iterator takes its step beside its test; `_can_rotate` sees who needs that
        work = [op for op in work if op.opcode not in ARITHMETIC or op in exiting.terminator.operands]
    if exiting.terminator.opcode is not Opcode.BRANCH or work != exiting.terminator.operands:
        return None
    compare = produced_by(work[0], Opcode.COMPARE)
    is_plain = compare and compare.operands[0] in skipped and isinstance(compare.operands[1], Constant)
    return exiting if is_plain else None


def _is_entered(analyses: Analyses, loop: Loop) -> bool:
    """Whether ranges show that a start which varies passes the first test. LLVM sees to that by itself."""
    if not (exiting := _exiting_block(loop.header)):
        return False
    compare = exiting.terminator.operands[0]
    assert isinstance(compare, Operation)
    counter, bound = compare.operands
    assert isinstance(counter, Operation)
    entries = [index for index, source in enumerate(counter.targets) if source not in loop]
    if len(entries) != 1 or isinstance(counter.operands[entries[0]], Constant):
        return False
    sides = analyses.ranges.at(counter, entries[0]), analyses.ranges.of(bound)
    first_test = transfer(Opcode.COMPARE, compare.detail, Trait.NONE, 1, *sides)
    return first_test.only_value == (exiting.terminator.targets[0] in loop)


def _can_rotate(flow: ControlFlow, users: _Users, loop: Loop, exiting: Block, is_entered: bool) -> bool:
    header, latch, branch = loop.header, loop.latches[0], exiting.terminator
    compare, outside = branch.operands[0], [target for target in branch.targets if target not in loop]
    assert isinstance(compare, Operation)
    counter = compare.operands[0]
    assert isinstance(counter, Operation)
    if len(counter.targets) != 2 or len(loop.latches) != 1 or len(outside) != 1:
        return False
    if (
        latch.terminator.opcode is not Opcode.JUMP
        or latch is header
        or (exiting is not header and exiting.construct)
    ):
        return False
    if (header.construct and header.construct.merge is not outside[0]) or users[compare] != [branch]:
        return False
    if header.construct and _is_needed_after(flow, users, loop, {*header.operations, *exiting.operations}):
        return False
    first_test = compare.clone()
    first_test.operands[0] = next(value for value, source in counter.incoming() if source is not latch)
    passes = Constant(compare.type, branch.targets[0] in loop)
    is_entered |= simplified(first_test) == passes
    return is_entered and split_constant(counter.incoming_value(latch))[0] is counter


def _is_needed_after(flow: ControlFlow, users: _Users, loop: Loop, top: set[Operation]) -> bool:
    """Whether code outside the loop uses what the top computes, on a visit that it would no longer get."""
    needing = (user for value in top.difference(loop.header.phis) for user in users.get(value, ()))
    return any(user not in flow.position or flow.block_of(user) not in loop for user in needing)


def _rotate(loop: Loop, exiting: Block, variables: Mapping[Value, Variable]) -> None:
    header, latch, branch = loop.header, loop.latches[0], exiting.terminator
    body, after = sorted(branch.targets, key=lambda target: target not in loop)
    following: dict[Value, Value] = {phi: phi.incoming_value(latch) for phi in header.phis}
    compare = branch.operands[0]
    assert isinstance(compare, Operation)
    test = compare.clone()
    test.operands[0] = following[test.operands[0]]

    for phi in after.phis:
        value = phi.incoming_value(exiting)
        phi.operands.append(following.get(value, value))
        phi.targets.append(latch)
    replace_with_jump(exiting, body)
    drop_trip_hints(header)
    at_top, builder = list[Operation](), Builder(latch.operations, latch.operations.pop().location)
    for carried, value in following.items():
        Builder(at_top).store(variables[carried], carried)
        builder.store(variables[carried], value)
    latch.operations.append(test)
    builder.branch(test, *((header, after) if branch.targets[0] is body else (after, header)))
    header.operations[len(following) : len(following)] = at_top
