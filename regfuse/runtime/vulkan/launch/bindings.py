"""Reads one entry of a launch file's `bindings`: which binding it is for, and the buffer or image for it."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from regfuse.formats.spirv.reflection.entry_points import Binding, DescriptorKind
from regfuse.runtime.element_types import ELEMENT_TYPES
from regfuse.runtime.launch.buffers import BUFFER_KEYS, read_buffer
from regfuse.runtime.launch.model import TypedBuffer
from regfuse.runtime.launch.values import check_keys, encode_numbers, show, whole_number
from regfuse.runtime.vulkan.builds import ShaderBuilds
from regfuse.runtime.vulkan.device.descriptors import slots
from regfuse.runtime.vulkan.images import CUBE_FACES, FORMATS, ImageShape, ImageType
from regfuse.runtime.vulkan.invocation import DescriptorSlot
from regfuse.runtime.vulkan.launch.members import read_members
from regfuse.runtime.vulkan.launch.model import BoundBuffer, Patches, describe, element_of, label
from regfuse.support.errors import InputError
from regfuse.support.wording import counted, listed

_PLACE_KEYS = ("name", "set", "binding", "index")
_IMAGE_KEYS = ("image", "size", "fill", "random", "seed", "values", "file")


def read_binding(
    entry: object, position: int, bindings: Sequence[Binding], builds: ShaderBuilds, folder: Path
) -> BoundBuffer:
    if not isinstance(entry, dict):
        remedy = 'Write one such as { binding = 0, buffer = "f32", count = 1024 }.'
        raise InputError(f"{show(entry)} is not a table", remedy)
    check_keys(entry, list(dict.fromkeys((*_PLACE_KEYS, *BUFFER_KEYS, *_IMAGE_KEYS, "members", "elements"))))
    binding = _binding(entry, bindings)
    slot = slots(binding)[whole_number(entry.get("index", 0), "index", 0, len(slots(binding)) - 1)]
    rest = {key: value for key, value in entry.items() if key not in _PLACE_KEYS}
    if binding.kind == DescriptorKind.SAMPLER:
        raise InputError(f"{slot} is a sampler, which regfuse supplies", "Remove this entry.")
    if binding.blocks:
        return BoundBuffer(slot, label(slot, binding.names), *_buffer(rest, binding, position, folder))
    shape = _shape(rest, builds.image_type(binding))
    contents = {key: value for key, value in rest.items() if key not in ("image", "size")}
    contents |= {"buffer": shape.format.element.name, "count": shape.count}
    return BoundBuffer(slot, label(slot, binding.names), read_buffer(contents, position, folder), shape=shape)


def _binding(entry: Mapping[str, Any], bindings: Sequence[Binding]) -> Binding:
    known = f"The shader has: {listed(map(describe, bindings), most=16) or 'none'}."
    if ("name" in entry) == ("binding" in entry) or entry.keys() >= {"name", "set"}:
        raise InputError("give either a name, or a binding with its set", known)
    if "name" in entry:
        wanted = f"binding named {show(entry['name'])}"
        found = [binding for binding in bindings if entry["name"] in binding.names]
    else:
        place = [whole_number(entry.get(key, 0), key, 0, math.inf) for key in ("set", "binding")]
        wanted = str(DescriptorSlot(*place))
        found = [binding for binding in bindings if [binding.set, binding.binding] == place]
    if len(found) != 1:
        raise InputError(f"there is {'more than one' if found else 'no'} {wanted}", known)
    return found[0]


def _buffer(
    table: Mapping[str, Any], binding: Binding, seed: int, folder: Path
) -> tuple[TypedBuffer, Patches]:
    if table.keys() & {"image", "size"}:
        raise InputError(
            "the shader takes a buffer here", 'Give one, such as `buffer = "f32", count = 1024`.'
        )
    block = max(binding.blocks, key=lambda block: len(block.fields))
    is_whole = "members" in table and not block.array and not table.keys() & BUFFER_KEYS
    if is_whole:
        element = element_of(block.element) if block.element else ELEMENT_TYPES["u8"]
        buffer = TypedBuffer(element, -(-binding.min_size // 16) * 16 // element.size, b"\0")
    else:
        buffer = read_buffer(table, seed, folder)
    if buffer.size < binding.min_size:
        cause = (
            f"the buffer has {counted(buffer.size, 'byte')}, and the shader's block takes {binding.min_size}"
        )
        raise InputError(cause, "Make it larger.")
    members = read_members(table["members"], block, complete=is_whole) if "members" in table else ()
    return buffer, members + _elements(table.get("elements", {}), buffer)


def _elements(given: object, buffer: TypedBuffer) -> Patches:
    if not isinstance(given, dict) or not all(key.isdecimal() and len(key) < 20 for key in given):
        raise InputError("elements must be a table of values by index", "Write `elements = { 8190 = 6 }`.")
    element = buffer.element
    return tuple(
        (
            whole_number(int(key), "an index", 0, buffer.count - 1) * element.size,
            encode_numbers([value], element),
        )
        for key, value in given.items()
    )


def _shape(table: Mapping[str, Any], type: ImageType) -> ImageShape:
    usable = [name for name, format in FORMATS.items() if format.reads_as == type.reads_as]
    usable = [type.format.name] if type.format else usable
    if "size" not in table or not isinstance(table.get("image"), str):
        remedy = f'Give one, such as `image = "{usable[0]}", size = {[CUBE_FACES] * type.axes}`.'
        raise InputError("the shader takes an image or a texel buffer here", remedy)
    check_keys(table, _IMAGE_KEYS)
    if table["image"] not in usable:
        raise InputError(
            f"the shader can't take the format {show(table['image'])}", f"Use {listed(usable, 24)}."
        )
    sizes = table["size"] if isinstance(table["size"], list) else [table["size"]]
    if len(sizes) != type.axes:
        cause = f"size has {counted(len(sizes), 'number')}, and this {type.dim} image takes {type.axes}"
        raise InputError(cause, "Layers, and the faces of a cube, come last.")
    x, y, z = (whole_number(size, "a size", 1, 2**31 - 1) for size in [*sizes, 1, 1][:3])
    if type.dim == "Cube" and (x != y or z % CUBE_FACES or (z > CUBE_FACES and not type.arrayed)):
        raise InputError("a cube has six square faces", f"Write `size = [{x}, {x}, {CUBE_FACES}]`.")
    return ImageShape(type, FORMATS[table["image"]], (x, y, z))
