"""Puts probes into the text of a PTX module."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from regfuse.runtime.emulator.ptx.module import ParsedModule
from regfuse.runtime.emulator.ptx.syntax import ParsedDeclaration, ParsedInstruction, elements_of
from regfuse.runtime.verify.coverage.checksums import MULTIPLIER, checksum_offset
from regfuse.runtime.verify.coverage.listing import FAULT, RECORD, ListedInstruction, Probe

WITHOUT_RESULT = frozenset({"st", "bra", "brx", "call", "bar", "barrier", "nanosleep", "stackrestore"})
_ARITHMETIC = re.compile(r"(?:add|sub|mul|mad|fma|min|max|and|x?or|sh[lr]|neg|abs)\.")


def instrument(
    module: ParsedModule,
    instructions: Mapping[ListedInstruction | int, ParsedInstruction],
    probes: Sequence[Probe],
) -> str:
    """The module with these probes. `instructions` has that of each step, and the first of each block."""
    text, inserted = module.text, defaultdict[int, str](str)
    summed = [probe.subject for probe in probes if probe.event == "summed"]
    size = checksum_offset(len(probes), len(summed))
    inserted[module.header_end] = f"\n.visible .global .align 8 .b8 {RECORD}[{size}];"
    inserted[module.header_end] += f"\n.visible .global .align 4 .b32 {FAULT}[2];"
    for number, (subject, event) in enumerate(probes):
        if op := instructions.get(subject):
            start = text.rindex("@", 0, op.position) if op.guard else op.position
            store = f"st.global.u8 [{RECORD}+{number}], 1; "
            if event not in ("mattered", "summed"):
                inserted[start] += store if isinstance(subject, int) else _conditional(op, event, store)
            elif value := value_of(op):
                is_ordering = isinstance(subject, ListedInstruction) and subject.is_ordering
                place = start if op.opcode.startswith("st.") else text.index(";", op.position) + 1
                if event == "summed":
                    code = _summing(op, value, checksum_offset(len(probes), summed.index(subject)))
                else:
                    code = _spoiling(op, value, number, is_ordering)
                inserted[place] = code + inserted[place]
    starts = [0, *sorted(inserted)]
    ends = [*starts[1:], len(text)]
    return "".join(inserted.get(a, "") + text[a:b] for a, b in zip(starts, ends, strict=True))


def _conditional(op: ParsedInstruction, event: str, store: str) -> str:
    """Predicated, since a branch could upset code that needs its warp converged."""
    if event == "equal":
        test = f"setp.eq.{op.opcode.rpartition('.')[2]} %regfuse_equal, {op.operands[1]}, {op.operands[2]}"
        return f"{{ .reg .pred %regfuse_equal; {test}; @%regfuse_equal {store}}} "
    condition = op.operands[-1] if op.opcode.startswith("selp") and event != "ran" else op.guard or ""
    if not op.find(condition.lstrip("! ")):  # a constant, or the index of a `brx`
        return store
    return f"@{f'!{condition}'.replace('!!', '') if event == 'false' else condition} {store}"


def value_of(op: ParsedInstruction) -> ParsedDeclaration | None:
    """The register that it writes, or that it stores."""
    name = op.opcode.partition(".")[0]
    has_value = name == "st" or (name not in WITHOUT_RESULT and len(op.operands) > 1)
    found = (
        op.find(elements_of(op.operands[name == "st"])[0].partition("|")[0].strip()) if has_value else None
    )
    return found if found and found.space == "reg" and found.bits in (1, 16, 32, 64) else None


def can_be_summed(op: ParsedInstruction) -> bool:
    value = value_of(op)
    return bool(value and not op.opcode.startswith("st.") and (value.bits < 64 or op.opcode.endswith(".f64")))


def _summing(op: ParsedInstruction, value: ParsedDeclaration, offset: int) -> str:
    word, other, both = "%regfuse_word", "%regfuse_other", "%regfuse_both"
    bits = {
        1: f"selp.b32 {word}, 1, 0, {value.name}",
        16: f"mov.b32 {word}, {{{value.name}, {value.name}}}",
        32: f"mov.b32 {word}, {value.name}",
        64: f"mov.b64 {{{word}, {other}}}, {value.name}; xor.b32 {word}, {word}, {other}",
    }[value.bits]
    return (
        f" {{ .reg .b32 {word}, {other}; .reg .b64 {both}; {bits}; "
        f"shr.u32 {other}, {word}, 16; xor.b32 {word}, {word}, {other}; "
        f"mov.u32 {other}, %tid.x; mad.lo.u32 {other}, {other}, 2, {MULTIPLIER}; "
        f"mul.lo.u32 {word}, {word}, {other}; mov.u32 {other}, 1; mov.b64 {both}, {{{other}, {word}}}; "
        f"{f'@{op.guard} ' if op.guard else ''}red.global.add.u64 [{RECORD}+{offset}], {both}; }} "
    )


def _spoiling(op: ParsedInstruction, value: ParsedDeclaration, number: int, is_ordering: bool) -> str:
    """A float is scaled instead of masked, so that an infinity or a NaN stays what it is.

    Arithmetic is spoiled only where no operand is zero, since there a sum and a difference are alike.
    An ordering is spoiled only on equal values, since elsewhere `<` and `<=` are.
    A shuffle is spoiled only where it fetched a value unlike the lane's own, or any lane would do.
    """
    is_arithmetic = _ARITHMETIC.match(op.opcode)
    sources = filter(None, map(op.find, op.operands[1:] if is_arithmetic else ()))
    name, bits, mask, chosen = value.name, value.bits, "%regfuse_mask", "%regfuse_chosen"
    types = re.findall(r"\.([bsuf]\d+)\b", op.opcode)
    if bits == 1:
        change = f"not.pred {name}, {name}"
    elif types and types[0] == f"f{bits}" != "f16":
        change = f"fma.rn.f{bits} {name}, {name}, 1.5, 0.25"
    else:
        change = f"xor.b{bits} {name}, {name}, {mask}"
    tests = "".join(
        f"setp.ne.and.b{each.bits} {chosen}, {each.name}, 0, {chosen}; " for each in sources if each.bits > 8
    )
    if op.opcode.startswith("shfl.") and op.find(op.operands[1]) not in (None, value):
        tests = f"setp.ne.and.b32 {chosen}, {name}, {op.operands[1]}, {chosen}; "
    if is_ordering:
        type_ = op.opcode.rpartition(".")[2]
        tests = f"setp.eq.and.{type_} {chosen}, {op.operands[1]}, {op.operands[2]}, {chosen}; "
    return (
        f" {{ .reg .pred {chosen}; .reg .b32 %regfuse_number; .reg .b{max(bits, 16)} {mask}; "
        f"ld.global.u32 %regfuse_number, [{FAULT}]; setp.eq.u32 {chosen}, %regfuse_number, {number}; "
        f"ld.global.u{min(max(bits, 16), 32)} {mask}, [{FAULT}+4]; {tests}@{chosen} {change}; }} "
    )
