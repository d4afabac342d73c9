"""Prints a function as LLVM text. What was read and not changed comes out as it went in."""

import re
from collections.abc import Collection
from functools import cache

from regfuse.formats.llvm import inline_assembly, intrinsics
from regfuse.formats.llvm.amdgcn import launch as amdgcn_launch
from regfuse.formats.llvm.amdgcn import scalars as amdgcn_scalars
from regfuse.formats.llvm.amdgcn.traps import with_traps_lowered
from regfuse.formats.llvm.context import ModuleContext
from regfuse.formats.llvm.launch import updated_attributes
from regfuse.formats.llvm.payloads import CLAIM_WORDS, FunctionHeader, LlvmSpelling
from regfuse.formats.llvm.writer import memory
from regfuse.formats.llvm.writer.additions import LlvmAdditions
from regfuse.formats.llvm.writer.attachments import Attachments
from regfuse.formats.llvm.writer.memory import spell_type
from regfuse.formats.llvm.writer.names import assign_names
from regfuse.ssa.builder import Builder
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import BINARY, CASTS, TO_FLOAT, Opcode, PackTag, Scaling, Trait
from regfuse.ssa.types import VOID, integer
from regfuse.ssa.values import (
    Argument,
    Block,
    Constant,
    ConstantTable,
    Operation,
    SharedStorage,
    Symbol,
    Undefined,
    Value,
)

_MARKER_NAMES = {opcode: name for name, opcode in inline_assembly.MARKERS.items()}
_PASSED_TO_ASSEMBLY = frozenset({Opcode.PIN, *_MARKER_NAMES})
# A pin must not be merged or hoisted, but loads and stores may still be combined across it.
_PIN = "nounwind willreturn memory(inaccessiblemem: readwrite)"
_CONSTRAINTS = {1: "b", 8: "h", 16: "h", 32: "r", 64: "l", 128: "q"}
_LANE_MNEMONICS = {Opcode.LANE: "extractelement", Opcode.WITH_LANE: "insertelement"}
_UNSPELLED = LlvmSpelling(None)


