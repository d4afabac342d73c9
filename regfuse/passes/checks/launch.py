"""Tests, before a kernel does anything else, the argument ranges and the block size that it relies on.

    k(n in 3..9): ...    =>    k(n): trap n - 3 > 6 ; ...

NVIDIA's driver refuses a wrong block size by itself, so that is tested only on other machines.
"""

from regfuse.ssa.builder import Builder
from regfuse.ssa.function import Function, LaunchBounds
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import Opcode, Predicate, ThreadQuery, Trait
from regfuse.ssa.types import integer


def with_launch_checked(original: Function, launch: LaunchBounds, machine: Machine) -> Function:
    """A function that first tests its stated ranges, and a block size other than its own `launch`."""
    tests_block = original.launch != launch and not machine.enforces_block_size
    if not tests_block and not any(Trait.TRUSTED in argument.traits for argument in original.arguments):
        return original
    function = original.copy()
    entry = function.blocks[0].operations
    builder = Builder([], next((op.location for op in entry if op.location), None))
    flags = []
    for argument in function.arguments:
        if Trait.TRUSTED in argument.traits and argument.bounds:
            low, high = argument.bounds
            flags.append(builder.compare(Predicate.UGT, builder.sub(argument, low), high - low))
            argument.traits = argument.traits & ~Trait.TRUSTED | Trait.CHECKED
    for axis, size in enumerate(function.launch.exact or () if tests_block else ()):
        actual = builder.emit(Opcode.OPAQUE, integer(32), detail=ThreadQuery(axis, wants_size=True))
        flags.append(builder.compare(Predicate.NE, actual, size))
    builder.trap(builder.any(flags))
    entry[:0] = builder.operations
    return function
