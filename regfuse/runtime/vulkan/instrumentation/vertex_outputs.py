"""Has a vertex shader copy its outputs to a buffer as it ends, every bit of them.

A picture would show less: it drops what is clipped or hidden, and rounds positions to a fraction of a pixel.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, instruction
from regfuse.formats.spirv.binary.grammar import enumerant, enumerant_name
from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.reflection.buffer_layout import Decorations, decorations_of, scalar_of
from regfuse.formats.spirv.types import Path
from regfuse.runtime.vulkan.instrumentation.instrumenter import Instrumenter, entry_instruction
from regfuse.support.errors import CannotRunError

_NEED_A_CAPABILITY = ("ClipDistance", "CullDistance")  # glslang declares them even where they go unused


class OutputKey(NamedTuple):
    """Names an output in any build of the shader. Locations sort first, and then built-ins by name."""

    built_in: str
    location: tuple[int, ...]
    path: Path


class _Output(NamedTuple):
    """A scalar or a vector."""

    key: OutputKey
    variable: SpirvInstruction
    path: Path
    type: int
    words: int


class OutputCapture:
    """One layout of the buffer for all of these modules. What one of them lacks stays zero."""

    def __init__(self, modules: Sequence[SpirvModule], kernel: str, binding: int) -> None:
        self.binding = binding
        self._kernel = kernel
        self._offsets: dict[OutputKey, int] = {}
        self.words = 0  # for each vertex
        for key, words in sorted(
            {(each.key, each.words) for one in modules for each in _outputs(one, kernel)}
        ):
            self._offsets.setdefault(key, self.words)
            self.words += words

    def added_to(self, module: SpirvModule) -> bytes:
        entry = entry_instruction(module, self._kernel)
        editor, outputs = Instrumenter(module, entry, self.binding), list(_outputs(module, self._kernel))
        with editor.around_entry():
            pointers = [_pointer(editor, output) for output in outputs]
            for output, pointer in zip(outputs, pointers, strict=True):
                if len(output.variable.words) == 1:  # it has no initial value, and may never be written
                    zero = editor.declare("OpConstantNull", type=output.type)
                    editor.code.append(instruction("OpStore", pointer, zero))
            editor.call_entry()
            start = editor.emit(
                "OpIMul", editor.word, _vertex_index(editor, entry), editor.constant(self.words)
            )
            for output, pointer in zip(outputs, pointers, strict=True):
                words = _words(editor, editor.emit("OpLoad", output.type, pointer), output.type)
                for offset, word in enumerate(words, self._offsets[output.key]):
                    cell = editor.cell(editor.emit("OpIAdd", editor.word, start, editor.constant(offset)))
                    editor.code.append(instruction("OpStore", cell, word))
        return editor.finish({})


def _outputs(module: SpirvModule, kernel: str) -> Iterator[_Output]:
    members: dict[tuple[int, ...], Decorations] = {}
    for item in module.all("OpMemberDecorate"):
        members.setdefault(item.words[:2], {})[enumerant_name("Decoration", item.words[2])] = item.words[3:]
    for variable in (module.definitions[id] for id in entry_instruction(module, kernel).ids[1:]):
        pointer = module.types.pointers[variable.type]
        if pointer.storage != "Output":
            continue
        if pointer.pointee not in module.types.layouts:
            raise CannotRunError("the size of one of the shader's outputs depends on specialization")
        for path, _, type in module.types.cells(pointer.pointee):
            member = members.get((pointer.pointee, *path[:1]), {})
            said = decorations_of(module, variable.result) | member
            name = enumerant_name("BuiltIn", said["BuiltIn"][0]) if "BuiltIn" in said else ""
            if name not in _NEED_A_CAPABILITY or name in module.capabilities:
                place = said.get("Location", ()) + said.get("Component", (0,))
                key = OutputKey(name, place, path[1:] if "BuiltIn" in member else path)
                scalar, lanes = _parts(module, type)
                yield _Output(key, variable, path, type, lanes * -(-module.types[scalar].bits // 32))


def _parts(module: SpirvModule, type: int) -> tuple[int, int]:
    layout = module.types.layouts[type]
    return (layout.element, layout.length) if layout.length else (type, 1)


def _pointer(editor: Instrumenter, output: _Output) -> int:
    if not output.path:
        return output.variable.result
    type = editor.declare("OpTypePointer", enumerant("StorageClass", "Output"), output.type)
    return editor.emit("OpAccessChain", type, output.variable.result, *map(editor.constant, output.path))


def _vertex_index(editor: Instrumenter, entry: SpirvInstruction) -> int:
    module = editor.module
    for id in entry.ids[1:]:
        if module.built_in(id) == "VertexIndex":
            return editor.emit("OpLoad", module.types.pointers[module.type_of(id)].pointee, id)
    variable = editor.variable(enumerant("StorageClass", "Input"), editor.word)
    editor.decorate(variable, "BuiltIn", enumerant("BuiltIn", "VertexIndex"))
    editor.interface.append(variable)
    return editor.emit("OpLoad", editor.word, variable)


def _words(editor: Instrumenter, value: int, type: int) -> list[int]:
    part, lanes = _parts(editor.module, type)
    scalar, word = scalar_of(editor.module.definitions[part]), editor.word
    assert scalar
    if scalar.bits < 32:  # widened whole, since a shader may be allowed to do nothing else with it
        is_float = scalar.kind == "float"
        part = editor.declare("OpTypeFloat", 32) if is_float else word
        wide = editor.declare("OpTypeVector", part, lanes) if lanes > 1 else part
        value = editor.emit("OpFConvert" if is_float else "OpUConvert", wide, value)
    values = (
        [editor.emit("OpCompositeExtract", part, value, n) for n in range(lanes)] if lanes > 1 else [value]
    )
    if scalar.bits == 64:
        pairs = [editor.emit("OpBitcast", editor.declare("OpTypeVector", word, 2), each) for each in values]
        return [editor.emit("OpCompositeExtract", word, pair, half) for pair in pairs for half in (0, 1)]
    return values if part == word else [editor.emit("OpBitcast", word, each) for each in values]
