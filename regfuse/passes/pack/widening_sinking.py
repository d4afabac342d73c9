"""Sinks the widening of a half or a small integer to its uses, so that two can wait in one register.

    f = float h ; ... ; use f    =>    ... ; use float h

Where both halves of a word are widened, the word itself is what waits. Any other source is left for packing.
Each copy is the same operation on the same bits, so even a NaN's payload comes out as it did.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from regfuse.analysis.frequency import loop_weight
from regfuse.analysis.manager import Analyses
from regfuse.analysis.poison import possibly_undefined
from regfuse.passes.encoding import Encoding
from regfuse.passes.pack.conversion_sinking import MOST_BITS, convert_at_uses, touched_by_sensitive_loops
from regfuse.passes.pack.webs import NEAR, is_long_lived
from regfuse.ssa.builder import Builder
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import TO_FLOAT, Opcode, Projection, Trait
from regfuse.ssa.transforms.dead_code import remove_dead_values
from regfuse.ssa.types import TypeKind, integer
from regfuse.ssa.values import Argument, Constant, Operation, Value, produced_by

_HALF, _WORD = integer(16), integer(32)
_COST_OF_INTEGER_CONVERSION = 4  # it runs on a slower unit than a half's


class _Source(NamedTuple):
    held: Value
    shift: int = 0  # of the half that is widened


def sink_widenings(analyses: Analyses, machine: Machine, goal: int) -> int:
    """Sinks the cheapest, for as long as the pressure is above `goal` where they are live. Says how many."""
    if not (groups := _groups(analyses)):
        return 0
    liveness = analyses.liveness
    pressure = analyses.pressure(machine).total.astype(np.float64)
    chosen: dict[Operation, _Source] = {}
    for group in sorted(groups, key=lambda group: sum(_cost(analyses, each) for each in group) / len(group)):
        spans = [span for widening in group for span in liveness.points(widening).stretches()]
        if any((pressure[span] > goal).any() for span in spans):
            chosen |= group
            for span in spans:
                pressure[span] -= 0.5
    if not chosen:
        return 0
    makers: dict[Value, Callable[[Builder], Value]] = {
        widening: partial(_widened, widening, _as_integer(analyses, widening, source), machine)
        for widening, source in chosen.items()
    }
    convert_at_uses(analyses.flow.order, makers, NEAR)
    analyses.function.erase(chosen)
    remove_dead_values(analyses.function)
    return len(chosen)


def _groups(analyses: Analyses) -> list[dict[Operation, _Source]]:
    """The widenings that may be sunk. Those of one word go together."""
    operations = analyses.flow.position
    found = [op for op in operations if _is_widening(analyses, op)]
    # A back end that reassociates goes by where a value is defined.
    if not found or any(op.traits & (Trait.RELAXED | Trait.REGROUPABLE) for op in operations):
        return []
    fixed = touched_by_sensitive_loops(analyses) | possibly_undefined(analyses.function)
    fixed |= analyses.contraction.may_carry_product | analyses.contraction.integer_products
    widenings = set(found)
    by_word: defaultdict[Value, dict[Operation, _Source]] = defaultdict(dict)
    for widening in found:
        if fixed.isdisjoint((widening, *widening.operands)) and not analyses.uniformity.is_uniform(widening):
            source = _word_of(widening.operands[0])
            by_word[source.held][widening] = source
    return [
        group if len(group) > 1 else {each: _Source(each.operands[0]) for each in group}
        for held, group in by_word.items()
        if held not in fixed and held not in widenings
    ]


def _is_widening(analyses: Analyses, operation: Operation) -> bool:
    if len(operation.operands) != 1 or not isinstance(operation.operands[0], Operation | Argument):
        return False
    if (operation.opcode not in TO_FLOAT and Trait.WIDENS not in operation.traits) or not is_long_lived(
        analyses, operation
    ):
        return False
    if operation.opcode in TO_FLOAT:
        return operation.type.bits > MOST_BITS >= Encoding.for_range(analyses.ranges.at(operation, 0)).bits
    return operation.operands[0].type.kind is not TypeKind.POINTER


def _word_of(half: Value) -> _Source:
    """The word that this is a half of, or else itself."""
    if half.type != _HALF or not isinstance(half, Operation) or len(half.operands) != 1:
        return _Source(half)
    (whole,) = half.operands
    if isinstance(half.detail, Projection) and isinstance(whole, Operation) and Trait.SPLITS in whole.traits:
        (word,) = whole.operands
        return _Source(word, 16 * half.detail.index) if word.type == _WORD else _Source(half)
    if half.opcode is not Opcode.TRUNC or whole.type != _WORD:
        return _Source(half)
    shift = produced_by(whole, Opcode.LSHR)
    is_high = shift and shift.operands[1] == Constant(_WORD, 16)
    return _Source(shift.operands[0], 16) if shift and is_high else _Source(whole)


def _cost(analyses: Analyses, widening: Operation) -> int:
    places = {(use.block, use.point // NEAR) for use in analyses.liveness.uses[widening]}
    each = _COST_OF_INTEGER_CONVERSION if widening.opcode in TO_FLOAT else 1
    return each * sum(loop_weight(analyses.flow, block) for block, _ in places)


def _as_integer(analyses: Analyses, widening: Operation, source: _Source) -> _Source:
    """Only an integer can be pinned or packed."""
    if source.held.type.is_integer:
        return source
    bits = Operation(Opcode.BITCAST, _HALF, [source.held], location=widening.location)
    operations = analyses.flow.block_of(widening).operations
    # As early as its block allows, since it can be packed only from here on.
    after = (
        n + 1 for n, each in enumerate(operations) if each is source.held and each.opcode is not Opcode.PHI
    )
    operations.insert(next(after, operations.index(widening)), bits)
    return _Source(bits)


def _widened(widening: Operation, source: _Source, machine: Machine, builder: Builder) -> Value:
    type = widening.operands[0].type
    # Unpinned, the copy would be hoisted to where the original stood.
    held = builder.pin(source.held) if machine.optimizer_undoes_packing else source.held
    copy = widening.clone()
    copy.operands = [
        builder.resize(builder.lshr(held, source.shift), type)
        if type.is_integer
        else builder.emit(Opcode.BITCAST, type, held)
    ]
    copy.traits &= ~Trait.CLAIMS
    builder.operations.append(copy)
    return copy
