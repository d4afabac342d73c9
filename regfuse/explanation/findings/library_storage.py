"""Recognizes the local memory that CUDA's own library takes, which no variable of the source accounts for."""

from collections.abc import Sequence

from regfuse.analysis.memory.escape import size_of
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import PURE, Callee, Trait
from regfuse.ssa.values import Block, Constant, Operation, Symbol, Value
from regfuse.support.graphs import reachable

_TABLE_OF_PI = "__cudart_i2opi"  # the bits of 2/pi, by which a large angle is reduced
_FIRST_WORD_OF_PI = 0xA2F9836E
_LARGEST_PRODUCT = 40  # bytes of that reduction's array, for a double


def library_use(flow: ControlFlow, storage: Operation, accesses: Sequence[Operation]) -> str | None:
    """What the storage is for, if that is only "printf" or only "trigonometry"."""
    if any(Trait.READS in op.traits and Trait.WRITES not in op.traits for op in accesses):
        blocks = set(map(flow.block_of, accesses))
        is_reduction = size_of(storage) <= _LARGEST_PRODUCT and any(map(_reduces_angle, blocks))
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


def _reduces_angle(block: Block) -> bool:
    """Whether it uses the bits of 2/pi: from a table, or in newer toolkits, as immediates."""

    def sources(value: Value) -> list[Value]:
        return value.operands if isinstance(value, Operation) and value.opcode in PURE else []

    return any(
        _TABLE_OF_PI in str(each.payload) if isinstance(each, Symbol) else _is_first_word(each)
        for each in reachable((each for op in block.operations for each in op.operands), sources)
    )


def _is_first_word(value: Value) -> bool:
    return isinstance(value, Constant) and value.value == _FIRST_WORD_OF_PI
