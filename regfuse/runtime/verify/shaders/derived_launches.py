"""Derives launches from a shader's interface, for when there is no launch file.

Counts and indices often come out of a shader's buffers, so each launch falls back on smaller numbers.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regfuse.formats.spirv.reflection.buffer_layout import BufferField, BufferLayout
from regfuse.formats.spirv.reflection.entry_points import Binding, DescriptorKind, EntryPoint
from regfuse.runtime.element_types import ELEMENT_TYPES, ElementType
from regfuse.runtime.invocation import Buffer, Dimensions
from regfuse.runtime.launch.model import DERIVED_TIMEOUT_SECONDS, Random, TypedBuffer, describe_shape
from regfuse.runtime.vulkan.builds import ShaderBuilds
from regfuse.runtime.vulkan.device.descriptors import slots
from regfuse.runtime.vulkan.images import CUBE_FACES, WIDEST, ImageShape, ImageType
from regfuse.runtime.vulkan.invocation import DescriptorSlot
from regfuse.runtime.vulkan.launch.model import (
    BoundBuffer,
    Patches,
    ShaderLaunch,
    element_of,
    is_scalar_or_vector,
    label,
    patched,
    scalar_count,
)
from regfuse.runtime.vulkan.launch.stages import stage_buffers

_ALL_BUFFERS_BYTES = 16 << 20
_BUFFER_BYTES = 1 << 20
_IMAGE_SIDE, _IMAGE_DEPTH, _TEXELS_IN_A_ROW = 32, 4, 1024
_DRAWN: dict[str, Dimensions] = {"Vertex": (96, 1, 1), "Fragment": (_IMAGE_SIDE, _IMAGE_SIDE, 1)}


@dataclass(frozen=True, kw_only=True)
class _Preset:
    groups: int
    integers: tuple[int, ...]  # dealt out in turn to push constants, and to the like in buffers
    largest_integer: int | None = None  # in arrays and images; None for their full width
    floats: tuple[float, float] = (-1.0, 1.0)
    flips_switches: bool = False  # the specialization constants that are true or false
    seed: int = 0

    def random(self, element: ElementType, salt: int) -> Random:
        seed = self.seed + len(_PRESETS) * salt
        if element.is_float:
            return Random(*self.floats, seed)
        return Random(0, min(self.largest_integer or 1 << 64, element.integer_limits[1]), seed)


# Equal integers suit sizes and strides that must agree; unequal ones tell members apart.
_PRESETS = (
    _Preset(groups=2, integers=(6, 3, 5, 2, 7, 4)),
    _Preset(groups=3, integers=(37,), largest_integer=255, flips_switches=True),
    _Preset(groups=2, integers=(256,), largest_integer=15, floats=(0.0, 1.0)),
    _Preset(groups=2, integers=(1,), floats=(-100.0, 100.0)),
    _Preset(groups=2, integers=(0,), largest_integer=255),
)


def derive_launches(builds: ShaderBuilds) -> list[list[ShaderLaunch]]:
    """A few launches that suit all the builds, each as a list of attempts, boldest first."""
    return [
        [_launch(attempt, builds) for attempt in _attempts(replace(preset, seed=seed))]
        for seed, preset in enumerate(_PRESETS)
    ]


def _attempts(preset: _Preset) -> list[_Preset]:
    tame = replace(preset, largest_integer=15)
    fewer = replace(tame, integers=tuple(min(each, 8) for each in preset.integers), flips_switches=False)
    least = replace(
        fewer, groups=1, integers=(min(2, *preset.integers),), largest_integer=2, floats=(0.0, 1.0)
    )
    return list(dict.fromkeys([preset, tame, fewer, least]))


def _launch(preset: _Preset, builds: ShaderBuilds) -> ShaderLaunch:
    specialization = {**_specialization(builds.original.entry(), preset), **builds.fixed}
    entry, dealt = builds.original.entry(specialization), itertools.cycle(preset.integers)
    pushed = entry.push_constants or BufferLayout(())
    push_constants = patched(bytes(pushed.min_size), _deal(pushed.fields, dealt))
    bindings = [
        each for each in builds.bindings(specialization) if each.used and each.kind != DescriptorKind.SAMPLER
    ]
    places = [(slot, binding) for binding in bindings for slot in slots(binding)]
    size = min(_BUFFER_BYTES, _ALL_BUFFERS_BYTES // max(len(places), 1))
    given = [
        _buffer(slot, binding, size, preset, salt, dealt)
        if binding.blocks
        else _image(slot, binding, builds.image_type(binding), preset, salt)
        for salt, (slot, binding) in enumerate(places)
    ]
    grid = _DRAWN.get(entry.stage) or _grid(preset, builds)
    return ShaderLaunch(
        kernel=entry.name,
        grid=grid,
        given=(*given, *stage_buffers(builds, entry, grid, preset.seed)),
        push_constants=push_constants,
        specialization=specialization,
        partner=builds.partner(specialization),
        timeout=DERIVED_TIMEOUT_SECONDS,
        summary=_summary(preset, grid, specialization),
    )


def _specialization(entry: EntryPoint, preset: _Preset) -> dict[int, int]:
    chosen = entry.likely_workgroup()
    if preset.flips_switches:
        chosen |= {each.id: 1 - each.default for each in entry.spec_constants if each.scalar.kind == "bool"}
    return chosen


def _grid(preset: _Preset, builds: ShaderBuilds) -> Dimensions:
    """Workgroups along an axis that the shader never asks about would only race with each other."""
    wanted = preset.groups, min(preset.groups, 2), min(preset.groups, 2)
    x, y, z = (groups if axis in builds.original.grid_axes else 1 for axis, groups in enumerate(wanted))
    return x, y, z


def _deal(fields: Sequence[BufferField], dealt: Iterator[int]) -> Patches:
    places = [(offset, element_of(field.scalar), next(dealt)) for field in fields for offset in field.offsets]
    return tuple(
        (offset, element.encode([0.75 + n / 8 if element.is_float else min(n, element.integer_limits[1])]))
        for offset, element, n in places
    )


def _buffer(
    slot: DescriptorSlot, binding: Binding, size: int, preset: _Preset, salt: int, dealt: Iterator[int]
) -> BoundBuffer:
    """Outputs start out random too, so that a store that goes missing shows."""
    block = min(binding.blocks, key=_narrowest_float)  # narrow finite floats make finite wide ones
    size = -(-(binding.min_size + size * any(each.array for each in binding.blocks)) // 16) * 16
    element = element_of(block.element) if block.element else ELEMENT_TYPES["u32"]
    fields = list(block.fields)
    if (array := block.array) and not block.element:
        records = (size - array.offset) // array.stride, array.stride
        fields += [
            replace(field, offset=array.offset + field.offset, shape=(records, *field.shape))
            for field in array.fields
        ]
    drawn = tuple(
        (field, preset.random(element_of(field.scalar), salt + (number << 16)))
        for number, field in enumerate(fields, 1)
    )
    counts = [field for field in block.fields if field.scalar.kind != "float" and is_scalar_or_vector(field)]
    buffer = _Records(element, size // element.size, preset.random(element, salt), drawn)
    return BoundBuffer(slot, label(slot, binding.names), buffer, _deal(counts, dealt))


def _narrowest_float(block: BufferLayout) -> float:
    fields = block.array.fields if block.array else block.fields
    return min((field.scalar.bits for field in fields if field.scalar.kind == "float"), default=math.inf)


@dataclass(frozen=True)
class _Records(TypedBuffer):
    """Each field is drawn as its own type."""

    fields: tuple[tuple[BufferField, Random], ...]

    def filled(self) -> Buffer:
        data = bytearray(super().filled().data)
        for field, random in self.fields:
            if not scalar_count(field):
                continue
            element = element_of(field.scalar)
            counts, strides = [count for count, _ in field.shape], [stride for _, stride in field.shape]
            drawn = element.random(scalar_count(field), random.low, random.high, random.seed)
            cells = np.ndarray(counts, element.storage, data, field.offset, strides)
            cells[...] = np.frombuffer(drawn, element.storage).reshape(counts)
        return Buffer(bytes(data))


def _image(
    slot: DescriptorSlot, binding: Binding, type: ImageType, preset: _Preset, salt: int
) -> BoundBuffer:
    sizes = [_TEXELS_IN_A_ROW] if type.dim in ("1D", "Buffer") else [_IMAGE_SIDE, _IMAGE_SIDE]
    sizes += [CUBE_FACES if type.dim == "Cube" else _IMAGE_DEPTH] * (type.axes - len(sizes))
    x, y, z = [*sizes, 1, 1][:3]
    shape = ImageShape(type, type.format or WIDEST[type.reads_as], (x, y, z))
    element = shape.format.element
    if type.reads_as == "float":  # no count or index; and a depth lies between 0 and 1
        preset = replace(preset, largest_integer=None, floats=(0.0, 1.0))
    return BoundBuffer(
        slot,
        label(slot, binding.names),
        TypedBuffer(element, shape.count, preset.random(element, salt)),
        shape=shape,
    )


def _summary(preset: _Preset, grid: Dimensions, specialization: Mapping[int, int]) -> str:
    parts = [
        f"grid {describe_shape(grid)}",
        f"integer members {', '.join(map(str, preset.integers))}",
        f"integers in arrays up to {preset.largest_integer or 'their full width'}",
        "floats from {:g} to {:g}".format(*preset.floats),
        *(f"constant {id} = {bits}" for id, bits in sorted(specialization.items())),
    ]
    return "; ".join(parts)
