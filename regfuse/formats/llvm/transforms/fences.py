"""Splits the compiler fence off a hand-written `nounroll` pragma, so that it outlives the pragma.

asm(".pragma \\"nounroll\\";" ::: "memory")    =>    asm("" ::: "memory") ; asm(".pragma ...")
"""

from dataclasses import replace

from regfuse.formats.llvm.payloads import LlvmSpelling
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode, Trait


def split_memory_clobbers(function: Function) -> None:
    for block in function.blocks:
        for pragma in [op for op in block.operations if op.opcode is Opcode.KEEP_ROLLED]:
            if isinstance(spelling := pragma.payload, LlvmSpelling) and "memory}" in (
                spelling.template or ""
            ):
                fence = replace(pragma.clone(), opcode=Opcode.OPAQUE, traits=Trait.READS | Trait.WRITES)
                fence.payload = replace(spelling, template='call void asm sideeffect "", "~{{memory}}"()')
                block.operations.insert(block.operations.index(pragma), fence)
