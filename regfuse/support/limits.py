"""Every limit on what regfuse takes (docs/reference.md). Each is far above real use.

Each is checked before the work that it protects, so input past a limit is refused at once.
"""

import re
from array import array
from itertools import accumulate
from operator import indexOf

from regfuse.support.errors import InputError

INPUT_BYTES = 256 << 20  # a module, CUDA source, or a saved report
SETTINGS_BYTES = 16 << 20  # a launch file or a tuning file
INSTRUCTIONS = 2_000_000  # in a module
UNROLLED_INSTRUCTIONS = 500_000  # in all the copies of one loop
SPIRV_ID_BOUND = 4_194_303  # the specification's own

IR_NESTING = 255  # of types, constants and metadata; SPIR-V's own for structs
LOOP_NESTING = 1000
SETTINGS_NESTING = 64  # in TOML and JSON, whose parsers recurse

BUFFER_BYTES = 16 << 30
LAUNCH_BYTES = 64 << 30  # all buffers and module variables
SHARED_BYTES = 1 << 20
PARAMETER_BYTES = 1 << 20  # of one, or of the push constants; CUDA allows 32 KiB in all
LAUNCH_SECONDS = 86400

_OPENING, _CLOSING = b"([{<", b")]}>"
_STEPS = bytes.maketrans(_OPENING + _CLOSING + b"\n", b"\1\1\1\1\xff\xff\xff\xff\0")
_NO_STEP = bytes(set(range(256)) - {*_OPENING, *_CLOSING, *b"\n"})


def in_units(size: int) -> str:
    """A size such as "256 MiB". It rounds up, so a size past a limit never reads as the limit."""
    shift = min(max(size.bit_length() - 1, 0) // 10, 4) * 10
    return f"{-(-size >> shift):,} {('bytes', 'KiB', 'MiB', 'GiB', 'TiB')[shift // 10]}"


def check_instructions(count: int) -> None:
    if count > INSTRUCTIONS:
        cause = f"the module has more than {INSTRUCTIONS:,} instructions, which is regfuse's limit"
        raise InputError(cause, "Split it, or unroll less.")


def check_nesting(text: str, prose: re.Pattern[str], most: int) -> str:
    """Refuse brackets nested too deeply. Returns the text with a mark for each string and comment."""
    code = prose.sub(lambda found: "_" + "\n" * found[0].count("\n"), text)
    steps = code.encode(errors="replace").translate(_STEPS, _NO_STEP)
    try:
        position = indexOf(accumulate(array("b", steps)), most + 1)
    except ValueError:
        return code
    raise too_deep("brackets are", most, line=steps.count(0, 0, position) + 1)


def too_deep(subject: str, most: int, line: int | None = None) -> InputError:
    cause = f"{subject} nested more than {most} deep, which is regfuse's limit"
    return InputError(cause, "Flatten the nesting, or check the tool that wrote the file.", line=line)
