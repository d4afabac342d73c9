"""Which operations may run where the program would not have run them."""

from regfuse.ssa.evaluate import DIVISIONS
from regfuse.ssa.opcodes import ARITHMETIC, Opcode, Trait
from regfuse.ssa.values import Operation


def is_speculatable(operation: Operation) -> bool:
    """Whether it is safe to run anywhere, once its poison flags are dropped."""
    opcode = operation.opcode
    return (opcode in ARITHMETIC and opcode not in DIVISIONS) or opcode in (Opcode.SELECT, Opcode.FREEZE)


def drop_poison_flags(operation: Operation) -> None:
    operation.traits &= ~Trait.CLAIMS
    operation.bounds = None
