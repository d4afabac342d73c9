"""Bounds the offset of each access to a `.local` variable, by range analysis on a copy of the function."""

import re

from regfuse.analysis.manager import Analyses
from regfuse.formats.ptx.payloads import PtxSpelling
from regfuse.formats.ptx.transforms.local_pointers import LocalPointers
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import CASTS, Opcode
from regfuse.ssa.types import FLAG
from regfuse.ssa.values import Bounds, Constant, Operation, Value, produced_by

# Where the variable is taken to lie, so far from both ends that no comparison of its addresses wraps.
_BASE = 1 << 30
_ADDRESS_ARITHMETIC = (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.SHL, Opcode.SELECT, *CASTS)
_DEEPEST_RECOMPUTED = 6
_UNORDERED_TEST = re.compile(r"setp\.(eq|ne|lt|le|gt|ge)u\.")
_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}


def accessed_offsets(
    function: Function, pointers: LocalPointers, alignment: int
) -> dict[Operation, Bounds] | None:
    """The least and the greatest offset of each access. None if an `or` on a pointer is not an addition."""
    copy = function.copy()
    twin = dict(zip(function.operations(), copy.operations(), strict=True))
    same: dict[Value, Value] = {twin[cast]: twin[cast].operands[0] for cast in pointers.casts}
    copy.replace_uses({twin[pointers.root]: Constant(pointers.root.type, _BASE), **same})
    indexed = {twin[access] for access in pointers.accesses if access.operands[0] not in pointers.constants}
    _relate_float_tests(copy)
    _recompute_addresses(copy, indexed)
    ranges = Analyses(copy).ranges
    for operation in (op for op in pointers.spaces if op.opcode is Opcode.OR):
        position = operation.operands[1] in pointers.spaces
        base, offset = ranges.at(twin[operation], position), ranges.at(twin[operation], not position)
        # Of the variable's real address, only the bits below its alignment are known.
        if offset.umax >= alignment or ~base.zeros & ~offset.zeros & (alignment - 1):
            return None

    def bounds(access: Operation) -> Bounds:
        values = ranges.at(access, 0)
        values = values.meet(ranges.at(access, len(access.operands) - 1)) if access in indexed else values
        return (-_BASE, _BASE) if values.is_empty else (values.umin - _BASE, values.umax - _BASE)

    return {access: bounds(twin[access]) for access in pointers.accesses}


def _recompute_addresses(function: Function, accesses: set[Operation]) -> None:
    """Gives each access its address again as a last operand, computed under the conditions that guard it."""

    def again(value: Value, depth: int) -> Value:
        if not depth or not (step := produced_by(value, *_ADDRESS_ARITHMETIC)):
            return value
        if step not in clones:
            clone, first = step.clone(), step.opcode is Opcode.SELECT
            clone.operands[first:] = [again(operand, depth - 1) for operand in step.operands[first:]]
            code.append(clones.setdefault(step, clone))
        return clones[step]

    for block in function.blocks:
        code, clones = list[Operation](), dict[Operation, Operation]()
        for operation in block.operations:
            if operation in accesses:
                operation.operands.append(again(operation.operands[0], _DEEPEST_RECOMPUTED))
            code.append(operation)
        block.operations = code


def _relate_float_tests(function: Function) -> None:
    """Compilers test floats again in place of negating a flag, which hides that one decides the other."""
    flow, earlier = ControlFlow(function), dict[object, tuple[Operation, bool]]()
    for test in flow.position:
        spelling = test.payload
        is_opaque = test.opcode is Opcode.OPAQUE and test.type == FLAG
        if is_opaque and isinstance(spelling, PtxSpelling) and spelling.template.startswith("setp."):
            ordered = _UNORDERED_TEST.sub(lambda found: f"setp.{_OPPOSITES[found[1]]}.", spelling.template)
            if ordered.count(",") != 2 or "%" in ordered:  # it takes a third operand, or a resident register
                continue
            is_negated = ordered != spelling.template
            first, was_negated = earlier.setdefault((ordered, *test.operands), (test, is_negated))
            if first is not test and flow.precedes(first, test):
                test.opcode, test.operands = Opcode.XOR, [first, Constant(FLAG, is_negated != was_negated)]
