"""The logical layout of a module: its functions, and an index of what is said about each id.

A `SpirvModule` never changes once it is built, so readers and writers on several threads can share it.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from regfuse.formats.spirv.binary.decoder import decode
from regfuse.formats.spirv.binary.encoding import SpirvInstruction, decode_string, malformed
from regfuse.formats.spirv.binary.grammar import GLSL, core_grammar, enumerant_name
from regfuse.formats.spirv.types import SpirvTypes
from regfuse.ssa.types import VOID

DECORATE = frozenset({"OpDecorate", "OpDecorateId", "OpDecorateString"})
# With the mode-setting instructions, these are the sections up to and including the names.
_THROUGH_NAMES = frozenset(
    {"OpExtension", "OpExtInstImport", "OpString", "OpSource", "OpSourceContinued", "OpSourceExtension"}
    | {"OpName", "OpMemberName"}
)


@dataclass(frozen=True, slots=True, eq=False)
class FunctionBody:
    """A function, from its OpFunction to its OpFunctionEnd."""

    opening: list[SpirvInstruction]  # up to the first label
    code: list[SpirvInstruction]
    end: SpirvInstruction

    @property
    def id(self) -> int:
        return self.opening[0].result

    @property
    def instructions(self) -> list[SpirvInstruction]:
        return [*self.opening, *self.code, self.end]

    @property
    def local_ids(self) -> set[int]:
        """Labels and results. The parameters belong to the signature."""
        return {item.result for item in self.code if item.result}


class SpirvModule:
    """A decoded module, indexed by id."""

    def __init__(self, data: bytes) -> None:
        self.header, self.instructions, self.definitions = decode(data)
        self.items = _gather_bodies(self.instructions, len(data) // 4)
        self.bodies = [item for item in self.items if isinstance(item, FunctionBody)]
        self._code = {body.id: body.code for body in self.bodies}
        self.globals = [item for item in self.items if isinstance(item, SpirvInstruction)]
        self._by_names: dict[tuple[str, ...], list[SpirvInstruction]] = {}
        self.global_ids = {item.result for item in self.globals} | {body.id for body in self.bodies}
        self.names = {item.words[0]: decode_string(item.words[1:]) for item in self.all("OpName")}
        self.member_names = {
            item.words[:2]: decode_string(item.words[2:]) for item in self.all("OpMemberName")
        }
        self.capabilities = {enumerant_name("Capability", item.words[0]) for item in self.all("OpCapability")}
        imports = {decode_string(item.words): item.result for item in self.all("OpExtInstImport")}
        self.glsl_import = imports.get(GLSL)
        self._decorations = self._index_decorations()
        self._member_decorations: defaultdict[int, set[str]] = defaultdict(set)
        for item in self.all("OpMemberDecorate"):
            self._member_decorations[item.words[0]].add(enumerant_name("Decoration", item.words[2]))
        relaxed = {
            struct for struct, names in self._member_decorations.items() if "RelaxedPrecision" in names
        }
        self.types = SpirvTypes(self.globals, self.definitions, relaxed)
        self.has_barrier = any(item.name.startswith("OpControlBarrier") for item in self.instructions)
        known = core_grammar().instructions.entries
        self._unknown_words = {
            word for item in self.globals if item.opcode not in known for word in item.words
        }
        if not self.all("OpMemoryModel"):
            raise malformed(len(data) // 4, "the module ends without an OpMemoryModel")

    def all(self, *names: str) -> list[SpirvInstruction]:
        """The instructions outside functions that have one of these names."""
        if names not in self._by_names:
            self._by_names[names] = [item for item in self.globals if item.name in names]
        return self._by_names[names].copy()

    @cached_property
    def entries(self) -> dict[int, SpirvInstruction]:
        """Each function's first OpEntryPoint."""
        return {entry.words[1]: entry for entry in reversed(self.all("OpEntryPoint"))}

    @cached_property
    def execution_modes(self) -> defaultdict[int, list[SpirvInstruction]]:
        modes: defaultdict[int, list[SpirvInstruction]] = defaultdict(list)
        for mode in self.all("OpExecutionMode", "OpExecutionModeId"):
            modes[mode.words[0]].append(mode)
        return modes

    @cached_property
    def workgroup_size_constants(self) -> list[SpirvInstruction]:
        constants = (item for item in self.globals if item.family == "Constant-Creation")
        return [item for item in constants if self.built_in(item.result) == "WorkgroupSize"]

    def decorations(self, target: int) -> list[SpirvInstruction]:
        """An id's decorations. Those that come through a group still name the group as their target."""
        return self._decorations.get(target, [])

    def decoration_names(self, target: int) -> set[str]:
        return {decoration_name(decoration) for decoration in self.decorations(target)}

    def member_decoration_names(self, struct: int) -> set[str]:
        return self._member_decorations.get(struct, set())

    def built_in(self, target: int) -> str | None:
        for decoration in self.decorations(target):
            if decoration_name(decoration) == "BuiltIn":
                return enumerant_name("BuiltIn", decoration.words[2])
        return None

    def type_of(self, value_id: int) -> int:
        return self.definitions[value_id].type

    def value_positions(self, instruction: SpirvInstruction) -> list[int]:
        """Which words name values, rather than types, labels, functions, strings or debug records."""
        return [
            position for position in instruction.id_positions if self._is_value(instruction.words[position])
        ]

    def code_reached_from(self, function: int) -> Iterator[SpirvInstruction]:
        """A function's instructions, and those of every function that it mentions, directly or not."""
        seen, pending = {function}, [function]
        while pending:
            for item in self._code[pending.pop()]:
                yield item
                fresh = {used for used in item.ids if used in self._code} - seen
                seen |= fresh
                pending += fresh

    def is_editable(self, body: FunctionBody) -> bool:
        """Whether every mention of the function's ids, and every id that it mentions, is known."""
        return self._unknown_words.isdisjoint(body.local_ids) and all(
            item.understood and all(used in self.definitions for used in (item.type, *item.ids) if used)
            for item in body.instructions
        )

    def _is_value(self, used: int) -> bool:
        definition = self.definitions[used]
        if not definition.type or definition.name == "OpFunction":
            return False
        return used not in self.global_ids or self.types[definition.type] != VOID

    def _index_decorations(self) -> dict[int, list[SpirvInstruction]]:
        index: dict[int, list[SpirvInstruction]] = {}
        for item in self.all(*DECORATE):
            index.setdefault(item.words[0], []).append(item)
        for item in self.all("OpGroupDecorate"):
            shared = index.get(item.words[0], []).copy()
            for target in item.words[1:]:
                index.setdefault(target, []).extend(shared)
        return index


