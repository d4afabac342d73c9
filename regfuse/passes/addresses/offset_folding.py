"""Rebuilds addresses as a few common bases plus constant offsets, which instructions encode for free.

    load p + 4 * sext(i) ; load p + 4 * sext(i + 1)    =>    b = p + 4 * i ; load b ; load b + 4

An unrolled loop leaves hundreds of hoisted addresses that differ only by constants, buried under products
and extensions. Each is reassociated into a chain of sums, with what most of them share first. LLVM's
SeparateConstOffsetFromGEP is similar.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from regfuse.analysis.floats.rounding_hazards import blocks_deciding_rounding
from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.affine import WIDEST, AffineForm, Atom, Term
from regfuse.analysis.memory.affine_analysis import AffineForms
from regfuse.analysis.poison import possibly_undefined
from regfuse.passes.result import PassResult
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import Opcode, Scaling
from regfuse.ssa.transforms.code_motion import FloatingBuilder
from regfuse.ssa.transforms.common_subexpressions import eliminate_common_subexpressions
from regfuse.ssa.transforms.dead_code import remove_dead_values, remove_unreachable_blocks
from regfuse.ssa.types import Type, integer
from regfuse.ssa.values import Constant, Operation, Value, produced_by
from regfuse.support.wording import counted

_NARROW, _WIDE = integer(32), integer(WIDEST)
_MOST_TERMS = 32  # a longer walk starts from a new base: each address costs time for all of its terms


@dataclass(frozen=True, kw_only=True)
class FoldOffsets:
    hoist: bool = True  # whether bases are computed in front of loops, or at their uses

    def run(self, function: Function, machine: Machine) -> PassResult:
        if not machine.has_byte_addresses:
            return PassResult()
        remove_unreachable_blocks(function)
        eliminate_common_subexpressions(function)
        analyses = Analyses(function)
        fixed = blocks_deciding_rounding(analyses)
        editable = [op for block in analyses.flow.order if block not in fixed for op in block.operations]
        steps = dict.fromkeys(filter(_is_step, editable))
        known = _addresses(analyses, steps, machine)
        users = [
            operation
            for operation in editable
            if operation not in steps and operation.opcode is not Opcode.DEBUG
            if any(operand in known for operand in operation.operands if isinstance(operand, Operation))
        ]
        addresses = {
            pointer: known[pointer] for user in users for pointer in user.operands if pointer in known
        }
        bases = {(base, form.terms) for base, form in addresses.values()}
        if len(bases) == len(addresses):
            return PassResult()

        emitter = _Emitter(analyses.flow, Counter((base, term) for base, terms in bases for term in terms))
        rebuilt = {
            pointer: emitter.address(base, form, _wraps(base, machine))
            for pointer, (base, form) in addresses.items()
        }
        for user in users:
            user.operands = [rebuilt.get(operand, operand) for operand in user.operands]

        def may_hoist(operation: Operation, loop: Loop) -> bool:
            return loop.header in fixed or (self.hoist and operation not in emitter.constant_steps)

        emitter.builder.place(analyses.flow, users, may_hoist)
        remove_dead_values(function)
        return PassResult(
            True, [f"{len(addresses)} addresses became constant offsets from {counted(len(bases), 'base')}"]
        )


def _is_step(operation: Operation) -> bool:
    """Whether this adds to a pointer, rather than casting it."""
    return operation.opcode is Opcode.OFFSET and operation.type == operation.operands[0].type


def _wraps(pointer: Value, machine: Machine) -> bool:
    return machine.has_narrow_addresses and pointer.type.bits == _NARROW.bits


def _addresses(
    analyses: Analyses, steps: Iterable[Operation], machine: Machine
) -> dict[Value, tuple[Value, AffineForm]]:
    """Where each step leads, as a base and the bytes from there. Local storage is left to other passes."""
    forms = AffineForms(analyses.ranges, possibly_undefined(analyses.function))
    known: dict[Value, tuple[Value, AffineForm]] = {}
    for step in steps:
        pointer, *indices = step.operands
        assert isinstance(step.detail, Scaling)
        if all(index.type.bits <= WIDEST for index in indices):
            base, form = known.get(pointer, (pointer, AffineForm()))
            if len(form.terms) > _MOST_TERMS:
                base, form = pointer, AffineForm()
            bits = _NARROW.bits if _wraps(step, machine) else WIDEST
            for index, stride in zip(indices, step.detail.strides, strict=True):
                is_whole = index.type.bits == bits
                form = form.plus(forms.wrapping(index) if is_whole else forms.sign_extended(index), stride)
            known[step] = base, form.plus(AffineForm(step.detail.constant)).wrapped(bits)
    return {step: (base, form) for step, (base, form) in known.items() if not produced_by(base, Opcode.LOCAL)}


class _Emitter:
    """Emits the arithmetic of addresses from their affine forms."""

    def __init__(self, flow: ControlFlow, use_counts: Counter[tuple[Value, Term]]) -> None:
        self.builder = FloatingBuilder()
        self.constant_steps: set[Value] = set()  # last steps, which cost less to repeat than to hold
        self._flow = flow
        self._use_counts = use_counts
        self._values: dict[Atom, Value] = {}
        self._depths: dict[Atom, int] = {}

    def address(self, base: Value, form: AffineForm, wraps: bool) -> Value:
        self._prepare(form)
        # What is most often shared comes first, and of that, what changes least, so that it can be hoisted.
        ordered = sorted(form.terms, key=lambda term: (-self._use_counts[base, term], self._depths[term[0]]))
        pointer = base
        for group in [[term] for term in ordered] if wraps else self._groups(ordered):
            offset = self._sum(0, group, _NARROW) if wraps else self._group_sum(group)
            pointer = self.builder.emit(Opcode.OFFSET, base.type, pointer, offset, detail=Scaling(0, (1,)))
        if form.constant:
            pointer = self.builder.emit(Opcode.OFFSET, base.type, pointer, detail=Scaling(form.constant))
            self.constant_steps.add(pointer)
        return pointer

    def _groups(self, terms: list[Term]) -> list[list[Term]]:
        """Runs of terms whose sum fits a narrow register, and by themselves those that don't."""
        groups: list[list[Term]] = []
        for term in terms:
            if groups and AffineForm(0, (*groups[-1], term)).fits(_NARROW.bits, signed=True):
                groups[-1].append(term)
            else:
                groups.append([term])
        return groups

    def _group_sum(self, terms: list[Term]) -> Value:
        return self._sum(
            0, terms, _NARROW if AffineForm(0, tuple(terms)).fits(_NARROW.bits, signed=True) else _WIDE
        )

    def _value(self, form: AffineForm, type: Type) -> Value:
        terms = sorted(form.terms, key=lambda term: self._depths[term[0]])
        if type.bits <= _NARROW.bits:
            return self._sum(form.constant, terms, type)
        total: Value = Constant(type, 0)
        for group in self._groups(terms):
            total = self.builder.add(self.builder.resize(self._group_sum(group), type, signed=True), total)
        return self.builder.add(total, form.constant)

    def _sum(self, constant: int, terms: list[Term], type: Type) -> Value:
        builder = self.builder
        total: Value = Constant(type, 0)
        for atom, weight in terms:
            value = builder.resize(self._values[atom], type, atom.signed)
            is_shift = weight > 0 and weight.bit_count() == 1 and weight.bit_length() <= type.bits
            total = builder.add(
                builder.shl(value, weight.bit_length() - 1) if is_shift else builder.mul(value, weight), total
            )
        return builder.add(total, constant)

    def _prepare(self, form: AffineForm) -> None:
        """Emit the atoms under a form. Each is numbered after those that it is made of."""
        found, pending = set[Atom](), [atom for atom, _ in form.terms]
        while pending:
            if (atom := pending.pop()) not in found and atom not in self._values:
                found.add(atom)
                pending += (inner for operand in atom.operands for inner, _ in operand.terms)
        for atom in sorted(found, key=lambda atom: atom.number):
            if atom.opcode:
                left, right = (self._value(operand, integer(atom.values.bits)) for operand in atom.operands)
                self._values[atom] = self.builder.binary(atom.opcode, left, right)
                self._depths[atom] = max(
                    self._depths[a] for operand in atom.operands for a, _ in operand.terms
                )
            elif source := atom.source:
                self._values[atom] = source
                self._depths[atom] = (
                    self._flow.depth(self._flow.block_of(source)) if isinstance(source, Operation) else 0
                )
