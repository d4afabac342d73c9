"""Gives the operations that read built-in variables their bounds and uniformity.

Vulkan has no largest workgroup, so an index is bounded only by a size that the module fixes.
"""

from math import prod

from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.payloads import origin
from regfuse.formats.spirv.reader.traits import LARGEST_SUBGROUP, fixed_place
from regfuse.formats.spirv.signatures import Size
from regfuse.formats.spirv.transforms.split_values import extracted_path
from regfuse.formats.spirv.types import Path
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode, ThreadQuery, Trait
from regfuse.ssa.values import Operation, Value, produced_by


def describe_built_ins(function: Function, module: SpirvModule, workgroup: list[Size]) -> None:
    sizes = [size.value or 0 for size in workgroup] or [0, 0, 0]  # 0 where unknown
    for operation in function.operations():
        if (
            operation.type.is_integer
            and operation.type.bits >= 32
            and (place := place_read(operation, module))
        ):
            _describe(operation, module.built_in(place[0]), place[1], sizes)


def place_read(value: Value, module: SpirvModule) -> tuple[int, Path] | None:
    """The variable and the indices, if the value is read from something that never changes."""
    path: Path = ()
    while (operation := produced_by(value, Opcode.OPAQUE)) and not operation.traits & Trait.READS:
        read = origin(operation)
        if read and module.decorations(read.result):
            return None
        if read and read.name == "OpLoad":
            place = fixed_place(module, read.words[0])
            return place and (place[0], place[1] + path)
        if (step := extracted_path(operation)) is None:
            return None
        value, path = operation.operands[0], step + path
    return None


def _describe(operation: Operation, built_in: str | None, path: Path, sizes: list[int]) -> None:
    threads = prod(sizes)
    match built_in, path:
        case "SubgroupLocalInvocationId", _:
            operation.bounds = 0, LARGEST_SUBGROUP - 1
        case "SubgroupSize", _:
            operation.bounds = 1, LARGEST_SUBGROUP
        case "LocalInvocationIndex" | "SubgroupId", _ if threads:
            operation.bounds = 0, threads - 1
        case "NumSubgroups", _ if threads:
            operation.bounds = 1, threads
        case "LocalInvocationId", (axis,) if axis < 3 and sizes[axis]:
            operation.bounds = 0, sizes[axis] - 1
            operation.traits |= Trait.DIVERGENT
            if threads:  # with an unknown size, a query would suggest CUDA's limits
                operation.detail = ThreadQuery(axis)
    if built_in:
        operation.traits |= Trait.WELL_DEFINED
    if (
        built_in in ("LocalInvocationId", "GlobalInvocationId")
        and path
        and sizes[path[0] : path[0] + 1] == [1]
    ):
        operation.traits = operation.traits & ~Trait.DIVERGENT | Trait.UNIFORM
