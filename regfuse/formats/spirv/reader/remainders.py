"""Bounds for OpSMod by a constant, which GLSL's `%` on signed integers becomes.

Vulkan leaves it undefined for a negative dividend. Some drivers then give a negative result, and shaders
correct that by hand. So the result counts as non-negative only where the dividend is.
"""

from regfuse.analysis.manager import Analyses
from regfuse.formats.spirv.payloads import origin
from regfuse.ssa.function import Function


def bound_remainders(function: Function) -> None:
    """Widens the bounds of each OpSMod whose dividend may be negative.

    The reader has taken each as non-negative. By induction that holds of those that keep their bounds
    here.
    """
    assumed = {
        operation: operation.bounds[1]
        for operation in function.operations()
        if operation.bounds and (read := origin(operation)) and read.name == "OpSMod"
    }
    while assumed:
        ranges = Analyses(function).ranges
        refuted = [operation for operation in assumed if ranges.at(operation, 0).smin < 0]
        for operation in refuted:
            largest = assumed.pop(operation)
            operation.bounds = -largest, largest
        if not refuted:
            break
