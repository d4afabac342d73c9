"""Keeps a fragment shader running once for each sample, when the code that asked for that was dead.

Vulkan goes by whether any instruction mentions one of two built-ins, even one that can never run.
"""

from regfuse.formats.spirv.binary.encoding import SpirvInstruction
from regfuse.formats.spirv.module import FunctionBody, SpirvModule
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Symbol

_PER_SAMPLE = ("SampleId", "SamplePosition")


def lost_mentions(function: Function, body: FunctionBody, module: SpirvModule) -> list[SpirvInstruction]:
    """The per-sample built-ins that the body or its callees mentioned, and that the function doesn't."""
    variables = [item for item in module.all("OpVariable") if module.built_in(item.result) in _PER_SAMPLE]
    if not variables:
        return []
    before = {used for item in module.code_reached_from(body.id) for used in item.ids}
    operands = (
        value for op in function.operations() if op.opcode is not Opcode.DEBUG for value in op.operands
    )
    now = [value.payload for value in operands if isinstance(value, Symbol)]
    return [variable for variable in variables if variable.result in before and variable not in now]
