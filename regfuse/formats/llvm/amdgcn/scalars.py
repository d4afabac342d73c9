"""Keeps wave-uniform values fit for scalar registers, where LLVM would otherwise give wrong code.

A pin with `v` would move such a value out of its register, and turn the branches on it into masks. One with
`s` is wrong wherever LLVM fails to see that the value is shared. So it goes unpinned. The user's own `s`
operands have the same trouble once they come out of a packed word, so each is read from the first lane.
"""

from regfuse.analysis.uniformity import Uniformity
from regfuse.formats.llvm.amdgcn.assembly import Assembly
from regfuse.formats.llvm.amdgcn.intrinsics import PREFIX, WAVE_WIDE
from regfuse.formats.llvm.payloads import LlvmSpelling
from regfuse.formats.llvm.types import spell_type
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Callee, Opcode, Trait
from regfuse.ssa.values import Argument, Block, Operation, Value

CONSTRAINTS = dict.fromkeys((32, 64, 128), "v")
_FIRST_LANE = f"{PREFIX}readfirstlane"


def by_wave(original: Function) -> tuple[ControlFlow, Uniformity]:
    """A copy of the function, and which of its values are the same throughout a wave."""
    function = original.copy()
    for operation in function.operations():
        is_wave_wide = isinstance(operation.detail, Callee) and WAVE_WIDE.fullmatch(operation.detail.name)
        if is_wave_wide or ((assembly := Assembly.of(operation)) and assembly.has_scalar_results):
            operation.traits |= Trait.UNIFORM
    flow = ControlFlow(function)
    return flow, Uniformity(flow)


def with_scalars_kept(original: Function) -> Function:
    """The function with its uniform values unpinned, and its scalar operands read from the first lane."""
    if not any(op.opcode is Opcode.PIN or Assembly.of(op) for op in original.operations()):
        return original
    function, (flow, uniformity) = original.copy(), by_wave(original)
    for operation, twin in zip(function.operations(), flow.function.operations(), strict=True):
        if operation.opcode is Opcode.PIN and uniformity.is_uniform(twin):
            operation.opcode = Opcode.FREEZE  # a pin also settles an undefined value
    for block in function.blocks:
        _read_from_first_lane(block)
    return function


def _read_from_first_lane(block: Block) -> None:
    """The reader has seen to it that every lane holds the same."""
    operations, ready = list[Operation](), set[Value]()
    for operation in block.operations:
        for position in assembly.scalar_operands if (assembly := Assembly.of(operation)) else ():
            if isinstance(value := operation.operands[position], Operation | Argument) and value not in ready:
                type = spell_type(value.type)
                spelling = LlvmSpelling(f"call {type} @{_FIRST_LANE}({type} {{0}})")
                operations.append(Operation(Opcode.OPAQUE, value.type, [value], payload=spelling))
                operation.operands[position] = operations[-1]
        if isinstance(operation.detail, Callee) and operation.detail.name.startswith(_FIRST_LANE):
            ready.add(operation)
        operations.append(operation)
    block.operations[:] = operations
