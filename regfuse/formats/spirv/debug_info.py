"""SPIR-V's `DebugInfo`: the source text that a module carries, in OpSource or in DebugSource records."""

from collections.abc import Mapping

from regfuse.formats.debug_info import DebugFile, SourceFrame
from regfuse.formats.spirv.binary.encoding import SpirvInstruction, decode_string
from regfuse.formats.spirv.module import SpirvModule
from regfuse.ssa.function import Function
from regfuse.ssa.values import Location, Value


class SpirvDebugInfo:
    def __init__(self, binary: bytes) -> None:
        module = SpirvModule(binary)
        strings = {item.result: decode_string(item.words) for item in module.all("OpString")}
        self.files = {name: DebugFile() for name in strings.values()}
        texts: dict[str, str] = {}
        name = ""
        for item in module.globals:
            if item.name in ("OpSource", "DebugSource") and len(item.words) > 3:
                name = strings.get(item.words[2], "")
                texts[name] = _text(item, 3, strings)
            elif item.name in ("OpSourceContinued", "DebugSourceContinued") and name in texts:
                texts[name] += _text(item, 0 if item.name.startswith("Op") else 2, strings)
        self.files |= {name: DebugFile(text=_from_line_one(text)) for name, text in texts.items() if text}

    def frames(self, location: Location) -> tuple[SourceFrame, ...]:
        """The line alone: compilers give no column, or that of the end of an expression."""
        return (SourceFrame(location.file, location.line),)

    def variable_names(self, function: Function) -> Mapping[Value, str]:
        return function.source_names


def _text(item: SpirvInstruction, position: int, strings: Mapping[int, str]) -> str:
    words = item.words[position:]
    return decode_string(words) if item.name.startswith("Op") else strings.get(words[0], "") if words else ""


def _from_line_one(text: str) -> str:
    """For SPIR-V 1.0, glslang puts its own options above the source."""
    return text.partition("#line 1\n")[2] if text.startswith("// OpModuleProcessed") else text
