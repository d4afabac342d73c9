"""Mutates a shader's derived launch for the coverage search: block members, buffers, switches and grid."""

import math
import random
from dataclasses import replace
from typing import Any

from regfuse.runtime.element_types import ELEMENT_TYPES, Number
from regfuse.runtime.launch.model import AnyLaunch, TypedBuffer, describe_shape
from regfuse.runtime.signature.model import ScalarField
from regfuse.runtime.verify.coverage.formats.spirv import PUSH_CONSTANTS, SWITCHES, place
from regfuse.runtime.verify.coverage.inputs import LaunchInputs, Memory, Scalar, whole_part
from regfuse.runtime.vulkan.builds import ShaderBuilds
from regfuse.runtime.vulkan.invocation import DescriptorSlot
from regfuse.runtime.vulkan.launch.model import (
    ShaderLaunch,
    element_of,
    is_scalar_or_vector,
    patched,
)

_MOST_GROUPS = 16


class ShaderInputs(LaunchInputs):
    def __init__(self, builds: ShaderBuilds, launch: AnyLaunch[Any], rng: random.Random) -> None:
        assert isinstance(launch, ShaderLaunch)
        self._launch = launch
        self._entry = entry = builds.original.entry(launch.specialization)
        self._axes = builds.original.grid_axes
        self._given = list(launch.given)
        self._numbers = {  # among those given
            place(port.set, port.binding): number
            for number, (port, *_, shape) in enumerate(launch.given)
            if isinstance(port, DescriptorSlot) and not shape and port.binding < builds.free_binding
        }
        blocks = {place(each.set, each.binding): each.blocks[0] for each in entry.bindings if each.blocks}
        blocks = {at: block for at, block in blocks.items() if at in self._numbers}
        blocks |= {PUSH_CONSTANTS: entry.push_constants} if entry.push_constants else {}
        fields = [
            (
                position,
                ScalarField(
                    offset, element.size, element.name if element.is_float else f"i{8 * element.size}"
                ),
            )
            for position, block in blocks.items()
            for member in block.fields
            if is_scalar_or_vector(member)
            for offset in member.offsets
            for element in [element_of(member.scalar)]
        ]
        switches = (each for each in entry.spec_constants if each.scalar.kind == "bool")
        self._switches = {each.id: each.default for each in switches if each.id not in builds.fixed}
        fields += [(SWITCHES, ScalarField(id, 1, "i1")) for id in self._switches]
        memory: dict[Memory, TypedBuffer] = {
            str(position): self._given[number].buffer for position, number in self._numbers.items()
        }
        super().__init__(fields, memory, rng)

    def launch(self) -> ShaderLaunch:
        for position, number in self._numbers.items():
            self._given[number] = self._given[number]._replace(buffer=self.memory[str(position)])
        summary = f"grid {describe_shape(self._launch.grid)}; inputs that --write-launch saves"
        return replace(self._launch, given=tuple(self._given), summary=summary)

    def set(self, scalar: Scalar, value: Number) -> None:
        """A switch is flipped, whatever the value."""
        (position, field), launch = scalar, self._launch
        if position == SWITCHES:
            was = launch.specialization.get(field.offset, self._switches[field.offset])
            self._launch = replace(launch, specialization={**launch.specialization, field.offset: 1 - was})
            return
        whole = (whole_part(value) % (1 << field.bits)).to_bytes(field.size, "little")
        patch = field.offset, ELEMENT_TYPES[field.type].encode([value]) if field.kind == "float" else whole
        if position == PUSH_CONSTANTS:
            self._launch = replace(launch, push_constants=patched(launch.push_constants, (patch,)))
        else:
            given = self._given[self._numbers[position]]
            self._given[self._numbers[position]] = given._replace(patches=(*given.patches, patch))

    def set_size(self, register: str, size: int) -> None:
        axis, sizes = "xyz".index(register[-1]), [*self._launch.grid]
        sizes[axis] = min(max(size, 1), _MOST_GROUPS)
        if self._entry.stage == "GLCompute" and axis in self._axes and math.prod(sizes) <= 4 * _MOST_GROUPS:
            self._launch = replace(self._launch, grid=(sizes[0], sizes[1], sizes[2]))
