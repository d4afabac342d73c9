"""A second build of a shader, which tests its pack tags and notices when a driver cuts its loops short.

Both report through one more storage buffer, the record. The shader's own results from it are not used.
"""

import re
import struct
from dataclasses import dataclass

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, instruction
from regfuse.formats.spirv.binary.grammar import enumerant
from regfuse.formats.spirv.module import SpirvModule
from regfuse.runtime.pack_tags import broken_promise
from regfuse.runtime.vulkan.instrumentation.instrumenter import Instrumenter, entry_instruction, free_binding

_TAG_NAME = re.compile(r"regfuse\.check (\d+) (.+)")
# The record's words. After the first three comes the largest value of each tag.
_SPARE_TRIPS, _MISSING_TRIPS, _UNFINISHED_THREADS, _FIRST_TAG = range(4)
_LARGEST_WORD = 0xFFFFFFFF
_DISCARDS = ("OpKill", "OpTerminateInvocation", "OpDemoteToHelperInvocation")


@dataclass(frozen=True)
class CheckedShader:
    """A shader with checks added, and the layout of the record that they write."""

    binary: bytes
    binding: int  # of the record, in set 0
    tags: tuple[tuple[int, str], ...]  # the bits and the group of each

    def empty_record(self, spare_trips: int) -> bytes:
        """`was_cut_short` will tell whether any thread ended with fewer loop trips than this to spare."""
        return struct.pack("<I", spare_trips).ljust(4 * (_FIRST_TAG + len(self.tags)), b"\0")

    def was_cut_short(self, record: bytes) -> bool:
        return any(struct.unpack_from("<2I", record, 4 * _MISSING_TRIPS))

    def broken_promise(self, record: bytes) -> str | None:
        largest = struct.unpack_from(f"<{len(self.tags)}I", record, 4 * _FIRST_TAG)
        for (bits, group), value in zip(self.tags, largest, strict=True):
            if value >> bits:
                return broken_promise(group, bits, value)
        return None


def with_checks(binary: bytes, kernel: str, *, promises: bool, loops: bool) -> CheckedShader | None:
    """Adds checks of pack tags, of loops, or of both. None if the shader has nothing to check."""
    module = SpirvModule(binary)
    names = module.names.items() if promises else ()
    tags = {
        id: (int(tag[1]), tag[2])
        for id, name in names
        if (tag := _TAG_NAME.fullmatch(name)) and _can_be_broken(module, id, int(tag[1]))
    }
    used = {item.name for body in module.bodies for item in body.code}
    loops = loops and "OpLoopMerge" in used
    if not tags and not loops:
        return None
    binding = free_binding(module)
    editor = Instrumenter(module, entry_instruction(module, kernel), binding)
    notes = {id: _note_value(editor, id, cell) for cell, id in enumerate(tags, _FIRST_TAG)}
    if loops:
        with editor.around_entry() as start:
            # The driver drops all that follows a loop which it can see is endless, the count of trips too.
            step = int(not any(name.startswith(_DISCARDS) for name in used))
            _update_cell(editor, "OpAtomicIAdd", _UNFINISHED_THREADS, editor.constant(step))
            editor.call_entry()
            _update_cell(editor, "OpAtomicISub", _UNFINISHED_THREADS, editor.constant(step))
            _count_spare_trips(editor, start)
    return CheckedShader(editor.finish(notes), binding, tuple(tags.values()))


def tag_widths(module: SpirvModule) -> set[int]:
    return {int(tag[1]) for name in module.names.values() if (tag := _TAG_NAME.fullmatch(name))}


def _can_be_broken(module: SpirvModule, value: int, promised_bits: int) -> bool:
    marker = module.definitions[value]
    type = module.types[marker.type]
    return marker.name == "OpCopyObject" and type.is_integer and promised_bits < min(type.bits, 32)


def _note_value(editor: Instrumenter, value: int, cell: int) -> list[SpirvInstruction]:
    editor.code = [editor.module.definitions[value]]
    type, word = editor.module.type_of(value), editor.word
    if (bits := editor.module.types[type].bits) > 32:
        high = editor.emit(
            "OpUConvert", word, editor.emit("OpShiftRightLogical", type, value, editor.constant(32))
        )
        is_huge = editor.emit("OpINotEqual", editor.declare("OpTypeBool"), high, editor.constant(0))
        low = editor.emit("OpUConvert", word, value)
        value = editor.emit("OpSelect", word, is_huge, editor.constant(_LARGEST_WORD), low)
    elif type != word:
        value = editor.emit("OpBitcast" if bits == 32 else "OpUConvert", word, value)
    _update_cell(editor, "OpAtomicUMax", cell, value)
    return editor.code


def _count_spare_trips(editor: Instrumenter, start: int) -> None:
    """Lavapipe gives all of a thread's loops one allowance. With that spent, this loop ends early too."""
    word = editor.word
    wanted = editor.emit("OpLoad", word, editor.cell(editor.constant(_SPARE_TRIPS)))
    loop, after, before, made = (editor.new_id() for _ in range(4))
    editor.code += [
        instruction("OpBranch", loop),
        instruction("OpLabel", result=loop),
        instruction("OpPhi", editor.constant(0), start, made, loop, type=word, result=before),
        instruction("OpIAdd", before, editor.constant(1), type=word, result=made),
    ]
    goes_on = editor.emit("OpULessThan", editor.declare("OpTypeBool"), made, wanted)
    editor.code += [
        instruction("OpLoopMerge", after, loop, 0),
        instruction("OpBranchConditional", goes_on, loop, after),
        instruction("OpLabel", result=after),
    ]
    _update_cell(editor, "OpAtomicUMax", _MISSING_TRIPS, editor.emit("OpISub", word, wanted, made))


def _update_cell(editor: Instrumenter, atomic: str, cell: int, value: int) -> None:
    has_vulkan_model = "VulkanMemoryModel" in editor.module.capabilities
    scope = editor.constant(enumerant("Scope", "QueueFamily" if has_vulkan_model else "Device"))
    relaxed = editor.constant(0)
    editor.emit(atomic, editor.word, editor.cell(editor.constant(cell)), scope, relaxed, value)
