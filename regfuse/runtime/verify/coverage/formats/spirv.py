"""Lists a shader's entry point for `coverage`, and adds probes that write to one more buffer.

A step's line is the one that `spirv-dis` prints it on.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, decode_number, instruction
from regfuse.formats.spirv.module import SpirvModule, decoration_name
from regfuse.formats.spirv.reflection.buffer_layout import decorations_of, scalar_of
from regfuse.runtime.verify.coverage.listing import (
    ArgumentOperand,
    GlobalAddress,
    ListedInstruction,
    Listing,
    LocalName,
    Operand,
    Probe,
)
from regfuse.runtime.vulkan.instrumentation.checks import tag_widths
from regfuse.runtime.vulkan.instrumentation.instrumenter import Instrumenter, entry_instruction
from regfuse.runtime.vulkan.launch.model import element_of

PUSH_CONSTANTS, SWITCHES = -1, -2  # as arguments. A binding's block has the position that `place` gives it.

_HEADER_LINES = 5
_IGNORED = ("OpLine", "OpNoLine", "OpNop", "OpSelectionMerge", "OpLoopMerge")
_KINDS = {
    "OpLabel": "label",
    "OpBranch": "jump",
    "OpBranchConditional": "branch",
    "OpSwitch": "branch",
    **dict.fromkeys(("OpReturn", "OpReturnValue", "OpKill", "OpTerminateInvocation"), "return"),
    "OpUnreachable": "trap",
    "OpFunctionCall": "call",
    "OpLoad": "load",
    "OpStore": "store",
    "OpCopyObject": "copy",
    "OpSelect": "select",
    "OpBitwiseAnd": "and",
    "OpBitwiseXor": "xor",
    **{f"Op{type_}{name}": name.lower() for type_ in "IFSU" for name in ("Add", "Sub", "Mul", "Div")},
    "OpShiftLeftLogical": "shl",
    "OpShiftRightLogical": "shr",
    "OpShiftRightArithmetic": "shr",
    **dict.fromkeys(("OpUMod", "OpSMod", "OpSRem"), "rem"),
}
_MEANINGS = ("Binding", "DescriptorSet", "BuiltIn", "Location", "SpecId", "ArrayStride", "NoContraction")


def place(set_: int, binding: int) -> int:
    """A binding's position as an argument."""
    return set_ << 32 | binding


def list_shader(module: SpirvModule, kernel: str, binding: int) -> Listing:
    """The listing of an entry point. Its probes write to `binding` of set 0, a word each."""
    return _Reader(module, kernel, binding).listing()


