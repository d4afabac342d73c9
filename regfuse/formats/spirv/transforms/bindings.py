"""Renumbers the bindings that an OpenGL shader shares between kinds of resource, which Vulkan forbids."""

from collections.abc import Collection
from dataclasses import replace
from itertools import count

from regfuse.formats.spirv.binary.encoding import encode
from regfuse.formats.spirv.module import SpirvModule, decoration_name
from regfuse.formats.spirv.reflection.buffer_layout import decorations_of


def with_bindings_apart(binary: bytes, places: Collection[tuple[int, int]]) -> bytes:
    """The module with a binding of its own for each variable at one of these sets and bindings."""
    module = SpirvModule(binary)
    stated = [item for item in module.all("OpDecorate") if decoration_name(item) == "Binding"]
    taken = {item.words[2] for item in stated}
    free = (number for number in count() if number not in taken)
    moved = {
        item: replace(item, words=(*item.words[:2], next(free)))
        for item in stated
        if (decorations_of(module, item.words[0]).get("DescriptorSet", (0,))[0], item.words[2]) in places
    }
    return encode(module.header, (moved.get(item, item) for item in module.instructions))
