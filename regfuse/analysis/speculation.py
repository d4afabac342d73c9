"""Finds the operations that must not run speculatively, while a packed word may be wrong.

Anything with an effect is one, and so is whatever could fault or branch on a value from such a word. All the
rest does what it would have done with the right word, or computes a value that nothing has seen yet.
"""

from regfuse.analysis.registers.liveness import NO_CODE
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.evaluate import DIVISIONS
from regfuse.ssa.opcodes import PURE, Opcode, Trait
from regfuse.ssa.values import Operation
from regfuse.support.graphs import reachable

_ALWAYS = frozenset({Opcode.STORE, Opcode.FILL, Opcode.COPY, Opcode.EXIT})
_EFFECTS = Trait.WRITES | Trait.VOLATILE | Trait.CONVERGENT


def unsafe_to_speculate(flow: ControlFlow) -> set[Operation]:
    words = (operation for operation in flow.position if Trait.PACKED in operation.traits)
    tainted = reachable(words, flow.function.users().__getitem__)

    def is_hazard(operation: Operation) -> bool:
        opcode = operation.opcode
        if opcode in NO_CODE and opcode is not Opcode.ASSUME:
            return False
        if opcode in _ALWAYS or (operation.traits & _EFFECTS and not operation.targets):
            return True
        is_safe = (opcode in PURE and opcode not in DIVISIONS) or Trait.SPECULATABLE in operation.traits
        return operation in tainted and not is_safe

    return set(filter(is_hazard, flow.position))
