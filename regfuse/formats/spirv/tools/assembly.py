"""Loads a binary or assembly text as a valid binary, and disassembles one.

The `%names` of assembly text are kept as OpNames, so that options and remarks can use them.
"""

import re

from regfuse.formats.spirv.binary.decoder import decode
from regfuse.formats.spirv.binary.encoding import (
    LATEST_MINOR,
    SpirvInstruction,
    check_version,
    encode,
    in_host_order,
    is_binary,
)
from regfuse.formats.spirv.module import SpirvModule, section_ends
from regfuse.formats.spirv.tools.khronos import run_tool
from regfuse.formats.spirv.tools.validator import ValidationFault, find_fault, validate
from regfuse.support.errors import CannotRunError, InputError

_SNIFFED_BYTES = 4096
_VERSION = re.compile(r"^[ \t]*;[ \t]*Version:[ \t]*(\d{1,9})\.(\d{1,9})", re.MULTILINE)
_BEGINNING = re.compile(rb"; SPIR-V\n|(?:\s|;[^\n]*\n)*+(?:%\w+\s*=\s*)?Op[A-Z]")
_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|;[^\n]*|%(?P<defined>\w+)(?=\s*=)|[^\s";]+', re.DOTALL)
_OPCODE = re.compile(r"Op[A-Z]")
_COMPLAINT = re.compile(r"^error: (\d+): \d+: (.*)", re.MULTILINE)
_REMEDY = "Correct the assembly text."


def is_spirv(data: bytes) -> bool:
    """Whether this is a binary, or assembly text in UTF-8."""
    return is_binary(data) or _BEGINNING.match(data) is not None


def load_spirv(data: bytes) -> bytes:
    """A valid binary in this machine's byte order. Raises InputError with a word offset, or a line."""
    if is_binary(data) or not is_spirv(data):
        SpirvModule(data)
        validate(data)
        return in_host_order(data)
    text = data.decode(errors="replace")
    binary, faults = _assemble(text), list[ValidationFault]()
    tokens = list(_TOKEN.finditer(text))
    for minor in _versions(text):
        if not (fault := find_fault(_with_version(binary, minor))):
            names = [token["defined"] for token in tokens if token["defined"]]
            return _with_version(_named(text, binary, names), minor)
        faults.append(fault)
    # A version that is too low fails among the first instructions, which hides the real fault.
    fault = max(reversed(faults), key=lambda fault: fault.instruction)
    starts = [token.start() for token in tokens if _OPCODE.match(token[0])] or [0]
    line = text.count("\n", 0, starts[min(fault.instruction, len(starts) - 1)]) + 1
    raise InputError(f"invalid SPIR-V at word {fault.offset}: {fault.cause}", _REMEDY, line=line)


def disassemble(binary: bytes) -> str:
    run = run_tool("spirv-dis", in_host_order(binary), "--no-color", "-o", "-")
    if run.returncode:
        validate(binary)
        cause = " ".join(run.stderr.decode(errors="replace").split())
        raise CannotRunError(f"spirv-dis can't print this module: {cause}", "Ask for a .spv file instead.")
    return run.stdout.decode(errors="replace")


def _versions(text: str) -> range:
    """The minor versions to try."""
    if not (stated := _VERSION.search(text, 0, _SNIFFED_BYTES)):
        return range(LATEST_MINOR + 1)
    check_version(int(stated[1]), int(stated[2]), line=text.count("\n", 0, stated.start()) + 1)
    return range(int(stated[2]), int(stated[2]) + 1)


def _assemble(text: str) -> bytes:
    run = run_tool("spirv-as", text.encode(), "--preserve-numeric-ids", "-o", "-")
    if run.returncode == 0:
        return run.stdout
    printed = run.stderr.decode(errors="replace")
    if complaint := _COMPLAINT.search(printed):
        raise InputError(f"invalid SPIR-V assembly: {complaint[2]}", _REMEDY, line=int(complaint[1]))
    raise CannotRunError(f"spirv-as failed with status {run.returncode}: {' '.join(printed.split())}")


def _with_version(binary: bytes, minor: int) -> bytes:
    return binary[:4] + (1 << 16 | minor << 8).to_bytes(4, "little") + binary[8:]


def _named(text: str, binary: bytes, names: list[str]) -> bytes:
    """The assembler doesn't say which id a name got. OpNames after the end do, and are then moved up."""
    module = SpirvModule(binary)
    asked = "".join(f'\nOpName %{name} "{name}"' for name in names if not name.isdigit())
    _, instructions, _ = decode(_assemble(text + asked))
    added = [item for item in instructions if 4 * item.offset >= len(binary) and _needs_name(module, item)]
    position = section_ends(module).names
    kept = module.instructions
    return encode(module.header, [*kept[:position], *added, *kept[position:]])


def _needs_name(module: SpirvModule, name: SpirvInstruction) -> bool:
    target = module.definitions.get(name.words[0])
    if target is None or target.result in module.names:
        return False
    is_declaration = target.result in module.global_ids
    return not is_declaration or target.name.startswith(("OpVariable", "OpFunction", "OpSpecConstant"))
