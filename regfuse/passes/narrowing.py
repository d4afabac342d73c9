"""Narrows 64-bit counters, indices and offsets that fit in 32 bits, and extends them only at their uses.

    i64 i = phi(0, i + 1) ; use i    =>    i32 j = phi(0, j + 1) ; use zext j

Pointers that a loop carries become offsets or indices first, so that they can be narrowed too. Each narrow
operation stands where the wide one stood, so the ranges of its operands still hold.
"""

from collections import defaultdict
from dataclasses import dataclass

from regfuse.analysis.floats.rounding_hazards import blocks_deciding_rounding
from regfuse.analysis.manager import Analyses
from regfuse.analysis.ranges.narrowing import NarrowForm, NarrowingAnalysis
from regfuse.passes.addresses.induction_pointers import share_offsets
from regfuse.passes.addresses.pointer_indices import carry_indices
from regfuse.passes.division_bypass import fold_division_bypasses
from regfuse.passes.result import PassResult
from regfuse.ssa.builder import Builder
from regfuse.ssa.evaluate import DIVISIONS
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.source_names import display_name, listing
from regfuse.ssa.transforms.dead_code import remove_dead_values, remove_unreachable_blocks
from regfuse.ssa.types import Type, integer
from regfuse.ssa.values import Block, Constant, Operation, Undefined, Value, produced_by
from regfuse.support.wording import counted, listed


@dataclass(frozen=True, kw_only=True)
class Narrow:
    def run(self, function: Function, machine: Machine) -> PassResult:
        remove_unreachable_blocks(function)
        analyses, result = Analyses(function), PassResult()
        if bypassed := fold_division_bypasses(analyses, machine):
            result.done.append(f"{counted(bypassed, 'wide division')} removed, since the operands are small")
            analyses = Analyses(function)
        fixed = blocks_deciding_rounding(analyses)
        loops = analyses.flow.loops_avoiding(fixed)
        if machine.has_byte_addresses and (pointers := share_offsets(analyses, machine, loops)):
            names = listing(function, pointers)
            result.done.append(f"loops carry offsets in place of {counted(len(pointers), 'pointer')}{names}")
            remove_dead_values(function)
            analyses = Analyses(function)
        if machine.has_byte_addresses and (pointers := carry_indices(analyses, machine, fixed)):
            names = listing(function, pointers)
            result.done.append(f"loops carry indices in place of {counted(len(pointers), 'pointer')}{names}")
            analyses = Analyses(function)
        result.done += _narrow_integers(analyses, integer(machine.register_bits), fixed, result.declined)
        result.changed = bool(result.done)
        return result


def _narrow_integers(analyses: Analyses, half: Type, fixed: set[Block], declined: list[str]) -> list[str]:
    function, flow = analyses.function, analyses.flow
    tags = [operation for operation in flow.position if operation.opcode is Opcode.TAG]
    tagged = {*tags, *(tag.operands[0] for tag in tags)}  # packing will make those narrower still
    analysis = NarrowingAnalysis(
        flow,
        analyses.ranges,
        half.bits,
        lambda op: op in flow.position and flow.block_of(op) not in fixed and op not in tagged,
    )

    def is_long_lived(value: Operation) -> bool:
        uses = analyses.liveness.uses[value]
        is_phi = value.opcode is Opcode.PHI
        return any(is_phi or use.block is not flow.block_of(value) for use in uses)

    shortened = list(filter(is_long_lived, analysis.shortened))
    long_lived = [*(op for op in analysis.forms if analysis.is_wide(op) and is_long_lived(op)), *shortened]
    divisions = [operation for operation in analysis.forms if operation.opcode in DIVISIONS]
    counters = [phi for loop in flow.loops if loop.header not in fixed for phi in loop.header.phis]
    left_wide = (phi for phi in counters if analysis.is_wide(phi) and phi not in analysis.forms)
    if wide := [phi for phi in left_wide if _is_tested_counter(analyses, phi)]:
        names = listed(display_name(function, phi) for phi in wide)
        declined.append(f"not known to fit in {half.bits} bits: {names}")
    done = []
    if long_lived:
        names = listing(function, long_lived)
        done.append(f"{counted(len(long_lived), 'value')} narrowed to {half.bits} bits{names}")
    if divisions:
        done.append(f"{counted(len(divisions), 'division')} narrowed to {half.bits} bits")
    if done:
        _Rewriter(function, analysis, half).run(flow.order, shortened)
    return done