class FunctionWriter:
    def __init__(self, context: ModuleContext, additions: LlvmAdditions, function: Function) -> None:
        self._context = context
        self._additions = additions
        self._constraints = amdgcn_scalars.CONSTRAINTS if context.is_amdgcn else _CONSTRAINTS
        if context.is_amdgcn:
            function = with_traps_lowered(amdgcn_scalars.with_scalars_kept(function))
        self._function = function = _with_register_widths(function, self._constraints.keys())
        self._names = assign_names(function, context.types.names)
        self._attachments = Attachments(context.metadata, additions, function)

    def text(self) -> str:
        lines = [self._header()]
        spills_to_shared = self._function.spills_to_shared and not self._context.is_amdgcn
        for block in self._function.blocks:
            lines.append(f"{self._names[block][1:]}:")
            if spills_to_shared and block is self._function.blocks[0]:
                lines.append(f"  {_pragma('enable_smem_spilling')}")
            for operation in block.operations:
                result = "" if operation.type == VOID else f"{self._names[operation]} = "
                lines.append(f"  {result}{self._body(block, operation)}{self._attachments.of(operation)}")
        return "\n".join([*lines, "}"])

    def _header(self) -> str:
        header = self._function.payload
        assert isinstance(header, FunctionHeader)
        parameters = [self._parameter(argument) for argument in self._function.arguments]
        parameters += header.parameters[len(parameters) :]
        return f"{header.before}({', '.join(parameters)}) {self._with_launch_attributes(header)} {{"

    def _parameter(self, argument: Argument) -> str:
        text = str(argument.payload)
        if argument.bounds and Trait.CHECKED in argument.traits:
            # LLVM would believe its own attribute, and remove the test.
            text = re.sub(r'"regfuse.range"="[^"]*" ', "", text)
            text += f'"regfuse.range"="{argument.bounds[0]} {argument.bounds[1]}" '
        elif argument.bounds:
            type = argument.type
            low, end = Constant(type, argument.bounds[0]), Constant(type, argument.bounds[1] + 1)
            text = re.sub(r"range\([^)]*\) ", "", text)
            if low != end:
                text += f"range(i{type.bits} {low.signed}, {end.signed}) "
        return text + self._names[argument]

    def _with_launch_attributes(self, header: FunctionHeader) -> str:
        function, read = self._function, self._context.function_attributes[header.name]
        attributes, after = read, header.after
        if function.is_kernel and self._context.is_amdgcn:
            was, waves = self._context.launch_bounds(header), self._context.waves_by_registers
            attributes = amdgcn_launch.updated_attributes(function, read, was, waves)
            if function.launch.exact and function.launch != was:
                node = self._additions.integers_node(function.launch.exact)
                after = f"{amdgcn_launch.REQUIRED_SIZE.sub('', after)} !reqd_work_group_size {node}"
        elif function.is_kernel:
            attributes = updated_attributes(function, read)
        if attributes == read:
            return after
        group = self._additions.attribute_group(attributes.strip() or "nounwind")  # none may be empty
        if re.search(r"#\d+", after):
            return re.sub(r"#\d+", group, after, count=1)
        return re.sub(r"^((?:local_)?unnamed_addr ?)?(addrspace\(\d+\) ?)?", rf"\g<0> {group} ", after)

    def _name(self, value: Value) -> str:
        if isinstance(value, Operation):
            return self._names[value]
        if isinstance(value, Constant):
            return ("false", "true")[value.value] if value.type.bits == 1 else str(value.signed)
        if isinstance(value, Undefined):
            return "poison" if value.poison else "undef"
        if isinstance(value, Symbol) and isinstance(value.payload, SharedStorage | ConstantTable):
            return self._additions.global_for(value.payload)
        return str(value.payload) if isinstance(value, Symbol) else self._names[value]

    def _typed(self, value: Value) -> str:
        return f"{spell_type(value.type)} {self._name(value)}"

    def _body(self, block: Block, operation: Operation) -> str:
        spelling = operation.payload if isinstance(operation.payload, LlvmSpelling) else _UNSPELLED
        if spelling.template is not None:
            return spelling.template.format(*map(self._name, operation.operands))
        if operation.opcode is Opcode.PHI:
            # LLVM wants an entry for each edge, and a switch can have several to one block.
            entries = [
                f"[ {self._name(value)}, {self._names[source]} ]"
                for value, source in operation.incoming()
                for _ in range(source.terminator.targets.count(block))
            ]
            return f"phi {spelling.qualifiers}{spell_type(operation.type)} {', '.join(entries)}"
        if operation.targets or operation.opcode is Opcode.EXIT:
            return self._terminator(operation)
        if operation.opcode in _PASSED_TO_ASSEMBLY or operation.opcode is Opcode.KEEP_ROLLED:
            return self._assembly(operation)
        if operation.opcode is Opcode.TRAP:  # a branch would keep a multiply before it from an add after it
            return f'call void asm sideeffect "@$0 trap;", "b"({self._typed(operation.operands[0])})'
        if operation.opcode is Opcode.ASSUME:
            return f"call void @llvm.assume({self._typed(operation.operands[0])})"
        if operation.opcode in memory.OPCODES:
            operands = list(map(self._typed, operation.operands))
            return memory.instruction(operation, operands, self._context.is_amdgcn)
        return self._arithmetic(operation)

    def _arithmetic(self, operation: Operation) -> str:
        opcode, operands, type = operation.opcode, operation.operands, spell_type(operation.type)
        if isinstance(scaling := operation.detail, Scaling):
            # A new offset is an index with its stride, or a constant.
            index = self._typed(operands[1]) if operands[1:] else f"i64 {scaling.constant}"
            cell = f"[{scaling.strides[0]} x i8]" if scaling.strides > (1,) else "i8"
            return f"getelementptr {cell}, {self._typed(operands[0])}, {index}"
        claims = _spell_claims(operation.traits)
        if opcode in CASTS or opcode in TO_FLOAT:
            return f"{opcode} {claims}{self._typed(operands[0])} to {type}"
        if opcode is Opcode.COMPARE:
            return f"icmp {claims}{operation.detail} {self._typed(operands[0])}, {self._name(operands[1])}"
        if opcode in intrinsics.NEUTRAL_INTRINSICS:  # the parser declares intrinsics by itself
            return f"call {type} @llvm.{opcode}.{type}({', '.join(map(self._typed, operands))})"
        if opcode in BINARY:
            return f"{opcode} {claims}{self._typed(operands[0])}, {self._name(operands[1])}"
        if mnemonic := _LANE_MNEMONICS.get(opcode):
            return f"{mnemonic} {', '.join(map(self._typed, operands))}, i32 {operation.detail}"
        assert opcode in (Opcode.SELECT, Opcode.FREEZE), opcode
        return f"{opcode} {', '.join(map(self._typed, operands))}"

    def _terminator(self, operation: Operation) -> str:
        parts = [
            *map(self._typed, operation.operands),
            *(f"label {self._names[t]}" for t in operation.targets),
        ]
        if not isinstance(cases := operation.detail, tuple):
            return f"br {', '.join(parts)}" if parts else "unreachable"
        selector, default, *labels = parts
        values = [self._typed(Constant(operation.operands[0].type, case)) for case in cases]
        table = "".join(f"\n    {value}, {label}" for value, label in zip(values, labels, strict=True))
        return f"switch {selector}, {default} [{table}\n  ]"

    def _assembly(self, operation: Operation) -> str:
        if operation.opcode is Opcode.KEEP_ROLLED:
            return _pragma("nounroll")
        (operand,) = operation.operands
        constraint = self._constraints[operand.type.bits]
        if isinstance(tag := operation.detail, PackTag):
            text = f"// regfuse.{_MARKER_NAMES[operation.opcode]} {tag.bits} {tag.group} $0"
            return f'call void asm sideeffect "{text}", "{constraint}"({self._typed(operand)})'
        pin = f'asm sideeffect "", "={constraint},0"({self._typed(operand)})'
        return f"call {spell_type(operand.type)} {pin} {_PIN}"


def _with_register_widths(original: Function, widths: Collection[int]) -> Function:
    """LLVM can't hand inline assembly an integer of any other width."""

    def is_odd(op: Operation) -> bool:
        return op.opcode in _PASSED_TO_ASSEMBLY and op.operands[0].type.bits not in widths

    if not any(map(is_odd, original.operations())):
        return original
    function = original.copy()
    for block in function.blocks:
        operations, block.operations = block.operations, []
        for operation in operations:
            if is_odd(operation):
                builder, (narrow,) = Builder(block.operations, operation.location), operation.operands
                wide = builder.resize(narrow, integer(min(n for n in widths if n > narrow.type.bits)))
                operation.operands = [wide]
                if operation.opcode is Opcode.PIN:
                    operation.opcode, operation.operands = Opcode.TRUNC, [builder.pin(wide)]
            block.operations.append(operation)
    return function


@cache
def _spell_claims(traits: Trait) -> str:
    return "".join(f"{word} " for word, trait in CLAIM_WORDS.items() if trait in traits)


def _pragma(word: str) -> str:
    return rf'call void asm sideeffect ".pragma \22{word}\22;", ""()'
