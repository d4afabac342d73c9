"""Estimates a shader's registers from its live values, where there is no driver to compile it.

It sees neither unrolling nor scheduling, so it is fit only to tell whether an array has left the registers.
"""

from collections.abc import Collection, Mapping

import networkx as nx

from regfuse.analysis.manager import Analyses
from regfuse.analysis.registers.pressure import Pressure
from regfuse.formats.spirv.program import SpirvProgram
from regfuse.ssa.function import Function
from regfuse.ssa.machine import MESA_AMD
from regfuse.ssa.opcodes import Opcode
from regfuse.targets.backend import Resources

DESCRIPTION = "an estimate from live values, not a compiler's"
_REGISTER_BYTES = 4
_MOST_REGISTERS = 255  # that a thread can have on any GPU
_LARGEST_ARRAY_IN_REGISTERS = 256  # bytes; Mesa moves larger ones to scratch


def resources(ir: bytes, kernels: Collection[str]) -> dict[str, Resources]:
    functions = SpirvProgram(ir).functions if kernels else {}
    return {name: _estimate(name, functions) for name in kernels}


def _estimate(kernel: str, functions: Mapping[str, Function]) -> Resources:
    calls: nx.DiGraph[str] = nx.DiGraph((n, callee) for n, f in functions.items() for callee in f.callees())
    calls.add_node(kernel)
    reached = [functions[name] for name in nx.descendants(calls, kernel) | {kernel} if name in functions]
    operations = [operation for function in reached for operation in function.operations()]
    arrays = [op.detail for op in operations if op.opcode is Opcode.LOCAL and isinstance(op.detail, int)]
    held = sum(size for size in arrays if size <= _LARGEST_ARRAY_IN_REGISTERS)
    needed = max(map(_peak, reached), default=1) + held // _REGISTER_BYTES
    registers = min(needed, _MOST_REGISTERS)
    return Resources(
        registers=registers,
        spill_bytes=(needed - registers) * _REGISTER_BYTES,
        stack_bytes=sum(arrays) - held,
        instructions=len(operations),
    )


def _peak(function: Function) -> int:
    analyses = Analyses(function)
    return int(Pressure(analyses.liveness, analyses.uniformity, MESA_AMD).total.max(initial=1))
