"""Refuses functions that read inactive lanes, or that give a divergent value to a scalar operand.

A rewrite computes a value again where it is used, in the lanes that are active there and in vector registers.

The originals work only because of the registers that LLVM happens to give their values.
"""

import re

import networkx as nx

from regfuse.analysis.uniformity import Uniformity
from regfuse.formats.llvm.amdgcn.assembly import Assembly
from regfuse.formats.llvm.amdgcn.scalars import by_wave
from regfuse.formats.program import UnreadableError
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import CASTS, Callee, Opcode
from regfuse.ssa.types import FLAG
from regfuse.ssa.values import Argument, Block, Operation, Value

_READS_ANY_LANE = re.compile(r"(?:^llvm\.amdgcn\.|\bv_)(?:readlane|permlane)|\bexec")
_MAY_NEED_NO_CODE = CASTS | {Opcode.BITCAST, Opcode.FREEZE, Opcode.LANE}


def check_lanes(function: Function) -> None:
    if not any(_reads_any_lane(op) or Assembly.of(op) for op in function.operations()):
        return
    flow, uniformity = by_wave(function)
    for operation, (block, _) in flow.position.items():
        assembly = Assembly.of(operation)
        for value in (operation.operands[at] for at in assembly.scalar_operands) if assembly else ():
            if value.type == FLAG or not uniformity.is_uniform(value, block):
                raise UnreadableError("a scalar operand of assembly that may differ between lanes")
        for value in operation.operands if _reads_any_lane(operation) else ():
            source = None if uniformity.is_uniform(value, block) else _source(flow, value)
            if source and _loses_lanes(flow, uniformity, source, block):
                raise UnreadableError("a value from a lane that may be switched off")


def _reads_any_lane(operation: Operation) -> bool:
    if isinstance(operation.detail, Callee):
        return bool(_READS_ANY_LANE.match(operation.detail.name))
    return bool((assembly := Assembly.of(operation)) and _READS_ANY_LANE.search(assembly.text))


def _source(flow: ControlFlow, value: Value) -> Block | None:
    """The block in which the value's register is filled."""
    while isinstance(value, Operation) and value.opcode in _MAY_NEED_NO_CODE:
        value = value.operands[0]
    if isinstance(value, Operation):
        return flow.block_of(value)
    return flow.entry if isinstance(value, Argument) else None


def _loses_lanes(flow: ControlFlow, uniformity: Uniformity, source: Block, user: Block) -> bool:
    """Whether some of the lanes that ran `source` together can be missing when the others run `user`."""
    if source is user:
        return False
    between = nx.ancestors(nx.restricted_view(flow.graph, [], list(flow.graph.in_edges(source))), user)
    around = nx.restricted_view(flow.graph.reverse(copy=False), [user], [])
    ends = [source, *(block for block in around if not block.successors)]
    avoiding = {block for layer in nx.bfs_layers(around, ends) for block in layer}
    if flow.innermost_loop.get(user) is not flow.innermost_loop.get(source):
        between.add(user)
    return any(
        not uniformity.is_uniform(block.terminator)
        and len(block.successors) > 1
        and not avoiding.isdisjoint(block.successors)
        for block in between
    )
