"""Loads a value again after a loop that doesn't use it, instead of holding it through the loop.

    x = load p ; loop { ... } ; use x    =>    x = load p ; loop { ... } ; y = load p ; use y

Only loads of read-only memory are repeated. Programs do break that promise, when they work in place, so
no load is repeated after anything that may write memory or wait for another thread.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.addresses import address_of
from regfuse.analysis.registers.liveness import Use
from regfuse.passes.result import PassResult
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function, hide_from_debugger
from regfuse.ssa.loops import Loop
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import Opcode, Projection, Trait
from regfuse.ssa.transforms.dead_code import remove_unreachable_blocks
from regfuse.ssa.values import Block, Operation, Value, produced_by
from regfuse.support.graphs import reachable
from regfuse.support.wording import counted


class _Reload(NamedTuple):
    load: Operation
    results: list[Operation]  # the load itself, or its projections
    uses: list[Use]  # those after the loop
    before: Operation  # where the copy goes


@dataclass(frozen=True, kw_only=True)
class Reload:
    def run(self, function: Function, machine: Machine) -> PassResult:
        if not any(Trait.INVARIANT in operation.traits for operation in function.operations()):
            return PassResult()
        remove_unreachable_blocks(function)
        analyses = Analyses(function)
        flow = analyses.flow
        writers = {block: [op for op in block.operations if _may_write(op)] for block in flow.order}
        loops = flow.loops_avoiding(block for block in flow.order if writers[block])
        if not loops or flow.irreducible:
            return PassResult()
        loads = (op for op in flow.position if _is_repeatable(op))
        planned = [plan for load in loads if (plan := _plan(analyses, load, loops, writers))]
        if not (reloads := _profitable(analyses, planned, machine)):
            return PassResult()
        _insert(function, reloads)
        values = counted(sum(len(each.results) for each in reloads), "value")
        return PassResult(True, [f"{values} loaded again after a loop, instead of held through it"])


def _is_repeatable(load: Operation) -> bool:
    """A load under a predicate has more operands than its address."""
    return Trait.INVARIANT in load.traits and Trait.WRITES not in load.traits and len(load.operands) == 1


def _may_write(operation: Operation) -> bool:
    if operation.opcode is Opcode.STORE and produced_by(address_of(operation.operands[0]).base, Opcode.LOCAL):
        return False
    return Trait.WRITES in operation.traits


def _plan(
    analyses: Analyses, load: Operation, loops: list[Loop], writers: dict[Block, list[Operation]]
) -> _Reload | None:
    flow, liveness = analyses.flow, analyses.liveness
    home, users = flow.block_of(load), [use.user for use in liveness.uses.get(load, ())]
    results = [user for user in users if isinstance(user.detail, Projection)] or [load]
    uses = [use for result in results for use in liveness.uses.get(result, ())]
    around = flow.innermost_loop.get(home)
    for loop in reversed(loops):
        start = flow.rank[loop.header]
        if loop.parent is not around or start < flow.rank[home] or any(use.block in loop for use in uses):
            continue
        late = [use for use in uses if flow.rank[use.block] > start]
        if not late or not any(liveness.start[loop.header] in liveness.points(each) for each in results):
            continue
        block = reduce(flow.common_dominator, (use.block for use in late))
        while block is not home and flow.innermost_loop.get(block) is not around:
            block = flow.immediate_dominator[block]
        if flow.rank[block] > start and not _is_overwritten(flow, load, block, writers):
            needers = {use.user for use in late if use.block is block and use.user.opcode is not Opcode.PHI}
            stops = {*needers, *writers[block], block.terminator}
            return _Reload(load, results, late, next(op for op in block.operations if op in stops))
    return None


def _is_overwritten(
    flow: ControlFlow, load: Operation, block: Block, writers: dict[Block, list[Operation]]
) -> bool:
    """Whether anything may write on a path from the load to the start of the block."""
    home = flow.block_of(load)
    between = reachable(
        flow.predecessors[block], lambda each: () if each is home else flow.predecessors[each]
    )
    return any(writers[each] for each in between - {home}) or any(
        flow.precedes(load, op) for op in writers[home]
    )


def _profitable(analyses: Analyses, reloads: list[_Reload], machine: Machine) -> list[_Reload]:
    """An address is held in place of the values, so they have to take more registers than it does."""

    def base_of(reload: _Reload) -> Value:
        return address_of(reload.load.operands[0], lambda step: len(step.operands) == 1).base

    freed = Counter[Value]()
    for reload in reloads:
        held = {use.user.operands[use.position] for use in reload.uses}
        freed[base_of(reload)] += sum(machine.registers_for(value.type) for value in held)
    worth = {
        base
        for base, count in freed.items()
        if analyses.uniformity.is_uniform(base) or count > machine.registers_for(base.type)
    }
    return [reload for reload in reloads if base_of(reload) in worth]


def _insert(function: Function, reloads: list[_Reload]) -> None:
    copies_before = defaultdict[Operation, list[Operation]](list)
    for load, results, uses, before in reloads:
        copies = {each: each.clone() for each in dict.fromkeys((load, *results))}
        for projection in (each for each in results if each is not load):
            copies[projection].operands = [copies[load]]
        copies[load].traits &= ~Trait.INVARIANT  # or the back end would merge the two loads again
        copies_before[before] += copies.values()
        replacements = dict[Value, Value](copies.items())
        for use in uses:
            use.user.operands[use.position] = replacements[use.user.operands[use.position]]
    # The input's moves kept a value apart from the loop's variable that starts as it. Now they can be one.
    reloaded = {result for reload in reloads for result in reload.results}
    for record in (op for op in function.operations() if op.opcode is Opcode.DEBUG):
        hide_from_debugger(record, reloaded)
    for block in function.blocks:
        block.operations = [op for each in block.operations for op in (*copies_before.get(each, ()), each)]
