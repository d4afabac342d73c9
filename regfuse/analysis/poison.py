"""Finds the values that may be poison or undefined. A range says nothing about those."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from regfuse.analysis.memory.integer_arrays import LocalArray
from regfuse.ssa.evaluate import SHIFTS
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import PURE, Opcode, Trait
from regfuse.ssa.values import Argument, Constant, Operation, Symbol, Undefined, Value
from regfuse.support.graphs import reachable

_ANY_CLAIM = Trait.CLAIMS | Trait.FIXED_CLAIMS


def possibly_undefined(function: Function) -> set[Value]:
    """Values that may differ from one use to the next, so that testing one proves nothing about it."""
    sources: set[Value] = {
        operand
        for operation in function.operations()
        for operand in operation.operands
        if isinstance(operand, Undefined) and not operand.poison
    }
    return _spread(function, sources, ()) if sources else sources


def makes_no_poison(operation: Operation) -> bool:
    """Whether a pure operation is defined on all defined operands, judging by its form alone."""
    if operation.opcode in SHIFTS:
        amount = operation.operands[1]
        if not isinstance(amount, Constant) or amount.value >= operation.type.bits:
            return False
    return not operation.traits & _ANY_CLAIM and operation.bounds is None


def possibly_ill_defined(
    function: Function,
    is_safe: Callable[[Operation], bool] = makes_no_poison,
    arrays: Iterable[LocalArray] = (),
) -> set[Value]:
    """Values that may be poison or undefined, and the storage of those `arrays` that may hold such."""
    tracked = [array for array in arrays if array.initializers]
    tracked_loads = {load for array in tracked for load in array.loads}

    def is_source(value: Value) -> bool:
        if isinstance(value, Operation):
            if value.opcode in PURE:
                return value.opcode is not Opcode.FREEZE and not is_safe(value)
            return Trait.WELL_DEFINED not in value.traits and not (value in tracked_loads and is_safe(value))
        if isinstance(value, Argument):
            return Trait.WELL_DEFINED not in value.traits
        return isinstance(value, Undefined | Symbol)

    values = {value for operation in function.operations() for value in (operation, *operation.operands)}
    return _spread(function, set(filter(is_source, values)), tracked)


def _spread(function: Function, sources: set[Value], arrays: Iterable[LocalArray]) -> set[Value]:
    reaches: defaultdict[Value, list[Value]] = defaultdict(list)
    for operation in function.operations():
        if operation.formula or (operation.opcode in PURE and operation.opcode is not Opcode.FREEZE):
            for operand in operation.operands:
                reaches[operand].append(operation)
    for array in arrays:
        reaches[array.storage] += array.loads
        for store in array.stores:
            reaches[store.operands[1]].append(array.storage)
    return reachable(sources, reaches.__getitem__)
