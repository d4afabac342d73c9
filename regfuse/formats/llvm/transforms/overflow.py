"""Reads the result of arithmetic with an overflow flag as plain arithmetic, which has a range.

    p = usub.with.overflow a, b ; d = p.0 ; borrow = p.1    =>    d = sub a, b ; borrow = a < b

Any other flag stays with its call.
"""

from regfuse.analysis.poison import possibly_undefined
from regfuse.formats.llvm.intrinsics import WITH_OVERFLOW
from regfuse.formats.llvm.payloads import LlvmSpelling
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Callee, Opcode, Predicate, Trait


def model_overflow_results(function: Function) -> None:
    calls = {
        operation: found
        for operation in function.operations()
        if isinstance(operation.detail, Callee) and (found := WITH_OVERFLOW.fullmatch(operation.detail.name))
    }
    if not calls:
        return
    users, undefined = function.users(), possibly_undefined(function)
    for call, found in calls.items():
        # The result and the flag would each take their own value for an undefined operand.
        for part in users[call] if undefined.isdisjoint(call.operands) else ():
            template = part.payload.template or "" if isinstance(part.payload, LlvmSpelling) else ""
            if not template.startswith("extractvalue"):
                continue
            if template.endswith(", 0"):
                part.opcode = Opcode(found[1])
            elif found[0].startswith("llvm.usub"):
                part.opcode, part.detail = Opcode.COMPARE, Predicate.ULT
            else:
                continue
            part.operands, part.traits, part.payload = call.operands.copy(), Trait.NONE, None
