"""Finds the pack tags in LLVM IR text, so that a device can put a run-time check in place of each.

It reads the text as llvmlite prints it, one instruction a line, and not through the optimizer's reader.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

_SPACE = r"(?:[ ]|\\0[9AD])"  # LLVM prints a tab or a line break in a string as an escape
_TAG_CALL = re.compile(
    rf"""^[ ]*(?:\w*tail[ ])?call[ ]void[ ]asm[ ](?:\w+[ ])*
        "{_SPACE}*//{_SPACE}*regfuse\.(?:pack|check){_SPACE}+(?P<bits>\d+){_SPACE}+(?P<group>[^\s"]+?)
        {_SPACE}+\$(?:0|\{{0(?::\w+)?\}}){_SPACE}*",[ ]"[^"]*"
        \((?P<type>i\d+)[ ](?:(?:noundef|signext|zeroext|range\([^)]*\))[ ])*(?P<operand>.+?)\)
        (?:[ ]\#\d+)?(?:[ ]\[.*\])?(?:,[ ]!.*)?$""",
    re.MULTILINE | re.VERBOSE,
)


@dataclass(frozen=True)
class Tag:
    """One call or PTX comment that promises `operand`, read as unsigned, to be below 2 ** `bits`."""

    index: int  # its position among the module's tags; unrolling makes several of one in the source
    bits: int
    group: str
    operand_type: str  # such as "i32"
    operand: str  # such as "%x" or "3"

    def broken_by(self, value: int) -> str:
        return broken_promise(self.group, self.bits, value)


def broken_promise(group: str, bits: int, value: int) -> str:
    """What a thread did, when a tagged operand had this value."""
    return f"broke a promise: a value in group '{group}' is tagged as {bits} bits wide, and reached {value}"


def replace_tags(ir: str, replacement: Callable[[Tag], str]) -> tuple[str, list[Tag]]:
    """Put the instructions that `replacement` returns in place of each tag's whole line."""
    tags: list[Tag] = []

    def replace(call: re.Match[str]) -> str:
        tags.append(Tag(len(tags), int(call["bits"]), call["group"], call["type"], call["operand"]))
        return replacement(tags[-1])

    return _TAG_CALL.sub(replace, ir), tags
