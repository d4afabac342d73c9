"""Resolves pack tags: each width is proved, shown to be too small, or trusted until checks/ tests it.

A trusted width holds from its tag onward, and only there: the tag becomes a CHECK, which ranges rely
on where it dominates.
"""

from dataclasses import replace

from regfuse.analysis.loops.counter_simulation import certain_values
from regfuse.analysis.manager import Analyses
from regfuse.analysis.ranges.domain import Range, union
from regfuse.passes.encoding import Encoding
from regfuse.passes.pack.signedness import looks_signed
from regfuse.passes.pack.tagged_flags import move_tags_to_flags
from regfuse.passes.result import PassResult
from regfuse.ssa.builder import Builder
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import CASTS, Callee, Opcode, PackTag, Trait
from regfuse.ssa.source_names import display_name
from regfuse.ssa.types import VOID, all_ones, as_signed
from regfuse.ssa.values import Argument, Operation, Value, produced_by
from regfuse.support.errors import InputError
from regfuse.support.remarks import requirement
from regfuse.support.wording import counted


def range_at_uses(analyses: Analyses, value: Value) -> Range:
    """The range that a value's field must hold. On a path where nothing reads it, it may be anything."""
    uses = analyses.liveness.uses[value]
    return union(value.type.bits, *{analyses.ranges.at(use.user, use.position) for use in uses})


def resolve_tags(analyses: Analyses, result: PassResult) -> tuple[Analyses, dict[Value, PackTag]]:
    """Remove the tags. Returns the analyses of the function afterwards, and the values to pack."""
    function = analyses.function
    markers = [operation for operation in analyses.flow.position if operation.opcode is Opcode.TAG]
    if not markers:
        return analyses, {}
    result.changed = True
    for marker in markers:
        marker.operands = [without_casts(analyses, marker.operands[0])]
    _hoist(function)

    analyses = Analyses(function)
    trusted = [marker for marker in markers if not is_proved(analyses, marker)]
    signed = {marker for marker in trusted if looks_signed(analyses, marker, tag_of(marker))}
    for marker in trusted:
        _raise_if_too_small(analyses, marker, marker in signed)
        result.done.append(_trust_remark(analyses, marker, marker in signed))
    for marker in trusted:
        if marker in signed:
            _trust_with_sign(analyses, marker)
        else:
            marker.opcode, marker.traits, marker.payload = Opcode.CHECK, Trait.TRUSTED, None
    analyses = Analyses(function) if trusted else analyses

    tags: dict[Value, PackTag] = {}
    copies = {
        marker: _copy_after(analyses, marker) for marker in markers if _is_wider_elsewhere(analyses, marker)
    }
    for marker in markers:
        value = copies.get(marker, marker.operands[0])
        if isinstance(value, Operation | Argument):
            tags[value] = _narrower(tags.get(value), tag_of(marker))
    for marker, copy in copies.items():
        operations = analyses.flow.block_of(marker).operations
        operations.insert(operations.index(marker) + 1, copy)
    function.erase([marker for marker in markers if marker.opcode is Opcode.TAG])
    analyses = Analyses(function)
    result.done += (
        f"{function.name_of(copy)} is packed only from its tag onward: it is also used where it may be wider"
        for copy in copies.values()
        if analyses.liveness.uses.get(copy)
    )
    return analyses, move_tags_to_flags(analyses, tags)


def tag_of(marker: Operation) -> PackTag:
    """The tag of a TAG or a CHECK."""
    assert isinstance(marker.detail, PackTag)
    return marker.detail


def without_casts(analyses: Analyses, value: Value) -> Value:
    """The variable behind a tag's operand, which the macro has widened."""
    while cast := produced_by(value, *CASTS):
        if cast.opcode is Opcode.TRUNC and analyses.ranges.at(cast, 0).umax >> cast.type.bits:
            break
        value = cast.operands[0]
    return value


def _hoist(function: Function) -> None:
    """Move each tag up its block for as long as reaching one place means reaching the other."""
    for block in function.blocks:
        original, block.operations = block.operations, []
        for operation in original:
            position = len(block.operations)
            while operation.opcode is Opcode.TAG and position:
                above = block.operations[position - 1]
                if above is operation.operands[0] or above.opcode is Opcode.PHI or may_not_return(above):
                    break
                position -= 1
            block.operations.insert(position, operation)


