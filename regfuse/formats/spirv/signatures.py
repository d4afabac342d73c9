"""Each function's unique name, whether it is an entry point, and its workgroup size.

A workgroup size counts as known only where no specialization constant can change it, and drivers agree on it.
"""

from dataclasses import dataclass
from typing import NamedTuple

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, decode_string
from regfuse.formats.spirv.binary.grammar import enumerant_name
from regfuse.formats.spirv.module import SpirvModule
from regfuse.ssa.function import LaunchBounds

_HAVE_WORKGROUPS = ("GLCompute", "Kernel", "Task", "Mesh")


@dataclass(frozen=True, slots=True)
class SpirvSignature:
    name: str
    is_kernel: bool
    launch: LaunchBounds


class Size(NamedTuple):
    """A workgroup's size along one axis."""

    id: int  # the constant that holds it, or 0 for a literal
    value: int | None


def signatures(module: SpirvModule) -> dict[int, SpirvSignature]:
    """Each function's signature, by id. Entry points have the first claim on their names."""
    entries = module.entries
    found: dict[int, SpirvSignature] = {}
    taken: set[str] = set()
    for body in sorted(module.bodies, key=lambda body: body.id not in entries):
        entry = entries.get(body.id)
        entry_name = decode_string(entry.words[2:]) if entry else None
        # glslang appends the parameter types to a name, as in "shade(vf3;".
        name = entry_name or module.names.get(body.id, "").partition("(")[0] or f"%{body.id}"
        while name in taken:
            name += f".{body.id}"
        taken.add(name)
        match [size.value for size in workgroup_size_operands(module, body.id)]:
            case [int(x), int(y), int(z)] if x and y and z:
                launch = LaunchBounds(exact=(x, y, z))
            case _:
                launch = LaunchBounds()
        found[body.id] = SpirvSignature(name, entry is not None, launch)
    return found


def workgroup_size_operands(module: SpirvModule, function: int) -> list[Size]:
    """The size along each of the three axes, or none for a function that has no workgroup."""
    entry = module.entries.get(function)
    if not entry or not enumerant_name("ExecutionModel", entry.words[0]).startswith(_HAVE_WORKGROUPS):
        return []
    # A constant with this decoration overrides the execution mode of every entry point.
    overrides = [_parts_of(module, item) for item in module.workgroup_size_constants]
    if len({tuple(size.value for size in each) for each in overrides}) > 1:
        # Linking leaves one for each shader. Mesa takes the last, and other drivers the execution mode.
        return [size._replace(value=None) for size in overrides[-1]]
    if overrides:
        return overrides[-1]
    for mode in module.execution_modes[function]:
        name = enumerant_name("ExecutionMode", mode.words[1])
        if name == "LocalSize":
            return [Size(0, size) for size in mode.words[2:5]]
        if name == "LocalSizeId":
            return [Size(size, module.types.constant(size)) for size in mode.words[2:5]]
    return []


def _parts_of(module: SpirvModule, vector: SpirvInstruction) -> list[Size]:
    if vector.name.endswith("ConstantCompositeReplicateEXT"):
        parts = vector.ids * 3
    else:
        parts = vector.ids if vector.name.endswith("ConstantComposite") else [vector.result] * 3
    return [Size(part, module.types.constant(part)) for part in parts]
