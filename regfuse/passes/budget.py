"""Sets a kernel's register limit, and leaves it to the back end to keep within it.

    .entry k(...)    =>    .entry k(...) .maxnreg 64

A limit that the kernel already has is the user's, and is kept.
"""

from dataclasses import dataclass

from regfuse.passes.result import PassResult
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The caller must choose a limit with which every launch still fits."""

    registers: int
    spill_to_shared: bool = False

    def run(self, function: Function, machine: Machine) -> PassResult:
        if not function.is_kernel:
            return PassResult()
        if function.register_limit is not None:
            return PassResult(declined=[f"its own budget of {function.register_limit} registers is kept"])
        function.register_limit, function.spills_to_shared = self.registers, self.spill_to_shared
        spills = ", and spills go to shared memory" if self.spill_to_shared else ""
        return PassResult(True, [f"the budget is {self.registers} registers{spills}"])
