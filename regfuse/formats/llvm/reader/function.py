"""Reads a function definition, as LLVM prints it, into `ssa`."""

import re

from regfuse.formats.llvm import intrinsics, launch
from regfuse.formats.llvm.amdgcn import launch as amdgcn_launch
from regfuse.formats.llvm.amdgcn.intrinsics import recognize_size_loads
from regfuse.formats.llvm.amdgcn.lanes import check_lanes
from regfuse.formats.llvm.context import ModuleContext
from regfuse.formats.llvm.metadata import LOOP_ATTACHMENT
from regfuse.formats.llvm.payloads import FunctionHeader, LlvmSpelling
from regfuse.formats.llvm.reader.instructions import LlvmInstructionReader
from regfuse.formats.llvm.syntax import NAME, plain_name, split_at_type
from regfuse.formats.llvm.transforms.addresses import normalize_addresses
from regfuse.formats.llvm.transforms.overflow import model_overflow_results
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.types import VOID
from regfuse.ssa.values import Argument, Block, Operation, Value, produced_by

_LABEL = re.compile(rf"({NAME}):")
_RESULT = re.compile(rf"(%{NAME}) = ")
_SWITCH_BREAK = re.compile(r"\n(?=    i\d|  \])")
_VARIABLE_RECORD = re.compile(r"#dbg_\w+\([^!]*?(\{0\})?, (!\d+), !DIExpression\(([^)]*)\)")


def read_function(context: ModuleContext, text: str) -> Function:
    first, *lines = _SWITCH_BREAK.sub("", text).split("\n")[:-1]
    header = FunctionHeader.parse(first)
    values: dict[str, Value] = {}
    arguments = [_argument(context, header, text, values) for text in header.parameters if text != "..."]

    # An entry block without a label takes the number after the unnamed arguments'.
    entry_label = f"%{sum(name[1:].isdigit() for name in values)}"
    blocks: dict[str, Block] = {}
    unread: list[tuple[Operation, str]] = []
    for line in filter(None, lines):
        label = _LABEL.match(line)
        if label or not blocks:
            spelled = f"%{label[1]}" if label else entry_label
            block = blocks[spelled] = Block(plain_name(spelled))
        if not label:
            line = line.lstrip()
            operation = Operation(Opcode.OPAQUE, VOID)
            if result := _RESULT.match(line):
                values[result[1]] = operation
                operation.name, line = plain_name(result[1]), line[result.end() :]
            block.operations.append(operation)
            unread.append((operation, line))
    reader = LlvmInstructionReader(context, values, blocks)
    for operation, line in unread:
        reader.read(operation, line)

    attributes = context.function_attributes[header.name]
    function = Function(header.name, arguments, list(blocks.values()), header.is_kernel, payload=header)
    if header.is_kernel:
        function.launch = context.launch_bounds(header)
        function.register_limit = (amdgcn_launch if context.is_amdgcn else launch).register_limit(attributes)
    if context.is_amdgcn:
        recognize_size_loads(function, context.code_object_version)
        check_lanes(function)
    model_overflow_results(function)
    flow = ControlFlow(function)
    _read_loop_marks(context, flow)
    normalize_addresses(flow, context.constants)
    _read_source_names(context, function)
    return function


def _argument(
    context: ModuleContext, header: FunctionHeader, text: str, values: dict[str, Value]
) -> Argument:
    _, type, (*attributes, spelled) = split_at_type(text)
    argument = Argument(context.types[type], plain_name(spelled), payload=text.removesuffix(spelled))
    if argument.type.is_integer:
        argument.bounds = intrinsics.declared_bounds(attributes)
    # A launch passes no poison, but a `range` makes poison of whatever lies outside it.
    if "noundef" in attributes or (header.is_kernel and not argument.bounds):
        argument.traits |= Trait.WELL_DEFINED
    # A thread can change its own copy of a struct that is passed by value.
    is_private_copy = any(word.startswith("byval") for word in attributes) and "readonly" not in attributes
    if not header.is_kernel or is_private_copy:
        argument.traits |= Trait.DIVERGENT
    values[spelled] = argument
    return argument


def _read_loop_marks(context: ModuleContext, flow: ControlFlow) -> None:
    for loop in flow.loops:
        branches = [latch.terminator for latch in loop.latches]
        spellings = [branch.payload for branch in branches if isinstance(branch.payload, LlvmSpelling)]
        nodes = [node for spelling in spellings for node in LOOP_ATTACHMENT.findall(spelling.attachments)]
        found = [context.metadata.loop_marks(node) for node in nodes]
        if found:
            loop.header.marks = next((marks for marks in found if marks.policy), found[0])


def _read_source_names(context: ModuleContext, function: Function) -> None:
    for record in function.operations():
        if record.opcode is Opcode.DEBUG and record.operands and isinstance(record.payload, LlvmSpelling):
            if not (found := _VARIABLE_RECORD.match(record.payload.template or "")):
                continue
            name = context.metadata.variable_name(found[2])
            # Any arithmetic in the expression means that the variable is only computed from this value.
            if found[1] and (not found[3] or found[3].endswith("DW_OP_xderef")):
                function.source_names.setdefault(record.operands[0], name)
            elif storage := produced_by(record.operands[-1], Opcode.LOCAL):  # an assignment's address
                function.source_names.setdefault(storage, name)
