"""What a host must know to build a pipeline for each entry point: its stage, size, bindings and inputs.

Drivers trust a pipeline's layout, and crash on one that lacks what the shader uses. So an entry point
lists every binding that it can reach, through any function that it calls.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

import networkx as nx

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, decode_string, malformed
from regfuse.formats.spirv.binary.grammar import enumerant_name
from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.reflection.buffer_layout import BufferLayout, BufferLayouts, decorations_of
from regfuse.formats.spirv.reflection.spec_constants import SpecConstant, Specialized
from regfuse.formats.spirv.reflection.varyings import Varying, varyings
from regfuse.formats.spirv.signatures import signatures, workgroup_size_operands
from regfuse.support.errors import CannotRunError


class DescriptorKind(IntEnum):
    """A descriptor's type, with the values of VkDescriptorType."""

    SAMPLER = 0
    COMBINED_IMAGE_SAMPLER = 1
    SAMPLED_IMAGE = 2
    STORAGE_IMAGE = 3
    UNIFORM_TEXEL_BUFFER = 4
    STORAGE_TEXEL_BUFFER = 5
    UNIFORM_BUFFER = 6
    STORAGE_BUFFER = 7
    INPUT_ATTACHMENT = 10
    ACCELERATION_STRUCTURE = 1000150000


_USUAL_THREADS = 64
_WRITABLE = (DescriptorKind.STORAGE_BUFFER, DescriptorKind.STORAGE_IMAGE, DescriptorKind.STORAGE_TEXEL_BUFFER)


@dataclass(frozen=True, slots=True)
class Binding:
    """One descriptor binding. Several variables may view it, each with a block of its own."""

    set: int
    binding: int
    kind: DescriptorKind
    count: int | None  # of descriptors; None for an array that the application sizes
    names: tuple[str, ...]  # of the variables, their blocks, and the blocks' run-time arrays
    readonly: bool
    used: bool
    blocks: tuple[BufferLayout, ...]  # none unless it is a uniform or storage buffer
    attachment: int | None = None  # an input attachment's index

    @property
    def min_size(self) -> int:
        return max((block.min_size for block in self.blocks), default=0)


@dataclass(frozen=True, slots=True)
class EntryPoint:
    name: str  # as `SpirvProgram` names its function
    symbol: str  # as a pipeline names it; stages may share one
    stage: str  # the execution model: "GLCompute", "Vertex", "Fragment", ...
    workgroup_size: tuple[int, int, int] | None  # as specialized
    workgroup_spec_ids: tuple[int | None, ...]  # for each dimension, the constant that sets it
    bindings: tuple[Binding, ...]  # in order of set and binding
    push_constants: BufferLayout | None
    inputs: tuple[Varying, ...]  # of a vertex or a fragment stage
    outputs: tuple[Varying, ...]
    spec_constants: tuple[SpecConstant, ...]  # from here on, the whole module's
    capabilities: frozenset[str]
    extensions: frozenset[str]
    version: tuple[int, int]

    @property
    def shared_bindings(self) -> list[tuple[int, int]]:
        """The sets and bindings that it uses as more than one kind of descriptor."""
        places = Counter((each.set, each.binding) for each in self.bindings)
        return [place for place, count in places.items() if count > 1]

    def check_bindings(self) -> None:
        """Raises CannotRunError if one binding is used as several kinds of descriptor."""
        for set, binding in self.shared_bindings:
            raise CannotRunError(
                f"binding {binding} of set {set} is used as more than one kind of descriptor",
                "Give each resource a binding of its own.",
            )

    def likely_workgroup(self) -> dict[int, int]:
        """Values, by constant id, for the sizes that were left open. glslang gives those the default 1."""
        ids, sizes = self.workgroup_spec_ids, self.workgroup_size or ()
        likely = {
            # Shaders often declare the same id once more, with the size that they mean.
            id: max(1, *(constant.default for constant in self.spec_constants if constant.id == id))
            for id, size in zip(ids, sizes, strict=False)
            if id is not None and size <= 1
        }
        if likely and ids[0] is not None and max(*sizes, *likely.values()) == 1:
            likely[ids[0]] = round(_USUAL_THREADS ** (1 / ids.count(ids[0])))
        return {id: size for id, size in likely.items() if size != sizes[ids.index(id)]}


