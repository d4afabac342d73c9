"""Copy forwarding for uniform blocks: reads the block in place of a local copy of a part of it.

    vec4 palette[48] = block.colours ; x = palette[i]    =>    x = block.colours[i]

The two have different types, so this works on instructions, before `ssa`. If every store puts a part of the
block in its own place, their order doesn't matter: a read that comes first may see anything. Push constants
are left alone, since Vulkan wants all threads to index them alike.
"""

from collections import defaultdict
from dataclasses import replace

from regfuse.formats.spirv.binary.encoding import SpirvInstruction
from regfuse.formats.spirv.module import FunctionBody, SpirvModule
from regfuse.formats.spirv.reader.traits import ACCESS_CHAINS, fixed_place, load_traits
from regfuse.formats.spirv.transforms.renaming import on_ids
from regfuse.formats.spirv.types import Path, SpirvTypes
from regfuse.formats.spirv.writer.additions import SpirvAdditions
from regfuse.ssa.opcodes import Trait
from regfuse.ssa.types import integer

Place = tuple[int, Path]  # a variable, and indices into it


class UniformCopies:
    """The variables of a function that only ever hold a copy of a part of a uniform block."""

    def __init__(self, module: SpirvModule, body: FunctionBody) -> None:
        self._module, self._body = module, body
        self._pointers: dict[int, Place] = {}  # into variables, with each index as an id
        self._values: dict[int, Place] = {}  # read from blocks, with each index as a number
        origins = defaultdict[int, set[Place | None]](set)
        for item in body.code:
            self._follow(item)
        for item in body.code:
            for position, used in enumerate(item.ids):
                if used not in self._pointers:
                    continue
                if item.name == "OpStore" and position == 0:
                    origins[self._pointers[used][0]].add(self._origin(item))
                elif position or not (item.name in ACCESS_CHAINS or self._loads_a_cell(item)):
                    origins[self._pointers[used][0]].add(None)
        only = {variable: places.pop() for variable, places in origins.items() if len(places) == 1}
        self.sources = {variable: place for variable, place in only.items() if place}

    def forwarded(self, additions: SpirvAdditions) -> list[SpirvInstruction]:
        """The whole function without them."""
        gone = {pointer for pointer, (variable, _) in self._pointers.items() if variable in self.sources}
        code, word = list(self._body.opening), additions.type(integer(32))
        for item in self._body.code:
            if item.name == "OpLoad" and item.words[0] in gone:
                variable, indices = self._pointers[item.words[0]]
                block, path = self.sources[variable]
                start = (additions.constant(index, 32, word) for index in path)
                type, pointer = additions.pointer_type("Uniform", item.type), additions.fresh_id()
                code.append(on_ids("OpAccessChain", block, *start, *indices, type=type, result=pointer))
                code.append(replace(item, words=(pointer,)))
            elif item.result in gone or (item.name == "OpStore" and item.words[0] in gone):
                continue
            else:
                code.append(item)
            additions.annotate(item.result, item.result)
        return [*code, self._body.end]

    def _follow(self, item: SpirvInstruction) -> None:
        module, first = self._module, item.words[0] if item.words else 0
        if item.name == "OpVariable" and len(item.words) == 1 and not module.decorations(item.result):
            layout = module.types.layouts.get(self._pointee(item.result))
            self._pointers |= {item.result: (item.result, ())} if layout and layout.is_aggregate else {}
        elif item.name in ACCESS_CHAINS and first in self._pointers:
            variable, indices = self._pointers[first]
            self._pointers[item.result] = variable, (*indices, *item.words[1:])
        elif item.name in ("OpCopyLogical", "OpCompositeExtract") and first in self._values:
            block, path = self._values[first]
            self._values[item.result] = block, (*path, *item.words[1:])
        elif item.name == "OpLoad" and (place := fixed_place(module, first)):
            is_uniform = module.types.pointers[module.type_of(first)].storage == "Uniform"
            self._values |= (
                {item.result: place} if is_uniform and load_traits(module, item) == Trait.NONE else {}
            )

    def _origin(self, store: SpirvInstruction) -> Place | None:
        """What the whole variable is a copy of, going by this store."""
        if len(store.words) > 2 or store.words[1] not in self._values:
            return None
        types = self._module.types
        (variable, indices), (block, path) = self._pointers[store.words[0]], self._values[store.words[1]]
        start = path[: max(0, len(path) - len(indices))]
        if (
            path[len(start) :] != tuple(map(types.constant, indices))
            or self._pointee(block) not in types.layouts
        ):
            return None
        is_alike = _match_logically(types, self._pointee(variable), types.at(self._pointee(block), start))
        return (block, start) if is_alike and start else None  # with no index, it may be an array of blocks

    def _loads_a_cell(self, item: SpirvInstruction) -> bool:
        layout = self._module.types.layouts.get(item.type)
        return item.name == "OpLoad" and len(item.words) == 1 and bool(layout and not layout.is_aggregate)

    def _pointee(self, pointer: int) -> int:
        """0 where a damaged module has no pointer."""
        type = self._module.types.pointers.get(self._module.type_of(pointer))
        return type.pointee if type else 0


def _match_logically(types: SpirvTypes, one: int, other: int) -> bool:
    """Whether the same indices lead to the same scalars and vectors in both types."""
    if one == other:
        return True
    first, second = types.layouts[one], types.layouts[other]
    shapes = {(each.is_aggregate, each.length, len(each.members)) for each in (first, second)}
    if len(shapes) > 1 or not first.is_aggregate:
        return False
    parts = range(len(first.members) or 1)
    return all(_match_logically(types, first.part(n)[1], second.part(n)[1]) for n in parts)
