"""Tests, before a kernel does anything else, the argument ranges and the block size that it relies on.

    k(n in 3..9): ...    =>    k(n): trap n - 3 > 6 ; ...

NVIDIA's driver refuses a wrong block size by itself, so that is tested only on other machines.
"""

from collections.abc import Iterator

from regfuse.ssa.builder import Builder
from regfuse.ssa.function import Function, LaunchBounds
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import ArgumentField, Opcode, Predicate, ThreadQuery, Trait
from regfuse.ssa.types import integer
from regfuse.ssa.values import Argument, Bounds, Value


def with_launch_checked(original: Function, launch: LaunchBounds, machine: Machine) -> Function:
    """A function that first tests its stated ranges, and a block size other than its own `launch`."""
    tests_block = original.launch != launch and not machine.enforces_block_size
    if not tests_block and not any(Trait.TRUSTED in argument.traits for argument in original.arguments):
        return original
    function = original.copy()
    entry = function.blocks[0].operations
    builder = Builder([], next((op.location for op in entry if op.location), None))
    flags = []
    for position, argument in enumerate(function.arguments):
        if Trait.TRUSTED in argument.traits:
            for value, (low, high) in _stated(builder, position, argument):
                flags.append(builder.compare(Predicate.UGT, builder.sub(value, low), high - low))
            argument.traits = argument.traits & ~Trait.TRUSTED | Trait.CHECKED
    for axis, size in enumerate(function.launch.exact or () if tests_block else ()):
        actual = builder.emit(Opcode.OPAQUE, integer(32), detail=ThreadQuery(axis, wants_size=True))
        flags.append(builder.compare(Predicate.NE, actual, size))
    builder.trap(builder.any(flags))
    entry[:0] = builder.operations
    return function


def _stated(builder: Builder, position: int, argument: Argument) -> Iterator[tuple[Value, Bounds]]:
    if argument.bounds:
        yield argument, argument.bounds
    for field in argument.field_bounds:
        read = ArgumentField(position, field.offset, field.bits)
        yield builder.emit(Opcode.OPAQUE, integer(field.bits), detail=read), field.bounds
