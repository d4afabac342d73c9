"""Moves a shader's large constant tables to a buffer, for lavapipe, which takes minutes to compile them.

A table is a variable that is only ever given one constant. Only its loads change; the rest is then dead code.
"""

import struct
from collections import defaultdict
from dataclasses import dataclass

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, instruction
from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.reflection.buffer_layout import scalar_of
from regfuse.runtime.vulkan.instrumentation.instrumenter import Instrumenter, entry_instruction

_FEWEST_WORDS = 64


@dataclass(frozen=True)
class ConstantTables:
    """The buffer that holds a shader's moved tables."""

    binding: int  # in set 0
    data: bytes  # a word for each number


def with_tables_in_buffer(binary: bytes, kernel: str, binding: int) -> tuple[bytes, ConstantTables | None]:
    module = SpirvModule(binary)
    starts: dict[int, int | None] = {}
    words: list[int] = []
    editor, replaced = Instrumenter(module, entry_instruction(module, kernel), binding), {}
    for load, chain, constant in _constant_loads(module):
        if constant not in starts:
            numbers = _flattened(module, constant)
            starts[constant] = len(words) if len(numbers) >= _FEWEST_WORDS else None
            words += numbers if starts[constant] is not None else ()
        if (start := starts[constant]) is not None:
            replaced[load.result] = _load(editor, load, chain, module.type_of(constant), start)
    if not words:
        return binary, None
    return editor.finish(replaced), ConstantTables(binding, struct.pack(f"<{len(words)}I", *words))


def _constant_loads(module: SpirvModule) -> list[tuple[SpirvInstruction, SpirvInstruction, int]]:
    """Each load of a scalar or vector, with its access chain and the one value that its variable holds."""
    loads, definitions = defaultdict(list), module.definitions
    variables = {id for id, item in definitions.items() if item.name == "OpVariable"}
    chains = {id: item for id, item in definitions.items() if item.name == "OpAccessChain"}
    owners = {id: id for id in variables} | {id: each.words[0] for id, each in chains.items()}
    changed, contents = set(), {id: set(definitions[id].words[1:]) for id in variables}
    for item in (item for body in module.bodies for item in body.code):
        if not item.understood:
            return []
        if item.name == "OpStore" and item.words[0] in variables:
            contents[item.words[0]].add(item.words[1])
        elif item.name == "OpLoad":
            if (chain := chains.get(item.words[0])) and chain.words[0] in variables:
                loads[chain.words[0]].append((item, chain))
        elif item.name != "OpAccessChain" or item.words[0] not in variables:
            changed |= {owners[id] for id in item.ids if id in owners}
    found = []
    for id in sorted(loads.keys() - changed):
        is_own = module.types.pointers[module.type_of(id)].storage in ("Function", "Private")
        for load, chain in loads[id] if is_own and len(contents[id]) == 1 else ():
            layout = module.types.layouts.get(load.type)
            is_plain = all(module.types[module.type_of(index)].bits == 32 for index in chain.words[1:])
            if layout and not layout.is_aggregate and is_plain:
                found.append((load, chain, min(contents[id])))
    return found


def _flattened(module: SpirvModule, constant: int) -> list[int]:
    """Nothing, unless it is arrays and vectors of plain numbers that fit in a word."""
    numbers, pending = [], [constant]
    while pending:
        item = module.definitions[pending.pop()]
        layout, scalar = module.types.layouts.get(item.type), scalar_of(module.definitions[item.type])
        if item.name == "OpConstantComposite" and layout and layout.length:
            pending += reversed(item.words)
        elif (
            item.name == "OpConstant"
            and scalar
            and (scalar.bits == 32 or (scalar.bits < 32 and scalar.kind != "float"))
        ):
            numbers.append(item.words[0])
        else:
            return []
    return numbers


def _load(
    editor: Instrumenter, load: SpirvInstruction, chain: SpirvInstruction, type: int, start: int
) -> list[SpirvInstruction]:
    editor.code, word, layouts = [], editor.word, editor.module.types.layouts
    lanes = layouts[load.type].length
    scalar = layouts[load.type].element if lanes else load.type
    position, size = editor.constant(start), layouts[scalar].size
    for index in chain.words[1:]:
        type = layouts[type].element
        step = editor.emit("OpIMul", word, index, editor.constant(layouts[type].size // size))
        position = editor.emit("OpIAdd", word, position, step)
    parts = []
    for lane in range(lanes or 1):
        value = editor.emit(
            "OpLoad", word, editor.cell(editor.emit("OpIAdd", word, position, editor.constant(lane)))
        )
        parts.append(
            value
            if scalar == word
            else editor.emit("OpBitcast" if size == 4 else "OpSConvert", scalar, value)
        )
    name = "OpCompositeConstruct" if lanes else "OpCopyObject"
    return [*editor.code, instruction(name, *parts, type=load.type, result=load.result)]
