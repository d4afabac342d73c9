"""Marks as convergent the operations that need an operand to be the same in all threads that run them.

A loop's counter is that, even if threads leave on different trips. In a remainder loop it no longer is, and
a driver then gives every thread the descriptor that the first one asked for.
"""

from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.payloads import origin
from regfuse.formats.spirv.reader.traits import ACCESS_CHAINS
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import PURE, Trait
from regfuse.ssa.types import TypeKind
from regfuse.ssa.values import Argument, Operation

_DESCRIPTOR_STORAGE = ("UniformConstant", "Uniform", "StorageBuffer")


def mark_uniform_operands(function: Function, module: SpirvModule) -> None:
    pending = [operation for operation in function.operations() if _is_promised_uniform(operation, module)]
    users, seen = function.users() if pending else {}, set(pending)
    while pending:
        operation = pending.pop()
        if operation.opcode not in PURE:
            operation.traits |= Trait.CONVERGENT
        # The rule binds the access, which may stand in a loop that the choice of resource is outside of.
        if operation.type.kind is TypeKind.POINTER or operation.type.is_handle:
            fresh = set(users[operation]) - seen
            seen |= fresh
            pending += fresh


def _is_promised_uniform(operation: Operation, module: SpirvModule) -> bool:
    if (read := origin(operation)) is None:
        return False
    if not module.decoration_names(read.result).isdisjoint({"Uniform", "UniformId"}):
        return True
    if read.name not in ACCESS_CHAINS:
        return False
    base = module.types.pointers.get(module.type_of(read.words[0]))
    computed = [isinstance(index, Operation | Argument) for index in operation.operands[1:]]
    if base is None or base.storage not in _DESCRIPTOR_STORAGE:
        return base is not None and base.storage == "PushConstant" and any(computed)
    # An array within a buffer has a stride, and an array of descriptors has none.
    is_array = module.definitions[base.pointee].name in ("OpTypeArray", "OpTypeRuntimeArray")
    return is_array and "ArrayStride" not in module.decoration_names(base.pointee) and any(computed[:1])
