"""Lets each load from global memory bring its neighbours into the second-level cache.

    ld.global.f32 x, [p]    =>    ld.global.L2::256B.f32 x, [p]

This spends bandwidth on bytes that may never be read, so only a timing can tell whether it pays.
"""

from dataclasses import dataclass

from regfuse.passes.result import PassResult
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import Trait

_LINE_BYTES = 256


@dataclass(frozen=True, kw_only=True)
class Prefetch:
    def run(self, function: Function, machine: Machine) -> PassResult:
        if not any(Trait.MAY_PREFETCH in operation.traits for operation in function.operations()):
            return PassResult()
        function.prefetch_bytes = _LINE_BYTES
        return PassResult(True, [f"global loads bring {_LINE_BYTES} bytes into the second-level cache"])
