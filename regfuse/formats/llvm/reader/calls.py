"""Reads calls and inline assembly. A few have opcodes of their own; the rest are opaque, with traits."""

import re

from regfuse.formats.llvm import inline_assembly, intrinsics
from regfuse.formats.llvm.amdgcn import intrinsics as amdgcn
from regfuse.formats.llvm.context import ModuleContext
from regfuse.formats.llvm.reader import fast_math
from regfuse.formats.llvm.reader.operands import OperandReader
from regfuse.formats.llvm.syntax import literal, plain_name, split_at_type, split_call, split_typed
from regfuse.formats.program import UnreadableError
from regfuse.ssa.opcodes import BINARY, Callee, Opcode, Trait
from regfuse.ssa.types import VOID
from regfuse.ssa.values import Operation

_NEUTRAL_TRAITS = {Opcode.FILL: Trait.WRITES, Opcode.COPY: Trait.READS | Trait.WRITES}


class CallReader:
    def __init__(self, context: ModuleContext, operands: OperandReader) -> None:
        self._context = context
        self._operands = operands

    def read(self, operation: Operation, mnemonic: str, text: str) -> str:
        """Fills in the operation, and returns its template."""
        words, type, rest = split_at_type(text)
        operation.type = self._context.types[type]
        if operation.type.is_integer:
            operation.bounds = intrinsics.declared_bounds(words)
        rest = rest[1:] if rest[0].startswith("(") else rest  # a variadic callee's parameter types
        if rest[0] == "asm":
            return self._assembly(operation, text, rest)
        operation.traits = Trait.UNKNOWN
        if rest[0].startswith("@"):
            spelled, arguments = split_call(rest[0])
            callee, context = plain_name(spelled), self._context
            if self._as_neutral(operation, callee, arguments):
                parts = [self._operands.add(operation, argument) for argument in arguments]
                before, _, after = text.partition(rest[0])
                del operation.operands[intrinsics.NEUTRAL_INTRINSICS[callee.split(".")[1]][1] :]
                parts[len(operation.operands) :] = arguments[len(operation.operands) :]
                return f"{before}{spelled}({', '.join(parts)}){self._operands.with_holes(operation, after)}"
            attributes = f"{context.function_attributes.get(callee, '')} {context.expand(' '.join(rest[1:]))}"
            operation.traits = intrinsics.call_traits(callee, attributes, callee in context.defined)
            operation.traits |= fast_math.call_traits(callee, words)
            operation.detail = intrinsics.thread_query(callee) or Callee(callee)
            if operation.type.is_integer and operation.bounds is None:
                operation.bounds = intrinsics.intrinsic_bounds(callee, operation.type)
            if operation.type.is_integer:
                operation.formula = intrinsics.formula_of(callee, operation.type.bits, arguments)
            if intrinsics.WITH_OVERFLOW.fullmatch(callee):  # its constants are operands too
                parts = [self._operands.add(operation, argument) for argument in arguments]
                before, _, after = map(literal, text.partition(rest[0]))
                return f"{before}{spelled}({', '.join(parts)}){after}"
            if callee.startswith("llvm.nvvm.read.ptx.sreg."):
                operation.traits |= Trait.WELL_DEFINED
            elif callee.startswith(amdgcn.PREFIX):
                is_integer = arguments and arguments[-1].startswith("i32 ")
                last = self._operands.value(*split_typed(arguments[-1])) if is_integer else None
                amdgcn.describe(operation, callee, last)
        if "noundef" in words:
            operation.traits |= Trait.WELL_DEFINED
        if mnemonic == "musttail":
            raise UnreadableError(mnemonic)
        return self._operands.with_holes(operation, text)

    def _as_neutral(self, operation: Operation, callee: str, arguments: list[str]) -> bool:
        family = re.fullmatch(r"llvm\.(\w+)(?:\.start|\.end)?(?:\.[pi]\d+)*", callee)
        if not family or family[1] not in intrinsics.NEUTRAL_INTRINSICS:
            return False
        opcode, count = intrinsics.NEUTRAL_INTRINSICS[family[1]]
        is_volatile = arguments[count:] not in ([], ["i1 false"])
        if is_volatile or not (operation.type.is_integer or operation.type == VOID):
            return False
        operation.opcode = opcode
        if opcode is Opcode.LIFETIME:
            operation.detail = int(".start" in callee)
        elif opcode in (Opcode.FILL, Opcode.COPY):
            pointers = arguments[: 1 + (opcode is Opcode.COPY)]
            promises = [re.search(r" align (\d+) ", pointer) for pointer in pointers]
            operation.detail = min(int(promise[1]) if promise else 1 for promise in promises)
        operation.traits = _NEUTRAL_TRAITS.get(opcode, Trait.NONE)
        if opcode in BINARY and any("range(" in argument for argument in arguments):
            operation.traits |= Trait.FIXED_CLAIMS
        return True

    def _assembly(self, operation: Operation, text: str, words: list[str]) -> str:
        position = next(index for index, word in enumerate(words) if word.startswith('"'))
        assembly = words[position][1:-2]
        constraints, arguments = split_call(words[position + 1])
        if operation.type == VOID and (promise := inline_assembly.promise(assembly, arguments)):
            operation.opcode, operation.detail = promise
            value = self._operands.add(operation, arguments[0])
            before, _, after = map(literal, text.partition(words[position + 1]))
            return f"{before}{literal(constraints)}({', '.join([value, *arguments[1:]])}){after}"
        if operation.type == VOID and not arguments and inline_assembly.is_nounroll_pragma(assembly):
            operation.opcode = Opcode.KEEP_ROLLED
            return self._operands.with_holes(operation, text)
        if not assembly and re.fullmatch(r'"=\w,0"', constraints) and operation.type.is_integer:
            # The user's own pins stay opaque: whoever wrote one wants nothing known about its result.
            operation.traits = Trait.WRITES
        else:
            operation.traits = Trait.UNKNOWN
        code, is_ptx = inline_assembly.code_of(assembly), not self._context.is_amdgcn
        if is_ptx and "sideeffect" not in words and inline_assembly.widens_half(code, constraints):
            operation.traits = Trait.WIDENS
        if not inline_assembly.can_be_copied(code, has_scopes=is_ptx):
            operation.traits |= Trait.UNIQUE
        if is_ptx and operation.type != VOID:
            operation.traits |= fast_math.ptx_traits(code)
        return self._operands.with_holes(operation, text)
