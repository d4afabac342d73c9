"""Sinks the conversion of a small integer to a float past a phi, so that the integer can be packed.

    x = phi(float a, float b) ; use x    =>    n = phi(a, b) ; use float n

An optimizer folds such a conversion into the edges of a phi, which then holds a whole register for
a value of a few bits. The same conversion of the same integer gives the same float anywhere.
"""

import struct
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from math import inf

from regfuse.analysis.manager import Analyses
from regfuse.passes.encoding import Encoding
from regfuse.ssa.builder import Builder
from regfuse.ssa.opcodes import TO_FLOAT, Opcode
from regfuse.ssa.values import Block, Constant, Operation, Symbol, Undefined, Value, produced_by

MOST_BITS = 16


def sink_conversions(analyses: Analyses) -> bool:
    """Sink every such conversion. Returns whether anything changed."""
    conversions: dict[Value, Callable[[Builder], Value]] = {}
    excluded = touched_by_sensitive_loops(analyses)
    for block in analyses.flow.order:
        for phi in (phi for phi in block.phis if phi not in excluded):
            if (model := _common_conversion(analyses, phi)) and (sources := _sources(phi, model)):
                narrow = Operation(
                    Opcode.PHI, model.operands[0].type, sources, phi.targets.copy(), name=phi.name
                )
                block.operations.insert(0, narrow)
                conversions[phi] = partial(_converted, model, narrow)
    convert_at_uses(analyses.flow.order if conversions else [], conversions)
    return bool(conversions)


def _converted(model: Operation, narrow: Value, builder: Builder) -> Value:
    builder.operations.append(Operation(model.opcode, model.type, [narrow], location=model.location))
    return builder.operations[-1]


def touched_by_sensitive_loops(analyses: Analyses) -> set[Value]:
    """The values to leave alone: moving their conversions would resize a loop that decides a rounding."""
    inside = {
        op for loop in analyses.rounding_sensitive_loops for block in loop.blocks for op in block.operations
    }
    fed = (phi for block in analyses.flow.order for phi in block.phis if not inside.isdisjoint(phi.operands))
    return {*inside, *fed, *(operand for operation in inside for operand in operation.operands)}


def _common_conversion(analyses: Analyses, phi: Operation) -> Operation | None:
    found = [produced_by(value, *TO_FLOAT) for value in phi.operands if isinstance(value, Operation)]
    conversions = [conversion for conversion in found if conversion]
    if len(conversions) < len(found) or len({(c.opcode, c.operands[0].type) for c in conversions}) != 1:
        return None
    is_small = all(Encoding.for_range(analyses.ranges.at(c, 0)).bits <= MOST_BITS for c in conversions)
    return conversions[0] if is_small else None


def _sources(phi: Operation, model: Operation) -> list[Value] | None:
    type, sources = model.operands[0].type, list[Value]()
    for value in phi.operands:
        if isinstance(value, Operation):
            sources.append(value.operands[0])
        elif isinstance(value, Undefined):
            sources.append(Undefined(type, value.poison))
        elif (number := _whole_number(value)) is not None:
            constant = Constant(type, number)
            if number != (constant.signed if model.opcode is Opcode.SITOFP else constant.value):
                return None
            sources.append(constant)
        else:
            return None
    return sources


def _whole_number(value: Value) -> int | None:
    """The integer that converts to exactly this float. In PTX a float is a constant of its bits."""
    if isinstance(value, Symbol):
        return value.whole_number
    if not isinstance(value, Constant):
        return None
    (number,) = struct.unpack(
        "<f" if value.type.bits == 32 else "<d", value.value.to_bytes(value.type.bits // 8, "little")
    )
    is_negative_zero = number == 0 and value.value
    return int(number) if number.is_integer() and not is_negative_zero else None


def convert_at_uses(
    blocks: Iterable[Block], makers: Mapping[Value, Callable[[Builder], Value]], window: float = inf
) -> None:
    """Gives each use of these a new conversion, or one used within `window` operations in its block."""
    for block in blocks:
        _convert_in(block, makers, window)


def _convert_in(block: Block, makers: Mapping[Value, Callable[[Builder], Value]], window: float) -> None:
    original, block.operations = block.operations, []
    builder, recent = Builder(block.operations), dict[Value, tuple[Value, int]]()

    def here(value: Value, point: int) -> Value:
        if value not in makers:
            return value
        is_recent = value in recent and point - recent[value][1] <= window
        recent[value] = recent[value][0] if is_recent else makers[value](builder), point
        return recent[value][0]

    for point, operation in enumerate(original):
        builder.location = operation.location
        if operation.opcode not in (Opcode.PHI, Opcode.DEBUG):
            operation.operands = [here(operand, point) for operand in operation.operands]
        if operation is original[-1]:
            for successor in dict.fromkeys(operation.targets):
                for phi in successor.phis:  # if that is this block, its own are back in place by now
                    position = phi.incoming_index(block)
                    phi.operands[position] = here(phi.operands[position], point)
        block.operations.append(operation)
