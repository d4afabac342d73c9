"""Runs a generated function for one thread, tracking poison, and records everything that it computes."""

from typing import NamedTuple

from regfuse.ssa.opcodes import BINARY, CASTS, Opcode
from regfuse.ssa.values import Block, Constant, Operation, Undefined
from tests.analysis import concrete

_MOST_BLOCKS = 120
_JUNK = 45  # what freezing poison gives, and what memory holds at first


class Visit(NamedTuple):
    block: Block
    source: Block | None
    steps: list[tuple[Operation, tuple, object]]  # each with its operands' values and its own; None is poison


def run(function, arguments, variables=()):
    """The blocks visited, up to the end, to a limit, or to the last one before any undefined behaviour."""
    values = dict(zip(function.arguments, arguments, strict=True))
    memory = {variable: constant.value for variable, constant in dict(variables).items()}
    values |= {variable: variable for variable in memory}

    def value_of(operand):
        if isinstance(operand, Constant | Undefined):
            return getattr(operand, "value", None)
        return values[operand]

    visits, block, source = [], function.blocks[0], None
    while block and len(visits) < _MOST_BLOCKS:
        arriving = {phi: value_of(phi.incoming_value(source)) for phi in block.phis}
        values |= arriving
        steps = [(phi, (value,), value) for phi, value in arriving.items()]
        for operation in block.operations[len(arriving) :]:
            operands = tuple(map(value_of, operation.operands))
            if _is_undefined(operation, operands):
                return visits
            values[operation] = _result(operation, operands, memory)
            steps.append((operation, operands, values[operation]))
        visits.append(Visit(block, source, steps))
        block, source = values[block.terminator], block
    return visits


def returned(visits):
    """The operands of the function's exit, or None if the run didn't get there."""
    return visits[-1].steps[-1][1] if visits and not visits[-1].block.successors else None


def with_trip_numbers(flow, visits):
    """Each visit, with how many back edges every loop around it has taken since it was entered."""
    trips = {}
    for visit in visits:
        if loop := flow.loop_headed_by(visit.block):
            trips[loop] = trips[loop] + 1 if visit.source in loop else 0
        yield visit, {loop: trips[loop] for loop in flow.loops_around(visit.block)}


def _is_undefined(operation, operands):
    if operation.opcode in (Opcode.UDIV, Opcode.SDIV, Opcode.UREM, Opcode.SREM):
        return None in operands or _result(operation, operands, None) is None
    return (
        operation.opcode in (Opcode.BRANCH, Opcode.SWITCH, Opcode.LOAD, Opcode.STORE) and operands[0] is None
    )


def _result(operation, operands, memory):
    opcode, claims, bits = operation.opcode, operation.traits, operation.type.bits
    match opcode:
        case Opcode.JUMP:
            return operation.targets[0]
        case Opcode.BRANCH:
            return operation.targets[1 - operands[0]]
        case Opcode.SWITCH:
            cases = dict(zip(operation.detail, operation.targets[1:], strict=True))
            return cases.get(operands[0], operation.targets[0])
        case Opcode.SELECT:
            return None if operands[0] is None else operands[2 - operands[0]]
        case Opcode.FREEZE:
            return _JUNK % 2**bits if operands[0] is None else operands[0]
        case Opcode.LOCAL:
            return 0
        case Opcode.LOAD:
            return memory.get(operands[0], _JUNK)
        case Opcode.STORE:
            return memory.update([operands])
        case Opcode.FILL:
            return memory.update(dict.fromkeys(range(operands[2]), operands[1]))
    if None in operands or opcode is Opcode.EXIT:
        return None
    if opcode in BINARY:
        return concrete.binary(opcode, claims, *operands, bits)
    if opcode in CASTS:
        return concrete.cast(opcode, claims, *operands, operation.operands[0].type.bits, bits)
    if opcode is Opcode.COMPARE:
        return concrete.compare(operation.detail, claims, *operands, operation.operands[0].type.bits)
    assert opcode is Opcode.OFFSET
    return sum(operands)
