"""Reads names and lines from the debug instruction sets that `glslang -gV` and shaderc emit.

The records themselves are kept as they were read.
"""

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, decode_string
from regfuse.formats.spirv.module import SpirvModule
from regfuse.ssa.values import Location

_DEBUG_SETS = frozenset({"DebugInfo", "OpenCL.DebugInfo.100", "NonSemantic.Shader.DebugInfo.100"})
_FIRST = 2  # an extended instruction's operands follow its set and its number


def is_debug_record(instruction: SpirvInstruction) -> bool:
    return instruction.family in _DEBUG_SETS


def variable_named(module: SpirvModule, record: SpirvInstruction) -> tuple[int, str] | None:
    """The id that the record says is a whole source variable or its storage, and that variable's name."""
    if record.name not in ("DebugDeclare", "DebugValue") or len(record.words) != _FIRST + 3:
        return None
    name = _first_string(module, record.words[_FIRST], "DebugLocalVariable")
    return (record.words[_FIRST + 1], name) if name else None


def line_of(module: SpirvModule, record: SpirvInstruction) -> Location | None:
    """The location that a DebugLine gives."""
    if len(record.words) < _FIRST + 2:
        return None
    file = _first_string(module, record.words[_FIRST], "DebugSource")
    line = module.types.constant(record.words[_FIRST + 1])
    return Location(file, line) if file is not None and line else None


def _first_string(module: SpirvModule, described: int, kind: str) -> str | None:
    record = module.definitions[described]
    string = (
        module.definitions.get(record.words[_FIRST])
        if record.name == kind and record.words[_FIRST:]
        else None
    )
    return decode_string(string.words) if string and string.name == "OpString" else None
