"""Simplifies structured control flow, so that a driver can see that a loop counts (LLVM's SimplifyCFG).

    loop { t = i < n ? SOME : NONE ; if (t == SOME) { i++ ; A } ; if (t == NONE) break }
    =>  loop { if (i >= n) break ; A ; i++ }

The first form is what rust-gpu makes of `for i in a..b`. The rules know nothing of iterators, so they also
serve GLSL's `while (!done)`. They repeat until none applies, and never move or copy code with an effect.
"""

from collections.abc import Collection
from dataclasses import dataclass

from regfuse.analysis.floats.rounding_hazards import can_round_otherwise
from regfuse.analysis.loops.exit_tests import counter_test, exit_tests, split_constant
from regfuse.analysis.manager import Analyses
from regfuse.analysis.path_constants import constants_by_block
from regfuse.passes.control_flow.branch_folding import fold_branches
from regfuse.passes.control_flow.condition_propagation import propagate_conditions
from regfuse.passes.control_flow.if_conversion import convert_to_selects
from regfuse.passes.control_flow.jump_threading import thread_back_edges, thread_exits
from regfuse.passes.result import PassResult
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.constructs import body_of, continue_target, is_structured
from regfuse.ssa.function import Function, hide_from_debugger
from regfuse.ssa.loops import Loop
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import ARITHMETIC, Opcode
from regfuse.ssa.transforms.dead_code import remove_dead_values, remove_unreachable_blocks
from regfuse.ssa.transforms.loop_simplify import separate_loop_headers
from regfuse.ssa.transforms.structured_folding import fold_structured
from regfuse.ssa.values import Block, Operation
from regfuse.support.wording import counted, listed

_MOST_ROUNDS = 24
_KEPT = "a loop that ends through a flag is left so: as a counted loop it could round differently"


@dataclass(frozen=True, kw_only=True)
class SimplifyCfg:
    """Simplifies every loop, except where a driver that could count its trips might round differently."""

    def run(self, function: Function, machine: Machine) -> PassResult:
        if not can_round_otherwise(function):
            return simplify_cfg(function)
        if (excluded := _rounding_sensitive_headers(function)) is None:
            return PassResult()
        remove_dead_values(function)
        before = Analyses(function).contraction.sums_by_product
        result = simplify_cfg(function, excluded)
        after = Analyses(function).contraction.sums_by_product
        # A phi that goes may have been all that stood between a product and a sum.
        if any(before.get(product) != users for product, users in after.items()):
            return PassResult(declined=[_KEPT])
        return result if result.changed else PassResult(declined=[_KEPT])


def _rounding_sensitive_headers(function: Function) -> set[Block] | None:
    """The headers of loops that a driver must not learn to count. None if there is nothing to simplify."""
    if not any(map(continue_target, function.blocks)):
        return None
    copy = function.copy()
    originals = dict(zip(copy.blocks, function.blocks, strict=True))
    if not simplify_cfg(copy).changed:
        return None
    blocks: set[Block] = set()
    for analyses in Analyses(function), Analyses(copy):
        for loop in analyses.rounding_sensitive_loops:
            blocks.update(loop.blocks, (outer.header for outer in analyses.flow.loops_around(loop.header)))
    return set(filter(continue_target, (originals.get(block, block) for block in blocks)))


def simplify_cfg(function: Function, excluded: Collection[Block] = ()) -> PassResult:
    """Apply the rules outside the loops with these headers. Leaves loop headers separated.

    Only a loop that ends sooner counts as a change: drivers do the rest themselves.
    """
    if not any(map(continue_target, function.blocks)) or not is_structured(function):
        return PassResult()
    remove_unreachable_blocks(function)
    separate_loop_headers(function)
    fold_structured(function)
    shortened: set[Block] = set()
    for _ in range(_MOST_ROUNDS):
        flow = ControlFlow(function)
        known = constants_by_block(flow)
        untouched = {block for header in excluded if header.construct for block in body_of(header)}
        blocks = dict.fromkeys(block for block in flow.order if block not in untouched)
        if not propagate_conditions(flow, blocks, known):
            headers = thread_exits(function, flow, blocks, known) or thread_back_edges(function, flow, blocks)
            shortened.update(headers)
            if not (headers or fold_branches(function, flow, blocks) or convert_to_selects(flow, blocks)):
                break
        fold_structured(function)
    if not shortened:
        return PassResult()
    flow = ControlFlow(function)
    _sink_increments(flow, [loop for loop in flow.loops if loop.header in shortened])
    return PassResult(True, _remarks(flow, shortened))


def _sink_increments(flow: ControlFlow, loops: list[Loop]) -> None:
    """Move each counter's step to the latch. Above the body, it keeps two values live where one would do."""
    users = flow.function.users()
    for loop in loops:
        latch, phis = loop.latches[0], loop.header.phis
        closing = {*phis, latch.terminator}
        for block in (block for block in loop.blocks if block is not latch):
            for step in [op for op in block.operations if op.opcode in ARITHMETIC and users[op]]:
                varying = [v for v in step.operands if isinstance(v, Operation) and flow.block_of(v) in loop]
                if len(varying) == 1 and varying[0] in phis and closing.issuperset(users[step]):
                    block.operations.remove(step)
                    latch.operations.insert(-1, step)
                    for record in (op for op in flow.position if op.opcode is Opcode.DEBUG):
                        hide_from_debugger(record, [step])


def _remarks(flow: ControlFlow, headers: set[Block]) -> list[str]:
    loops = [loop for loop in flow.loops if loop.header in headers]
    counting = [loop for loop in loops if _is_counted(flow, loop)]
    remarks = []
    if counting:
        places = listed(str(loop.location or f"%{loop.header.name}") for loop in counting)
        remarks.append(f"{counted(len(counting), 'loop')} rewritten to test a plain counter: {places}")
    if others := len(headers) - len(counting):
        remarks.append(f"{counted(others, 'loop')} rewritten to leave directly, not through a flag")
    return remarks


def _is_counted(flow: ControlFlow, loop: Loop) -> bool:
    holding = (condition for found in exit_tests(flow, loop).values() for condition in found)
    phis = (test.phi for condition in holding if (test := counter_test(flow, loop, condition)))
    return any(split_constant(phi.incoming_value(loop.latches[0]))[0] is phi for phi in phis)
