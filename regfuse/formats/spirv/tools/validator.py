"""Checks a module with Khronos's validator, which runs as a process of its own.

What depends on the device is not checked: buffer layouts, and rules that a feature lifts. Nor is a module
at fault for being newer than the validator.
"""

import re
from dataclasses import dataclass

from regfuse.formats.spirv.binary.decoder import decode
from regfuse.formats.spirv.binary.encoding import decode_string, in_host_order, malformed, split, unpack
from regfuse.formats.spirv.binary.grammar import core_grammar
from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.tools.khronos import run_tool
from regfuse.support.errors import CannotRunError
from regfuse.support.processes import how_it_ended

# What the validator calls a line is an instruction, counted from 1, or 0 for the module as a whole.
_COMPLAINT = re.compile(r"^error: (?:line )?(\d+): (.*)", re.MULTILINE | re.DOTALL)
_UNRECOGNIZED = re.compile(r"Invalid (opcode|[\w\- ]+ operand|extended instruction (import|number))")
# This opcode exists to refer forward, but some validators allow that in too few of the debug records.
_FORWARD_REFERENCE = re.compile(r"has not been defined %\S+ = OpExtInstWithForwardRefsKHR")
_MENTIONED_ID = re.compile(r"(\d+)\[%")


@dataclass(frozen=True, slots=True)
class ValidationFault:
    instruction: int  # counted from 0
    offset: int
    cause: str


def validate(data: bytes, environment: str | None = None) -> None:
    """Raise InputError if the module breaks SPIR-V's rules, or those of an environment like "vulkan1.1"."""
    if fault := find_fault(data, environment):
        raise malformed(fault.offset, fault.cause)


def find_fault(data: bytes, environment: str | None = None) -> ValidationFault | None:
    offsets = [offset for offset, _, _ in split(unpack(data)[1])]
    options = ["--target-env", environment] if environment else []
    run = run_tool("spirv-val", in_host_order(data), *options, "--skip-block-layout", "--allow-localsizeid")
    if run.returncode == 0:
        return None
    printed = run.stderr.decode(errors="replace")
    if not (complaint := _COMPLAINT.search(printed)):
        SpirvModule(
            data
        )  # which has the better message, if it was a malformed module that crashed the validator
        cause = (
            f"spirv-val {how_it_ended(run.returncode)}: {' '.join(printed.split()) or 'it printed nothing'}"
        )
        raise CannotRunError(cause, "Check that there is memory to spare, or install another release of it.")
    index, cause = min(int(complaint[1]), len(offsets)) - 1, " ".join(complaint[2].split())
    if index >= 0 and _UNRECOGNIZED.match(cause) and _is_newer(SpirvModule(data), offsets[index]):
        return None
    if _FORWARD_REFERENCE.search(cause):
        decode(data)  # which fails if the id is defined nowhere
        return None
    if index < 0 and (mentioned := _MENTIONED_ID.search(cause)):
        wanted = int(mentioned[1])
        users = (at for at, item in enumerate(decode(data)[1]) if wanted in (item.result, *item.ids))
        index = next(users, -1)
    # What is wrong with the module as a whole, such as a missing part, shows at its end.
    return (
        ValidationFault(index, offsets[index], cause)
        if index >= 0
        else ValidationFault(len(offsets), len(data) // 4, cause)
    )


def _is_newer(module: SpirvModule, offset: int) -> bool:
    """Whether the grammar knows the number that the validator doesn't, or an unknown extension may."""
    grammar = core_grammar()
    if any(decode_string(item.words) not in grammar.extensions for item in module.all("OpExtension")):
        return True
    known = grammar.enumerations["Capability"].entries
    return any(item.offset == offset and item.words[0] in known for item in module.all("OpCapability"))