class _Reader:
    def __init__(self, module: SpirvModule, kernel: str, binding: int) -> None:
        self._module = module
        self._entry = entry_instruction(module, kernel)
        self._binding = binding
        self._items: dict[ListedInstruction, SpirvInstruction] = {}
        self._last: dict[int, SpirvInstruction] = {}  # with a result, in each block: probes follow it
        self._offsets = {
            item.words[:2]: item.words[3]
            for item in module.all("OpMemberDecorate")
            if decoration_name(instruction("OpDecorate", *item.words[1:])) == "Offset"
        }
        self._digests: dict[int, str] = {}  # what each type, constant and variable is, whatever its id
        for item in (each for each in module.globals if each.result):
            offsets = [self._offsets.get((item.result, at)) for at in range(len(item.words))]
            meaning = self._spelling(item), [*map(self._digests.get, item.ids)], offsets
            self._digests[item.result] = hashlib.sha256(repr(meaning).encode()).hexdigest()

    def listing(self) -> Listing:
        module, block = self._module, -1
        lines = {item.offset: line for line, item in enumerate(module.instructions, _HEADER_LINES + 1)}
        for item in sorted(module.code_reached_from(self._entry.words[1]), key=lambda item: item.offset):
            block += item.name == "OpLabel"
            if item.name not in _IGNORED and not item.family.startswith("NonSemantic"):
                self._items[self._step(item, lines[item.offset], block)] = item
                self._last |= {block: item} if item.result else {}
        steps, predecessors = list(self._items), defaultdict(set)
        starts: dict[Operand, int] = {step.results[0]: step.block for step in steps if step.kind == "label"}
        starts |= {
            LocalName(body.id): starts[LocalName(body.code[0].result)]
            for body in module.bodies
            if body.code and LocalName(body.code[0].result) in starts
        }
        for step in (each for each in steps if each.kind in ("jump", "branch", "call")):
            for target in starts.keys() & step.operands:
                predecessors[starts[target]].add(step.block)
        return Listing(steps, predecessors, self._instrument, tag_widths(module))

    def _spelling(self, item: SpirvInstruction) -> str:
        literals = [word for at, word in enumerate(item.words) if at not in item.id_positions]
        said = decorations_of(self._module, item.result)
        meanings = [said.get(name) for name in _MEANINGS] if said.keys() & _MEANINGS else ""
        return f"{item.name.replace('OpPhi', 'phi')} {self._digests.get(item.type)} {literals} {meanings}"

    def _step(self, item: SpirvInstruction, line: int, block: int) -> ListedInstruction:
        is_comparison = any(word in item.name for word in ("Equal", "LessThan", "GreaterThan"))
        has_effect = not item.result or item.family in ("Atomic", "Barrier") or item.name in ("Modf", "Frexp")
        text = " ".join([item.name, *(f"%{id}" for id in item.ids)])
        step = ListedInstruction(
            kind=_KINDS.get(
                item.name, "compare" if is_comparison else "atomic" if has_effect else "intrinsic"
            ),
            spelling=self._spelling(item),
            results=[LocalName(item.result)] if item.result else [],
            operands=[*map(self._operand, item.ids)],
            line=line,
            text=f"%{item.result} = {text}" if item.result else text,
            block=block,
        )
        if item.name == "OpSwitch":
            step.operands += [word for at, word in enumerate(item.words) if at not in item.id_positions]
        if step.kind in ("load", "store"):
            self._through_memory(step, item)
        return step

    def _operand(self, id: int) -> Operand:
        item = self._module.definitions[id]
        scalar = scalar_of(self._module.definitions[item.type]) if item.name == "OpConstant" else None
        if scalar:
            element = element_of(scalar)
            bits = decode_number(item.words, scalar.bits).to_bytes(element.size, "little")
            value: int | float = element.decode(bits)[0].item()
            return value if value == value and (value or not any(bits)) else self._digests[id]
        if item.name in ("OpSpecConstantTrue", "OpSpecConstantFalse"):
            return ArgumentOperand(
                SWITCHES, decorations_of(self._module, id).get("SpecId", [-1])[0], item.name
            )
        return self._digests.get(id, LocalName(id))

    def _through_memory(self, step: ListedInstruction, item: SpirvInstruction) -> None:
        """Each variable is one value. A load from a block's member says which input it reads."""
        module, indices = self._module, list[int]()
        root = module.definitions[item.words[0]]
        while root.name.endswith("AccessChain"):
            root, indices = module.definitions[root.words[0]], [*root.words[1:], *indices]
        pointer, said = module.types.pointers.get(root.type), decorations_of(module, root.result)
        scalar = scalar_of(module.definitions[item.type]) if item.type else None
        step.element = element_of(scalar).name if scalar else "u32"
        if not pointer or pointer.storage in ("Function", "Private", "Workgroup"):
            (step.operands if item.result else step.results).append(LocalName(("contents", root.result)))
        elif module.built_in(root.result) in ("WorkgroupId", "GlobalInvocationId", "NumWorkgroups"):
            step.reads = f"%ctaid.{'xyz'[module.types.constant(indices[0]) or 0 if indices else 0]}"
        elif "Binding" in said or pointer.storage == "PushConstant":
            set_, binding = said.get("DescriptorSet", [0])[0], said.get("Binding", [0])[0]
            position = place(set_, binding) if "Binding" in said else PUSH_CONSTANTS
            numbers = [module.types.constant(index) for index in indices]
            offset = self._offsets.get((module.definitions[root.type].words[1], *numbers[:1]))  # type: ignore[arg-type]
            if offset is None or None in numbers or len(numbers) > 2 or self._is_array(root, numbers):
                step.reads = GlobalAddress(str(position), "")
            else:
                step.reads = ArgumentOperand(
                    position, offset + 4 * (numbers[-1] or 0) * (len(numbers) - 1), "member"
                )

    def _is_array(self, variable: SpirvInstruction, indices: Sequence[int | None]) -> bool:
        definitions = self._module.definitions
        block = definitions[definitions[variable.type].words[1]]
        return definitions[block.words[indices[0] or 0]].name == "OpTypeRuntimeArray"

    def _instrument(self, probes: Sequence[Probe]) -> bytes:
        editor = Instrumenter(self._module, self._entry, self._binding)
        added = {item.result: [item] for item in self._last.values()}
        for number, (subject, event) in enumerate(probes):
            editor.code = added[self._last[subject if isinstance(subject, int) else subject.block].result]
            index = editor.constant(number)
            if isinstance(subject, ListedInstruction) and (
                condition := self._condition(editor, subject, event)
            ):
                sides = [index, editor.constant(len(probes))][:: -1 if event == "false" else 1]
                index = editor.emit("OpSelect", editor.word, condition, *sides)
            editor.code.append(instruction("OpStore", editor.cell(index), editor.constant(1)))
        return editor.finish(added)

    def _condition(self, editor: Instrumenter, step: ListedInstruction, event: str) -> int | None:
        item, truth = self._items[step], editor.declare("OpTypeBool")
        if event != "equal":
            return item.words[0] if self._module.type_of(item.words[0]) == truth else None
        equal = "OpFOrdEqual" if item.name.startswith("OpF") else "OpIEqual"
        return editor.emit(equal, truth, *item.words) if item.type == truth else None
