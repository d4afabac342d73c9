"""The inputs and outputs of a graphics stage, location by location. Built-ins have none, and are left out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, malformed
from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.reflection.buffer_layout import (
    BufferLayouts,
    Decorations,
    Scalar,
    decorations_of,
    scalar_of,
)

_MOST_PARTS = 1 << 14  # no device has more than a few hundred locations

# Into a composite, by an index. The members of a placed block state their own locations.
Step = tuple[Literal["array", "matrix", "struct", "block", "placed block"], int]


@dataclass(frozen=True, slots=True)
class Varying:
    """A scalar or a vector. Arrays, matrices and structs have one for each that they are made of."""

    name: str
    location: int
    component: int
    scalar: Scalar
    width: int  # 1 to 4 scalars
    index: int = 0  # of a fragment output: 1 is the second source of a blend
    variable: int = 0  # its id
    path: tuple[Step, ...] = ()  # from the variable to this part


def varyings(
    module: SpirvModule, blocks: BufferLayouts, length: Callable[[int], int], variable: SpirvInstruction
) -> Iterator[Varying]:
    name, location = module.names.get(variable.result, ""), 0
    own = decorations_of(module, variable.result)
    pointee = module.types.pointers[variable.type].pointee
    if "PerVertexKHR" in own or "PerVertexNV" in own:  # one element for each corner of the triangle
        pointee = module.definitions[pointee].words[0]
    pending: list[tuple[int, Decorations, tuple[Step, ...]]] = [(pointee, own, ())]
    for _ in range(_MOST_PARTS):
        if not pending:
            return
        current, said, path = pending.pop()
        if "BuiltIn" in said:
            continue
        type = module.definitions[current]
        location = said.get("Location", (location,))[0]
        inherited: Decorations = {key: said[key] for key in ("Component", "Index") if key in said}
        if type.name == "OpTypeStruct":
            is_block = "Block" in module.decoration_names(current)
            is_placed = blocks.all_members_have(type, "Location")
            for index, part in reversed(list(enumerate(type.words))):
                step: Step = ("placed block" if is_placed else "block" if is_block else "struct", index)
                pending.append((part, blocks.member_decorations[current, index], (*path, step)))
        elif type.name in ("OpTypeArray", "OpTypeMatrix"):
            count = length(type.words[1]) if type.name == "OpTypeArray" else type.words[1]
            for index in reversed(range(min(count, _MOST_PARTS))):
                step = ("array" if type.name == "OpTypeArray" else "matrix", index)
                pending.append((type.words[0], inherited, (*path, step)))
        else:
            part, width = type.words if type.name == "OpTypeVector" else (current, 1)
            if not (scalar := scalar_of(module.definitions[part])):
                raise malformed(variable.offset, f"a stage's input or output can't be an {type.name}")
            component, index = (said.get(key, (0,))[0] for key in ("Component", "Index"))
            yield Varying(name, location, component, scalar, width, index, variable.result, path)
            location += 2 if scalar.bits * width > 128 else 1
    raise malformed(variable.offset, "a stage's input or output takes more locations than any device has")
