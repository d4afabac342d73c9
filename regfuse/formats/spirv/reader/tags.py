"""Reads the pack tags that regfuse.glsl and regfuse.rs leave in a shader, and names trusted widths.

A tag needs no extension and changes no value. GLSL's inserts the whole value over a constant. Rust's
passes the value and the same constant to a function that does nothing, and that is never inlined.
"""

import re

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, decode_string
from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.payloads import origin
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode, PackTag, Predicate, Trait
from regfuse.ssa.types import FLAG, VOID, integer
from regfuse.ssa.values import Constant, Operation, Value, produced_by

_MARK = 0x5246  # "RF" in the constant's upper half; below it a byte for the group, and one for the width
_CHECK = re.compile(r"regfuse\.check (\d{1,2}) (\S+)")
_INERT = frozenset({"OpLabel", "OpLine", "OpNoLine", "OpBitwiseXor", "OpReturnValue", "OpReturn"})
_WORD = integer(32)


def check_name(tag: PackTag) -> str:
    """The OpName of the unused copy that marks where a value's width was taken on trust."""
    return f"regfuse.check {tag.bits} {tag.group}"


def checked_width(module: SpirvModule, instruction: SpirvInstruction) -> PackTag | None:
    match = instruction.name == "OpCopyObject" and _CHECK.fullmatch(module.names.get(instruction.result, ""))
    return PackTag(int(match[1]), match[2]) if match and module.types[instruction.type].is_integer else None


def read_tags(function: Function, module: SpirvModule) -> None:
    replacements: dict[Value, Value] = {}
    calls: dict[Operation, PackTag] = {}
    found: dict[Operation, PackTag] = {}
    for operation in function.operations():
        read = origin(operation) if operation.opcode is Opcode.OPAQUE else None
        if read is None or read.name not in ("OpBitFieldInsert", "OpFunctionCall"):
            continue
        match read.name, operation.operands:
            case "OpBitFieldInsert", [Constant() as mark, value, Constant(value=0), Constant(value=32)]:
                if bits := _width(mark):
                    found[operation] = PackTag(bits, str(mark.value >> 8 & 0xFF))
                    operation.operands, replacements[operation] = [value], value
            case "OpFunctionCall", [value, Constant() as mark, *rest] if value.type == _WORD:
                words = [word.value for word in rest if isinstance(word, Constant) and word.type == _WORD]
                if (bits := _width(mark)) and words and _does_nothing(module, read.words[0]):
                    calls[operation] = PackTag(bits, decode_string(words))
    if not found and not calls:
        return
    users, names = function.users(), function.source_names
    found |= {call: tag for call, tag in calls.items() if not users[call]}
    for tagged, value in replacements.items():
        if tagged in names and isinstance(value, Operation):
            names.setdefault(value, names[tagged])
    function.replace_uses(replacements | _flags_back(found, users))
    for marker, tag in found.items():
        value = marker.operands[0]
        marker.opcode, marker.type, marker.detail = Opcode.TAG, VOID, tag
        marker.operands, marker.traits, marker.payload = [_flag_in(value) or value], Trait.NONE, None


def _width(mark: Constant) -> int:
    """0 unless the constant is a tag's."""
    bits = mark.value & 0xFF
    return bits if mark.type == _WORD and mark.value >> 16 == _MARK and bits <= 32 else 0


def _does_nothing(module: SpirvModule, function: int) -> bool:
    code = next(body.code for body in module.bodies if body.id == function)
    return bool(code) and all(item.name in _INERT or item.family.startswith("NonSemantic.") for item in code)


def _flag_in(value: Value) -> Value | None:
    """A bool is tagged as a word of 1 or 0."""
    select = produced_by(value, Opcode.SELECT)
    is_widened = select and select.operands[1:] == [Constant(_WORD, 1), Constant(_WORD, 0)]
    return select.operands[0] if select and is_widened and select.operands[0].type == FLAG else None


def _flags_back(tags: dict[Operation, PackTag], users: dict[Value, list[Operation]]) -> dict[Value, Value]:
    return {
        user: flag
        for tag in tags
        if (flag := _flag_in(tag.operands[0]))
        for user in users[tag]
        if user.detail is Predicate.NE and user.operands == [tag, Constant(_WORD, 0)]
    }
