"""The builds of one entry point, such as OLD and NEW, with all that a launch must know of them."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from regfuse.formats.spirv.binary.encoding import decode_number
from regfuse.formats.spirv.binary.grammar import enumerant
from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.reflection.buffer_layout import decorations_of
from regfuse.formats.spirv.reflection.entry_points import Binding, DescriptorKind, EntryPoint, entry_points
from regfuse.runtime.vulkan.device.descriptors import slots
from regfuse.runtime.vulkan.images import ImageType, image_types
from regfuse.runtime.vulkan.instrumentation.instrumenter import entry_instruction, free_binding
from regfuse.runtime.vulkan.instrumentation.vertex_outputs import OutputCapture
from regfuse.runtime.vulkan.invocation import DescriptorSlot
from regfuse.support.errors import CannotRunError, InputError
from regfuse.targets.vulkan.api.shader import Shader
from regfuse.targets.vulkan.partner_stage import graphics_state_for

_GROUP_IDS = ("WorkgroupId", "GlobalInvocationId")


class ShaderBuild:
    """One entry point of one SPIR-V module."""

    def __init__(self, binary: bytes, name: str) -> None:
        self.binary = binary
        self.name = name
        self.module = SpirvModule(binary)
        self._entries: dict[frozenset[tuple[int, int]], EntryPoint] = {}

    def entry(self, specialization: Mapping[int, int] | None = None) -> EntryPoint:
        key = frozenset((specialization or {}).items())
        if key not in self._entries:
            self._entries[key] = entry_points(self.binary, specialization)[self.name]
            self._entries[key].check_bindings()
        return self._entries[key]

    @property
    def writes_depth(self) -> bool:
        function = entry_instruction(self.module, self.name).words[1]
        wanted = function, enumerant("ExecutionMode", "DepthReplacing")
        return any(mode.words == wanted for mode in self.module.all("OpExecutionMode"))

    @cached_property
    def grid_axes(self) -> set[int]:
        """Those along which it may tell one workgroup from another."""
        module, axes = self.module, set()
        wholes = {
            item.result for item in module.all("OpVariable") if module.built_in(item.result) in _GROUP_IDS
        }
        for item in (item for body in module.bodies for item in body.code):
            if wholes.isdisjoint(item.ids):
                continue
            if item.name == "OpLoad":
                wholes.add(item.result)
            elif item.name == "OpCompositeExtract":
                axes.add(item.words[1])
            else:
                axis = module.types.constant(item.words[-1]) if item.name.endswith("AccessChain") else None
                axes |= {0, 1, 2} if axis is None else {axis}
        return axes


class ShaderBuilds:
    """The builds of one shader that a launch must suit. The first is the original."""

    def __init__(self, *builds: ShaderBuild) -> None:
        self.each: Sequence[ShaderBuild] = builds
        self.original = builds[0]
        self.fixed = {id: bits for other in builds[1:] for id, bits in _fixed(builds[0], other).items()}
        self._images = {at: type for each in builds[::-1] for at, type in image_types(each.module).items()}
        stages = [build.entry(self.fixed).stage for build in builds]
        if len(set(stages)) > 1:
            raise _mismatch(
                f"'{self.original.name}' is a {stages[0]} shader in OLD and a {stages[1]} one in NEW"
            )
        self.bindings(self.fixed)

    def bindings(self, specialization: Mapping[int, int]) -> list[Binding]:
        """Each as the first build that uses it sees it."""
        found: dict[tuple[int, int], Binding] = {}
        for binding in (each for build in self.each for each in build.entry(specialization).bindings):
            known = found.setdefault((binding.set, binding.binding), binding)
            if binding.used and not known.used:
                found[binding.set, binding.binding] = binding
            elif binding.used and (binding.kind, binding.count) != (known.kind, known.count):
                raise _mismatch(f"binding {binding.binding} of set {binding.set} differs between OLD and NEW")
        return list(found.values())

    @property
    def free_binding(self) -> int:
        """No build has this one, nor any above. A vertex shader's outputs take it."""
        return max(free_binding(build.module) for build in self.each)

    @cached_property
    def unmeasured_buffers(self) -> list[DescriptorSlot]:
        """The storage buffers that end in an unsized array, unless a build asks for any such length."""
        code = (item for build in self.each for body in build.module.bodies for item in body.code)
        if any("ArrayLength" in item.name for item in code):
            return []
        bindings = (each for each in self.bindings(self.fixed) if any(block.array for block in each.blocks))
        return [
            slot for each in bindings if each.kind == DescriptorKind.STORAGE_BUFFER for slot in slots(each)
        ]

    @cached_property
    def capture(self) -> OutputCapture | None:
        if self.original.entry(self.fixed).stage != "Vertex":
            return None
        modules = [build.module for build in self.each]
        return OutputCapture(modules, self.original.name, self.free_binding)

    def runnable(self, build: ShaderBuild) -> bytes:
        return self.capture.added_to(build.module) if self.capture and self.capture.words else build.binary

    def partner(self, specialization: Mapping[int, int]) -> Shader | None:
        """One for all the builds, so that each is given the same inputs."""
        entry = self.original.entry(specialization)
        return graphics_state_for(entry).partner if entry.stage == "Fragment" else None

    def image_type(self, binding: Binding) -> ImageType:
        type = self._images[binding.set, binding.binding]
        if type.multisampled or type.dim not in ("1D", "2D", "3D", "Cube", "Buffer"):
            kind = "multisampled" if type.multisampled else type.dim
            raise CannotRunError(f"binding {binding.binding} is a {kind} image, which a launch can't give")
        return type


def _fixed(old: ShaderBuild, new: ShaderBuild) -> dict[int, int]:
    """The bits of each specialization constant that has become an ordinary one with the same result id."""
    remaining, fixed = {constant.id for constant in new.entry().spec_constants}, {}
    for was in old.module.all("OpSpecConstant", "OpSpecConstantTrue", "OpSpecConstantFalse"):
        said, now = decorations_of(old.module, was.result), new.module.definitions.get(was.result)
        if "SpecId" not in said or said["SpecId"][0] in remaining or now is None or now.type != was.type:
            continue
        if now.name == "OpConstant":
            fixed[said["SpecId"][0]] = decode_number(now.words, new.module.types[now.type].bits)
        elif now.name in ("OpConstantTrue", "OpConstantFalse"):
            fixed[said["SpecId"][0]] = int(now.name == "OpConstantTrue")
    return fixed


def _mismatch(cause: str) -> InputError:
    return InputError(cause, "Compare two builds of the same shader.")