class SectionEnds(NamedTuple):
    """How many items come before a new name, a new decoration and a new declaration."""

    names: int
    decorations: int
    declarations: int


def section_ends(module: SpirvModule) -> SectionEnds:
    names = decorations = declarations = 0
    for count, item in enumerate(module.items, start=1):
        if isinstance(item, FunctionBody):
            break
        if item.family == "Mode-Setting" or item.name in _THROUGH_NAMES:
            names = decorations = count
        elif item.family == "Annotation" or item.name == "OpModuleProcessed":
            decorations = count
        if item.name != "OpLine":  # the last line belongs to the first function
            declarations = count
    return SectionEnds(names, decorations, declarations)


def decoration_name(decoration: SpirvInstruction) -> str:
    return enumerant_name("Decoration", decoration.words[1])


def _gather_bodies(
    instructions: list[SpirvInstruction], end_offset: int
) -> list[SpirvInstruction | FunctionBody]:
    items: list[SpirvInstruction | FunctionBody] = []
    opening: list[SpirvInstruction] = []
    code: list[SpirvInstruction] = []
    for item in instructions:
        if item.name == "OpFunction":
            if opening:
                raise malformed(item.offset, "a function starts inside another")
            opening = [item]
        elif not opening:
            if item.name in ("OpFunctionEnd", "OpFunctionParameter", "OpLabel"):
                raise malformed(item.offset, f"{item.name} stands outside any function")
            items.append(item)
        elif item.name == "OpFunctionEnd":
            items.append(FunctionBody(opening, code, item))
            opening, code = [], []
        else:
            (code if code or item.name == "OpLabel" else opening).append(item)
    if opening:
        raise malformed(end_offset, "the file ends in the middle of a function")
    return items
