"""Merges the pointer induction variables of a loop into one offset, for all that step alike.

    loop { load p ; load q ; p += 4 ; q += 8 }    =>    loop { load p + 4 * n ; load q + 8 * n ; n += 1 }

This undoes strength reduction. The offset is as wide as an address, so each pointer keeps its value;
narrowing.py, which calls this, then narrows it.
"""

from collections import Counter, defaultdict
from math import gcd
from typing import NamedTuple

from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.addresses import Address, address_of
from regfuse.passes.arrays.emit import pointer_add
from regfuse.ssa.builder import Builder
from regfuse.ssa.loops import Loop
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import TypeKind, integer
from regfuse.ssa.values import Constant, Operation, Value, produced_by

_OFFSET = integer(64)


class _Direction(NamedTuple):
    """A step with its common factor taken out: pointers to bytes and to words can count together."""

    constant: int
    terms: frozenset[tuple[Value, int]]


class _Induction(NamedTuple):
    """A pointer that advances by a step on each trip."""

    phi: Operation
    start: Value
    step: Address
    scale: int  # the step is this many times its direction


def share_offsets(analyses: Analyses, machine: Machine, loops: list[Loop]) -> list[Operation]:
    """Rewrite these loops where that saves a register. Returns the pointers that they no longer carry."""
    groups = [
        (loop, inductions)
        for loop in loops
        for inductions in _find_inductions(loop, machine).values()
        if len(inductions) > 1 or _stays_narrow(analyses, machine, loop, inductions[0])
    ]
    replacements: dict[Value, Value] = {}
    for loop, inductions in groups:
        replacements |= _rewrite(loop, inductions, machine)
    carried = [induction.phi for _, inductions in groups for induction in inductions]
    analyses.function.replace_uses(replacements)
    analyses.function.erase(carried)
    return carried


def _find_inductions(loop: Loop, machine: Machine) -> dict[_Direction, list[_Induction]]:
    inductions: defaultdict[_Direction, list[_Induction]] = defaultdict(list)
    for phi in loop.header.phis:
        if phi.type.kind is not TypeKind.POINTER or machine.registers_for(phi.type) == 1:
            continue
        start, *other_starts = {value for value, source in phi.incoming() if source not in loop}
        following, *others = {value for value, source in phi.incoming() if source in loop}
        if other_starts or others or (step := address_of(following)).base is not phi:
            continue
        weights = _weights(step)
        if scale := gcd(step.constant, *weights.values()):
            scale = -scale if step.constant < 0 else scale
            terms = frozenset((value, weight // scale) for value, weight in weights.items())
            inductions[_Direction(step.constant // scale, terms)].append(_Induction(phi, start, step, scale))
    return inductions


def _stays_narrow(analyses: Analyses, machine: Machine, loop: Loop, induction: _Induction) -> bool:
    """Whether a pointer by itself is better off as a narrow offset from what all threads share."""
    origin = address_of(induction.start).base
    if produced_by(origin, Opcode.PHI) or not analyses.uniformity.is_uniform(origin):
        return False
    trips = analyses.ranges.most_back_edges(loop)
    longest = max(map(abs, analyses.ranges.offsets(induction.step))) // abs(induction.scale)
    return trips is not None and (trips * longest).bit_length() < machine.register_bits


def _rewrite(loop: Loop, inductions: list[_Induction], machine: Machine) -> dict[Value, Value]:
    header, first = loop.header, inductions[0]
    offset = Operation(Opcode.PHI, _OFFSET, targets=first.phi.targets.copy(), name="offset")
    for source in offset.targets:
        value: Value = Constant(_OFFSET, 0)
        if source in loop:
            builder = Builder([], source.terminator.location)
            value = builder.add(offset, _direction(builder, first))
            source.operations[-1:-1] = builder.operations
        offset.operands.append(value)

    builder = Builder([], first.phi.location)
    # Unpinned, the back end would see that the addresses advance evenly, and carry them again.
    count = builder.pin(offset) if machine.optimizer_undoes_packing else offset
    pointers: dict[Value, Value] = {
        induction.phi: pointer_add(builder, induction.start, builder.mul(count, induction.scale))
        for induction in inductions
    }
    end = len(header.phis)
    header.operations[end:end] = [offset, *builder.operations]
    return pointers


def _direction(builder: Builder, induction: _Induction) -> Value:
    total: Value = Constant(_OFFSET, induction.step.constant // induction.scale)
    for value, weight in _weights(induction.step).items():
        index = builder.resize(value, _OFFSET, signed=True)
        total = builder.add(builder.mul(index, weight // induction.scale), total)
    return total


def _weights(step: Address) -> Counter[Value]:
    weights: Counter[Value] = Counter()
    for term in step.terms:
        weights[term.value] += term.stride
    return weights
