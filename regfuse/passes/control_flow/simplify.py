"""Simplifies structured control flow, so that a loop which counts can be seen to count.

An iterator leaves its verdict in a tag, tests the tag to run the body, and tests again to go round. A few
general rules, repeated, reduce that to the one test. No code with an effect is moved or copied.
"""

from collections.abc import Collection
from dataclasses import dataclass

from regfuse.analysis.loops.exit_tests import counter_test, exit_tests, split_constant
from regfuse.analysis.manager import Analyses
from regfuse.analysis.path_constants import constants_by_block
from regfuse.passes.control_flow.branch_folding import fold_branches
from regfuse.passes.control_flow.condition_propagation import propagate_conditions
from regfuse.passes.control_flow.if_conversion import convert_to_selects
from regfuse.passes.control_flow.jump_threading import thread_back_edges, thread_exits
from regfuse.passes.result import PassResult
from regfuse.passes.rounding import can_round_otherwise
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.constructs import body_of, continue_target, is_structured
from regfuse.ssa.function import Function, hide_from_debugger
from regfuse.ssa.loops import Loop
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import ARITHMETIC, Opcode, Trait
from regfuse.ssa.transforms.dead_code import remove_dead_values, remove_unreachable_blocks
from regfuse.ssa.transforms.loop_simplify import separate_loop_headers
from regfuse.ssa.transforms.structured_folding import fold_structured
from regfuse.ssa.values import Block, Operation
from regfuse.support.wording import counted, listed

_MOST_ROUNDS = 24
_KEPT = "a loop that ends through a flag is left so: as a counted loop it could round differently"


@dataclass(frozen=True, kw_only=True)
class SimplifyCfg:
    def run(self, function: Function, machine: Machine) -> PassResult:
        if not can_round_otherwise(function):
            return simplify_cfg(function)
        if (spared := _deciding_rounding(function)) is None:
            return PassResult()
        remove_dead_values(function)
        before = _sums_of_products(function)
        outcome = simplify_cfg(function, spared)
        # A phi that goes may have been all that stood between a product and a sum.
        if any(before.get(product) != users for product, users in _sums_of_products(function).items()):
            return PassResult(declined=[_KEPT])
        return outcome if outcome.changed else PassResult(declined=[_KEPT])


def _deciding_rounding(function: Function) -> set[Block] | None:
    """The headers of loops that a driver must not learn to count. None if there is nothing to simplify."""
    if not any(map(continue_target, function.blocks)):
        return None
    trial = function.copy()
    originals = dict(zip(trial.blocks, function.blocks, strict=True))
    if not simplify_cfg(trial).changed:
        return None
    blocks: set[Block] = set()
    for analyses in Analyses(function), Analyses(trial):
        for loop in analyses.rounding_sensitive_loops:
            blocks.update(loop.blocks, (outer.header for outer in analyses.flow.loops_around(loop.header)))
    return set(filter(continue_target, (originals.get(block, block) for block in blocks)))


def _sums_of_products(function: Function) -> dict[Operation, set[Operation | None]]:
    """The sums that each product can fuse into. None stands for any other use, which may prevent that."""
    users, found = function.users(), {}
    for product in (op for op in function.operations() if Trait.FUSABLE_PRODUCT in op.traits):
        reached, pending = set(users[product]), users[product].copy()
        while pending:
            if Trait.RELAYS in (user := pending.pop()).traits:
                pending += set(users[user]) - reached
                reached.update(users[user])
        ends = {
            op if Trait.FUSABLE_SUM in op.traits else None for op in reached if Trait.RELAYS not in op.traits
        }
        if any(ends):
            found[product] = ends
    return found


def simplify_cfg(function: Function, spared: Collection[Block] = ()) -> PassResult:
    """Leaves loop headers separated. Only a loop that ends sooner counts as a change: drivers do the rest."""
    if not any(map(continue_target, function.blocks)) or not is_structured(function):
        return PassResult()
    remove_unreachable_blocks(function)
    separate_loop_headers(function)
    fold_structured(function)
    shortened: set[Block] = set()
    for _ in range(_MOST_ROUNDS):
        flow = ControlFlow(function)
        known = constants_by_block(flow)
        closed = {block for header in spared if header.construct for block in body_of(header)}
        blocks = dict.fromkeys(block for block in flow.order if block not in closed)
        if not propagate_conditions(flow, blocks, known):
            headers = thread_exits(function, flow, blocks, known) or thread_back_edges(function, flow, blocks)
            shortened.update(headers)
            if not (headers or fold_branches(function, flow, blocks) or convert_to_selects(flow, blocks)):
                break
        fold_structured(function)
    if not shortened:
        return PassResult()
    flow = ControlFlow(function)
    _step_last(flow, [loop for loop in flow.loops if loop.header in shortened])
    return PassResult(True, _remarks(flow, shortened))


def _step_last(flow: ControlFlow, loops: list[Loop]) -> None:
    """An iterator steps before the body runs, which keeps two counters live where one would do."""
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
    counting = [loop for loop in loops if _counts(flow, loop)]
    remarks = []
    if counting:
        places = listed(str(loop.location or f"%{loop.header.name}") for loop in counting)
        remarks.append(f"{counted(len(counting), 'loop')} rewritten to test a plain counter: {places}")
    if others := len(headers) - len(counting):
        remarks.append(f"{counted(others, 'loop')} rewritten to leave directly, not through a flag")
    return remarks


def _counts(flow: ControlFlow, loop: Loop) -> bool:
    holding = (condition for found in exit_tests(flow, loop).values() for condition in found)
    phis = (test.phi for condition in holding if (test := counter_test(flow, loop, condition)))
    return any(split_constant(phi.incoming_value(loop.latches[0]))[0] is phi for phi in phis)
