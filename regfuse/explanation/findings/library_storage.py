"""Recognizes the local memory that CUDA's own library takes, which no variable of the source accounts for."""

from collections.abc import Sequence

from regfuse.analysis.memory.escape import size_of
from regfuse.analysis.worklist import closure
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import PURE, Callee, Opcode, Trait
from regfuse.ssa.values import Block, Operation, Symbol, Value

_TABLE_OF_PI = "__cudart_i2opi"  # the bits of 2/pi, by which a large angle is reduced
_LARGEST_PRODUCT = 40  # bytes of that reduction's array, for a double


def library_use(flow: ControlFlow, storage: Operation, accesses: Sequence[Operation]) -> str | None:
    """ "printf" or "trigonometry", if the storage is theirs alone."""
    if any(
        op.opcode is Opcode.LOAD or op.traits & (Trait.READS | Trait.WRITES) == Trait.READS for op in accesses
    ):
        blocks = set(map(flow.block_of, accesses))
        is_reduction = size_of(storage) <= _LARGEST_PRODUCT and any(map(_reads_table_of_pi, blocks))
        return "trigonometry" if is_reduction else None
    return "printf" if any(_callee(flow, access) == "vprintf" for access in accesses) else None


def is_argument(operation: Operation) -> bool:
    """Whether it is a call, or in PTX, stores an argument for one."""
    spelled = getattr(operation.payload, "opcode", "")
    return isinstance(operation.detail, Callee) or spelled.startswith("st.param")


def _callee(flow: ControlFlow, access: Operation) -> str | None:
    block, index = flow.position[access]
    details = (op.detail for op in block.operations[index:] if is_argument(access))
    return next((detail.name for detail in details if isinstance(detail, Callee)), None)


def _reads_table_of_pi(block: Block) -> bool:
    def sources(value: Value) -> list[Value]:
        return value.operands if isinstance(value, Operation) and value.opcode in PURE else []

    addresses = (each for op in block.operations if Trait.READS in op.traits for each in op.operands)
    return any(
        isinstance(each, Symbol) and _TABLE_OF_PI in str(each.payload) for each in closure(addresses, sources)
    )