def entry_points(data: bytes, specialization: Mapping[int, int] | None = None) -> dict[str, EntryPoint]:
    """The module's entry points, by name.

    `specialization` has the bits of constants, by constant_id; the rest keep their defaults.
    """
    module = SpirvModule(data)
    reflection, known = _Reflection(module, specialization or {}), signatures(module)
    found: dict[str, EntryPoint] = {}
    for entry in module.all("OpEntryPoint"):
        if entry.words[1] not in known:
            raise malformed(entry.offset, "an entry point names no function")
        if (name := known[entry.words[1]].name) not in found:
            found[name] = reflection.entry_point(name, entry)
    return found


class _Reflection:
    def __init__(self, module: SpirvModule, chosen: Mapping[int, int]) -> None:
        self.module = module
        self.specialized = Specialized(module, chosen)
        self.blocks = BufferLayouts(module, self.specialized.value)
        self.variables = module.all("OpVariable", "OpUntypedVariableKHR")
        self.mentions: nx.DiGraph[int] = nx.DiGraph()
        for body in module.bodies:
            used = {id for item in body.code for id in item.possible_ids}
            self.mentions.add_node(body.id)
            self.mentions.add_edges_from((body.id, id) for id in used & module.global_ids)

    def entry_point(self, name: str, entry: SpirvInstruction) -> EntryPoint:
        module, stage = self.module, enumerant_name("ExecutionModel", entry.words[0])
        used = nx.descendants(self.mentions, entry.words[1])
        sizes = self._workgroup_size(entry.words[1])
        pushed = [item for item in self._stored_in("PushConstant") if item.result in used]
        pushed = pushed or self._stored_in("PushConstant")
        listed = set(entry.ids) if stage in ("Vertex", "Fragment") else set()
        return EntryPoint(
            name,
            decode_string(entry.words[2:]),
            stage,
            (sizes[0][0], sizes[1][0], sizes[2][0]) if len(sizes) == 3 else None,
            tuple(spec_id for _, spec_id in sizes),
            self._bindings(used),
            self.blocks.block(self._pointee(pushed[0]).result) if pushed else None,
            self._varyings("Input", listed),
            self._varyings("Output", listed),
            tuple(self.specialized.constants.values()),
            frozenset(module.capabilities),
            frozenset(decode_string(item.words) for item in module.all("OpExtension")),
            module.header.version,
        )

    def _stored_in(self, *classes: str) -> list[SpirvInstruction]:
        return [item for item in self.variables if enumerant_name("StorageClass", item.words[0]) in classes]

    def _pointee(self, variable: SpirvInstruction) -> SpirvInstruction:
        if variable.name == "OpUntypedVariableKHR" and len(variable.words) > 1:
            return self.module.definitions[variable.words[1]]
        if variable.type not in self.module.types.pointers:
            raise malformed(variable.offset, "a variable's type is not a pointer to data")
        return self.module.definitions[self.module.types.pointers[variable.type].pointee]

    def _varyings(self, storage: str, listed: set[int]) -> tuple[Varying, ...]:
        return tuple(
            varying
            for item in self._stored_in(storage)
            if item.result in listed and self._pointee(item)
            for varying in varyings(self.module, self.blocks, self.specialized.value, item)
        )

    def _workgroup_size(self, function: int) -> list[tuple[int, int | None]]:
        """Each dimension, and the id of the specialization constant that sets it."""
        spec_ids = {id: constant.id for id, constant in self.specialized.constants.items()}
        return [
            (self.specialized.value(size.id) if size.value is None else size.value, spec_ids.get(size.id))
            for size in workgroup_size_operands(self.module, function)
        ]

    def _bindings(self, used: set[int]) -> tuple[Binding, ...]:
        places: dict[tuple[int, int], list[Binding]] = {}
        for variable in self._stored_in("UniformConstant", "Uniform", "StorageBuffer"):
            if "Binding" in decorations_of(self.module, variable.result):
                view = self._view(variable, variable.result in used)
                places.setdefault((view.set, view.binding), []).append(view)
            elif variable.result in used:
                raise CannotRunError(
                    f"the resource {self.module.names.get(variable.result) or f'%{variable.result}'} has no "
                    "binding, which Vulkan requires",
                    "Give it one, or compile the shader for Vulkan with `--auto-map-bindings`.",
                )
        # What an entry point doesn't use may be another's, at the same place and of another kind.
        return tuple(
            _merged(alike)
            for _, views in sorted(places.items())
            for alike in _by_descriptor([view for view in views if view.used] or views[:1])
        )

    def _view(self, variable: SpirvInstruction, used: bool) -> Binding:
        module, type = self.module, self._pointee(variable)
        said = decorations_of(module, variable.result)
        count: int | None = 1
        while type.name in ("OpTypeArray", "OpTypeRuntimeArray"):
            is_sized = count is not None and type.name == "OpTypeArray"
            count = count * self.specialized.value(type.words[1]) if count and is_sized else None
            if (element := module.definitions[type.words[0]]).offset >= type.offset:
                raise malformed(type.offset, "a type is made of one that is declared after it")
            type = element
        kind = self._kind(variable, type)
        is_buffer = kind in (DescriptorKind.UNIFORM_BUFFER, DescriptorKind.STORAGE_BUFFER)
        blocks = (self.blocks.block(type.result),) if is_buffer else ()
        names = [module.names.get(variable.result), module.names.get(type.result)]
        names += [block.array.name for block in blocks if block.array and not block.array.name.isdigit()]
        is_marked = "NonWritable" in said or self.blocks.all_members_have(type, "NonWritable")
        readonly = is_marked or kind not in _WRITABLE
        place = said.get("DescriptorSet", (0,))[0], said["Binding"][0]
        attachment = said.get("InputAttachmentIndex", (None,))[0]
        return Binding(*place, kind, count, tuple(filter(None, names)), readonly, used, blocks, attachment)

    def _kind(self, variable: SpirvInstruction, type: SpirvInstruction) -> DescriptorKind:
        storage = enumerant_name("StorageClass", variable.words[0])
        if storage != "UniformConstant":
            is_storage = "BufferBlock" in self.module.decoration_names(type.result)
            return (
                DescriptorKind.STORAGE_BUFFER
                if is_storage or storage == "StorageBuffer"
                else DescriptorKind.UNIFORM_BUFFER
            )
        if type.name == "OpTypeSampler":
            return DescriptorKind.SAMPLER
        if type.name.startswith("OpTypeAccelerationStructure"):
            return DescriptorKind.ACCELERATION_STRUCTURE
        image = self.module.definitions[type.words[0]] if type.name == "OpTypeSampledImage" else type
        if image.name != "OpTypeImage":
            raise CannotRunError(f"regfuse knows no Vulkan descriptor for an {type.name}")
        is_storage = image.words[5] == 2
        match enumerant_name("Dim", image.words[1]):
            case "Buffer":
                return (
                    DescriptorKind.STORAGE_TEXEL_BUFFER if is_storage else DescriptorKind.UNIFORM_TEXEL_BUFFER
                )
            case "SubpassData":
                return DescriptorKind.INPUT_ATTACHMENT
        if image is not type:
            return DescriptorKind.COMBINED_IMAGE_SAMPLER
        return DescriptorKind.STORAGE_IMAGE if is_storage else DescriptorKind.SAMPLED_IMAGE


def _by_descriptor(views: list[Binding]) -> list[list[Binding]]:
    """A sampler and a sampled image can be the halves of one descriptor."""
    groups: dict[DescriptorKind, list[Binding]] = {}
    for view in views:
        is_half = view.kind in (DescriptorKind.SAMPLER, DescriptorKind.SAMPLED_IMAGE)
        groups.setdefault(DescriptorKind.COMBINED_IMAGE_SAMPLER if is_half else view.kind, []).append(view)
    return list(groups.values())


def _merged(views: list[Binding]) -> Binding:
    first, kinds, counts = views[0], {view.kind for view in views}, [view.count for view in views]
    return Binding(
        first.set,
        first.binding,
        first.kind if len(kinds) == 1 else DescriptorKind.COMBINED_IMAGE_SAMPLER,
        None if None in counts else max(count or 0 for count in counts),
        tuple(dict.fromkeys(name for view in views for name in view.names)),
        all(view.readonly for view in views),
        first.used,
        tuple(block for view in views for block in view.blocks),
        first.attachment,
    )