def may_not_return(operation: Operation) -> bool:
    """Whether the operation may trap or exit. LLVM counts a trap as a write, so any call that writes may."""
    is_call = isinstance(operation.detail, Callee)
    return Trait.UNKNOWN in operation.traits or (is_call and Trait.WRITES in operation.traits)


def is_proved(analyses: Analyses, marker: Operation) -> bool:
    """Whether the analyses show that the tagged value fits its width."""
    needed = Encoding.for_range(analyses.ranges.at(marker, 0)).bits
    return min(needed, analyses.demanded[marker.operands[0]] or needed) <= tag_of(marker).bits


def _raise_if_too_small(analyses: Analyses, marker: Operation, is_signed: bool) -> None:
    tag, values = tag_of(marker), analyses.ranges.at(marker, 0)
    allowed = Range.within(values.bits, (-(1 << tag.bits) if is_signed else 0, all_ones(tag.bits)))
    never_fits = values.meet(allowed).is_empty
    witnesses = [values.umin] if never_fits else certain_values(analyses.flow, marker)
    if (witness := next((value for value in witnesses if not allowed.holds(value)), None)) is None:
        return
    location, needed = marker.location, Encoding.for_range(values).bits
    seen = f"is {values}" if never_fits else f"takes the value {as_signed(witness, values.bits)}"
    raise InputError(
        f"{analyses.function.name_of(marker.operands[0])} in {analyses.function.name} is tagged with "
        f"{counted(tag.bits, 'bit')} (group {tag.group}), which is too small: it {seen}",
        f"Give it {needed} bits, or remove the tag." if needed < values.bits else "Widen or remove the tag.",
        location.file if location else None,
        location.line if location else None,
    )


def _trust_with_sign(analyses: Analyses, marker: Operation) -> None:
    """Trust one more bit, so that the tag holds whether or not the user's width counts the sign."""
    tag, operations = tag_of(marker), analyses.flow.block_of(marker).operations
    marker.detail = replace(tag, bits=tag.bits + 1)
    builder = Builder([], marker.location)
    builder.emit(Opcode.CHECK, VOID, builder.add(marker.operands[0], 1 << tag.bits), detail=marker.detail)
    builder.operations[-1].traits = Trait.TRUSTED
    position = operations.index(marker)
    operations[position:position] = builder.operations


def _trust_remark(analyses: Analyses, marker: Operation, is_signed: bool) -> str:
    tag, values = tag_of(marker), analyses.ranges.at(marker, 0)
    known = (
        "nothing could be proved" if values == Range.full(values.bits) else f"only {values} could be proved"
    )
    name, least = display_name(analyses.function, marker.operands[0]), -(1 << tag.bits) if is_signed else 0
    sign = "; that takes one more bit, since the code allows for negative values" if is_signed else ""
    fact = f"{name} has to stay within {least}..{all_ones(tag.bits)}"
    return requirement(f"{fact} (group {tag.group}): {known}{sign}")


def _is_wider_elsewhere(analyses: Analyses, marker: Operation) -> bool:
    value = marker.operands[0]
    if not isinstance(value, Operation | Argument):
        return False
    return (
        min(Encoding.for_range(range_at_uses(analyses, value)).bits, analyses.demanded[value])
        > tag_of(marker).bits
    )


def _copy_after(analyses: Analyses, marker: Operation) -> Operation:
    """Split the live range: give the uses that the tag dominates a copy of the value."""
    flow, (value,) = analyses.flow, marker.operands
    copy = Operation(Opcode.PIN, value.type, [value], location=marker.location)
    for use in analyses.liveness.uses[value]:
        if flow.precedes(marker, use.block.terminator if use.user.opcode is Opcode.PHI else use.user):
            use.user.operands[use.position] = copy
    analyses.function.source_names[copy] = analyses.function.name_of(value)
    return copy


def _narrower(old: PackTag | None, new: PackTag) -> PackTag:
    # An optimizer can merge two variables into one value, so two groups are not the user's mistake.
    return replace(old, bits=min(old.bits, new.bits)) if old else new