def _is_tested_counter(analyses: Analyses, phi: Operation) -> bool:
    """Whether the phi is compared, before or after its step: only then could a stated bound narrow it."""
    stepped = [
        value for value in phi.operands if (step := produced_by(value, Opcode.ADD)) and phi in step.operands
    ]
    uses = (use for value in (phi, *stepped) for use in analyses.liveness.uses[value])
    return bool(stepped) and any(use.user.opcode is Opcode.COMPARE for use in uses)


class _Rewriter:
    """Puts a narrow copy after each operation that has a narrow form, and leaves the original unused."""

    def __init__(self, function: Function, analysis: NarrowingAnalysis, half: Type) -> None:
        self._function = function
        self._analysis = analysis
        self._half = half
        self._lows: dict[Value, Value] = {}
        self._after: defaultdict[Operation, list[Operation]] = defaultdict(list)
        self._on_entry: list[Operation] = []

    def run(self, blocks: list[Block], shortened: list[Operation]) -> None:
        analysis, function = self._analysis, self._function
        narrowed = {
            operation: self._narrow_copy(operation, form) for operation, form in analysis.forms.items()
        }
        self._lows.update(narrowed.items())
        replaced = {*filter(analysis.is_wide, analysis.forms), *shortened}
        for block in blocks:
            self._extend_uses(block, replaced)
        same: dict[Value, Value] = {}
        for operation, narrow in narrowed.items():
            narrow.operands = [self._low(operand) for operand in operation.operands]
            self._after[operation].append(narrow)
            if operation in function.source_names:
                function.source_names[narrow] = function.source_names[operation]
            if not analysis.is_wide(operation):
                same[operation] = narrow
            if narrow.opcode is Opcode.TRUNC and narrow.type == self._half:
                same[narrow] = narrow.operands[0]
        for block in blocks:
            merged = [op for owner in block.operations for op in (owner, *self._after[owner])]
            block.operations = sorted(merged, key=lambda operation: operation.opcode is not Opcode.PHI)
        blocks[0].operations[:0] = self._on_entry
        function.replace_uses(same)
        remove_dead_values(function)

    def _narrow_copy(self, operation: Operation, form: NarrowForm) -> Operation:
        type = self._half if self._analysis.is_wide(operation) else operation.type
        narrow = Operation(form.opcode, type, [], operation.targets.copy(), form.predicate, form.claims)
        narrow.name, narrow.location = operation.name, operation.location
        if operation.opcode in DIVISIONS:
            narrow.traits |= operation.traits & Trait.FIXED_CLAIMS
        return narrow

    def _extend_uses(self, block: Block, replaced: set[Operation]) -> None:
        builder = Builder([])
        extended: dict[tuple[Value, Opcode], Value] = {}

        def extend(user: Operation, position: int) -> None:
            value = user.operands[position]
            if not isinstance(value, Operation) or value not in replaced or user in self._analysis.forms:
                return
            opcode = self._analysis.extension(user, position)
            assert opcode
            if (value, opcode) not in extended:
                builder.location = user.location
                extended[value, opcode] = builder.emit(opcode, value.type, self._low(value))
            user.operands[position] = extended[value, opcode]

        for operation in block.operations:
            if operation.opcode not in (Opcode.PHI, Opcode.DEBUG):
                for position in range(len(operation.operands)):
                    extend(operation, position)
            if operation is block.terminator:
                for phi in (phi for successor in block.successors for phi in successor.phis):
                    extend(phi, phi.incoming_index(block))
            builder.operations.append(operation)
        block.operations = builder.operations

    def _low(self, value: Value) -> Value:
        """The low half of a value."""
        if not value.type.is_integer or value.type.bits <= self._half.bits:
            return value
        if isinstance(value, Constant):
            return Constant(self._half, value.value)
        if isinstance(value, Undefined):
            return Undefined(self._half, value.poison)
        if value not in self._lows:
            self._lows[value] = self._truncate(value)
        return self._lows[value]

    def _truncate(self, value: Value) -> Value:
        """Truncate a value right after its definition, so that the high half need not outlive it."""
        builder = (
            Builder(self._after[value], value.location)
            if isinstance(value, Operation)
            else Builder(self._on_entry)
        )
        cast = produced_by(value, Opcode.ZEXT, Opcode.SEXT)
        if cast and cast.operands[0].type.bits <= self._half.bits:
            return builder.resize(cast.operands[0], self._half, signed=cast.opcode is Opcode.SEXT)
        return builder.resize(value, self._half)
