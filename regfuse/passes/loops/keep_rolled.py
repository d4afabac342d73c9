"""Rewrites the back edges of loops that are marked rolled, so that they stay rolled down to machine code.

    branch done, exit, header    =>    branch pin(!done), header, exit

The mark alone can be lost. ptxas disregards its pragma in an innermost loop of several blocks that ends in
"leave if done, else jump back", so that test is turned round. And llc may print no pragma for a loop with
several back edges, or one from a switch or an inner loop, so its header gets the pragma as inline assembly.
The pin hides trip counts from every later analysis, so this is the last thing done to a function.
"""

from collections.abc import Callable

from regfuse.analysis.loops.exit_tests import exit_tests
from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.evaluate import DIVISIONS
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Callee, Opcode, Predicate, Trait
from regfuse.ssa.types import VOID
from regfuse.ssa.values import Block, Constant, Operation, Unroll, Value, produced_by


def can_lose_mark(flow: ControlFlow, loop: Loop) -> bool:
    """Whether code generation may merge or replace the branches that carry the loop's annotations."""
    latch, *others = loop.latches
    return bool(others) or latch.terminator.opcode is Opcode.SWITCH or flow.innermost_loop[latch] is not loop


def lacks_pragma(flow: ControlFlow, loop: Loop) -> bool:
    """Whether the loop could lose its mark, and has no pragma in its header."""
    has_pragma = any(operation.opcode is Opcode.KEEP_ROLLED for operation in loop.header.operations)
    return can_lose_mark(flow, loop) and not has_pragma


def may_be_unrolled(flow: ControlFlow, loop: Loop) -> bool:
    """Whether a back end may unroll the loop in spite of its mark."""
    return lacks_pragma(flow, loop) or bool(_closing_tests(flow, loop))


def rolled_loops(function: Function, wanted: Callable[[ControlFlow, Loop], bool]) -> list[Loop]:
    """The loops that are marked rolled and pass a test."""
    if not any(block.marks.policy is Unroll.ROLLED for block in function.blocks):
        return []
    flow = ControlFlow(function)
    return [loop for loop in flow.loops if loop.header.marks.policy is Unroll.ROLLED and wanted(flow, loop)]


def with_pinned_back_edges(original: Function) -> Function:
    """A repaired copy, or the function itself if none of its rolled loops needs it."""
    if not rolled_loops(original, may_be_unrolled):
        return original
    function = original.copy()
    flow = ControlFlow(function)
    loops = [loop for loop in flow.loops if loop.header.marks.policy is Unroll.ROLLED]
    tests = {block: loop for loop in loops for block in _closing_tests(flow, loop)}
    for header in [loop.header for loop in loops if lacks_pragma(flow, loop)]:
        pragma = Operation(Opcode.KEEP_ROLLED, VOID, location=header.terminator.location)
        header.operations.insert(len(header.phis), pragma)
    for block, loop in tests.items():
        _stay_if_true(block, loop)
    return function


def _closing_tests(flow: ControlFlow, loop: Loop) -> list[Block]:
    """The exits that end a trip, or that would if an optimizer rotated the loop."""
    holds_rolled_loop = any(
        block.marks.policy is Unroll.ROLLED for block in loop.blocks if block is not loop.header
    )
    if not can_lose_mark(flow, loop) and (holds_rolled_loop or not _may_branch(loop)):
        return []
    at_bottom = [latch for latch in loop.latches if not all(after in loop for after in latch.successors)]
    return [
        block
        for block in at_bottom or exit_tests(flow, loop)
        if block.terminator.opcode in (Opcode.BRANCH, Opcode.SWITCH)
        and not _is_pinned(block.terminator, loop)
    ]


def _may_branch(loop: Loop) -> bool:
    """Whether the body may have several blocks: a call may be inlined, and a wide division bypassed."""
    return len(loop.blocks) > 1 or any(
        (isinstance(operation.detail, Callee) and not operation.detail.name.startswith("llvm."))
        or (operation.opcode in DIVISIONS and operation.type.bits > 32)
        for operation in loop.header.operations
    )


def _is_pinned(branch: Operation, loop: Loop) -> bool:
    """Whether the branch is repaired already. A pin reads back as an opaque operation that only writes."""
    pin = produced_by(branch.operands[0], Opcode.OPAQUE)
    return bool(pin and pin.traits & ~Trait.RELAYS == Trait.WRITES) and (
        branch.opcode is Opcode.SWITCH or branch.targets[0] in loop
    )


def _stay_if_true(block: Block, loop: Loop) -> None:
    branch = block.operations.pop()
    builder, selector = Builder(block.operations, branch.location), branch.operands[0]
    if branch.opcode is Opcode.BRANCH and branch.targets[0] not in loop:
        selector = _negated(builder, selector)
        branch.targets.reverse()
        branch.payload = None  # any weights on it are the wrong way round now
    # Pinned, or libNVVM's optimizer would turn the test around again.
    branch.operands = [builder.pin(selector)]
    block.operations.append(branch)


def _negated(builder: Builder, flag: Value) -> Value:
    if isinstance(flag, Operation) and isinstance(flag.detail, Predicate):
        return builder.compare(flag.detail.negated, *flag.operands)
    return builder.xor(flag, Constant(flag.type, 1))
