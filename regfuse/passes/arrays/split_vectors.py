"""Scalarizes a vector that is only used a fixed lane at a time, so that other passes see its integers.

    w = insert v, x, 1 ; y = extract w, 0    =>    w0 = v0 ; w1 = x ; y = w0

By itself that frees nothing, except that the lanes no longer need registers that are side by side.
"""

from dataclasses import dataclass

from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.vector_webs import VectorWeb, vector_webs
from regfuse.passes.result import PassResult
from regfuse.ssa.builder import Builder
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import LaneAccess, Opcode
from regfuse.ssa.transforms.constant_folding import fold_values
from regfuse.ssa.transforms.dead_code import remove_dead_values, remove_unreachable_blocks
from regfuse.ssa.values import Constant, Operation, Value
from regfuse.support.wording import counted


@dataclass(frozen=True, kw_only=True)
class SplitVectors:
    def run(self, function: Function, machine: Machine) -> PassResult:
        if not has_lane_accesses(function):
            return PassResult()
        remove_unreachable_blocks(function)
        analyses = Analyses(function)
        flow = analyses.flow
        # A loop whose unrolling decides a rounding must keep its size.
        sensitive = {block for loop in analyses.rounding_sensitive_loops for block in loop.blocks}
        webs = [
            web
            for web in vector_webs(flow)
            if not web.is_indexed and sensitive.isdisjoint(map(flow.block_of, (*web.versions, *web.reads)))
        ]
        if not webs:
            return PassResult()
        made: dict[Operation, list[Operation]] = {}
        replacements: dict[Value, Value] = {}
        for web in webs:
            _split(web, made, replacements)
        for block in function.blocks:
            block.operations = [each for op in block.operations for each in (*made.get(op, ()), op)]
        function.replace_uses(replacements)
        function.erase([operation for web in webs for operation in (*web.versions, *web.reads)])
        fold_values(function, [operation for operations in made.values() for operation in operations])
        remove_dead_values(function)
        lanes = sum(web.type.lanes for web in webs)
        return PassResult(True, [f"split {counted(len(webs), 'vector')} into {counted(lanes, 'integer')}"])


def has_lane_accesses(function: Function) -> bool:
    return any(isinstance(operation.detail, LaneAccess) for operation in function.operations())


def _split(web: VectorWeb, made: dict[Operation, list[Operation]], replacements: dict[Value, Value]) -> None:
    """Adds what stands in front of each version, and the value of each read."""
    lanes: dict[Value, list[Value]] = {}

    def lanes_of(vector: Value) -> list[Value]:
        return lanes.get(vector) or web.first_lanes(vector)

    for version in web.versions:
        if version.opcode is Opcode.PHI:
            made[version] = [
                Operation(Opcode.PHI, web.lane_type, [], version.targets.copy(), location=version.location)
                for _ in range(web.type.lanes)
            ]
            lanes[version] = list(made[version])
        elif version.opcode is Opcode.SELECT:
            (flag, if_true, if_false), builder = version.operands, Builder([], version.location)
            pairs = zip(lanes_of(if_true), lanes_of(if_false), strict=True)
            lanes[version] = [builder.select(flag, *pair) for pair in pairs]
            made[version] = builder.operations
        else:
            lanes[version] = lanes_of(version.operands[0]).copy()
            lanes[version][_lane(version)] = version.operands[1]
    for version in (version for version in web.versions if version.opcode is Opcode.PHI):
        for phi, *incoming in zip(made[version], *map(lanes_of, version.operands), strict=True):
            phi.operands = incoming
    replacements.update((read, lanes_of(read.operands[0])[_lane(read)]) for read in web.reads)


def _lane(access: Operation) -> int:
    index = access.operands[-1]
    assert isinstance(index, Constant)
    return index.value
