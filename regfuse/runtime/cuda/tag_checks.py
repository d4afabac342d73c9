"""Turns pack tags into run-time checks, for a second build that runs beside the untouched one.

Each tag gets a 64-bit slot of one module variable, which keeps the largest value that broke its promise.
A thread that breaks one exits, since code that relies on it may never end: a packed counter wraps.
"""

import struct
from collections.abc import Sequence

from regfuse.runtime.emulator.ptx.module import ParsedModule
from regfuse.runtime.emulator.ptx.syntax import TagComment
from regfuse.runtime.pack_tags import Tag, replace_tags

RECORD = "__regfuse_broken_promises"


def instrument(ir: str) -> tuple[str, list[Tag]]:
    """The LLVM IR with a check in place of each pack tag, and the tags."""
    checked, tags = replace_tags(ir, _check)
    record = (
        f"@{RECORD} = addrspace(1) externally_initialized global [{len(tags)} x i64] zeroinitializer, align 8"
    )
    return f"{checked}\n{record}\n", tags


def instrument_ptx(module: ParsedModule) -> tuple[str, list[Tag]]:
    """The PTX with a check before each pack tag, and the tags."""
    tagged = {function: None for function in module.functions.values() if "regfuse." in function.body}
    promises = [each for function in tagged for each in function.statements if isinstance(each, TagComment)]
    tags = [promise.tag(index) for index, promise in enumerate(promises)]
    pieces, copied = [module.text[: module.header_end]], module.header_end
    pieces.append(f"\n.visible .global .align 8 .b64 {RECORD}[{len(tags)}];")
    for promise, tag in zip(promises, tags, strict=True):
        pieces += module.text[copied : promise.position], _ptx_check(tag)
        copied = promise.position
    return "".join([*pieces, module.text[copied:]]), tags


def broken_promise(tags: Sequence[Tag], record: bytes) -> str | None:
    """What a thread did to the first tag that was broken, if any was."""
    slots = zip(tags, struct.iter_unpack("<Q", record), strict=True)
    return next((tag.broken_by(value) for tag, (value,) in slots if value), None)


def _check(tag: Tag) -> str:
    """Predicated instructions: a branch or a call could upset code that needs its warp converged."""
    width, type_, name = int(tag.operand_type[1:]), tag.operand_type, f"%regfuse.check.{tag.index}"
    if tag.bits >= width:
        return ""
    lines = [f"{name}.broken = icmp uge {type_} {tag.operand}, {1 << tag.bits}"]
    if width <= 64:
        lines.append(f"{name}.value = {'zext' if width < 64 else 'bitcast'} {type_} {tag.operand} to i64")
    else:
        lines += [
            f"{name}.huge = icmp uge {type_} {tag.operand}, {1 << 64}",
            f"{name}.low = trunc {type_} {tag.operand} to i64",
            f"{name}.value = select i1 {name}.huge, i64 -1, i64 {name}.low",
        ]
    slot = f"ptr addrspace(1) getelementptr (i64, ptr addrspace(1) @{RECORD}, i64 {tag.index})"
    lines.append(
        'call void asm sideeffect "@$0 red.global.max.u64 [$1], $2; @$0 exit;", "b,l,l"'
        f"(i1 {name}.broken, {slot}, i64 {name}.value)"
    )
    return "\n".join(f"  {line}" for line in lines)


def _ptx_check(tag: Tag) -> str:
    width, value, broken = int(tag.operand_type[1:]), "%regfuse_value", "%regfuse_broken"
    if tag.bits >= min(width, 64):
        return ""
    widening = {
        1: f"selp.b64 {value}, 1, 0, {tag.operand}",
        64: f"mov.b64 {value}, {tag.operand}",
        128: f"mov.b128 {{{value}, _}}, {tag.operand}",
    }.get(width, f"cvt.u64.u{width} {value}, {tag.operand}")
    return (
        f"{{ .reg .b64 {value}; .reg .pred {broken}; {widening}; "
        f"setp.ge.u64 {broken}, {value}, {1 << tag.bits}; "
        f"@{broken} red.global.max.u64 [{RECORD}+{8 * tag.index}], {value}; @{broken} exit; }} "
    )
