"""Turns the pointers that a loop carries into their starts plus offsets, one for all that step alike.

Offsets are as wide as addresses, so each pointer keeps its value; narrowing them is a separate step.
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
    """A step with its common factor taken out: walks over bytes and over words can count together."""

    constant: int
    terms: frozenset[tuple[Value, int]]


class _Walk(NamedTuple):
    phi: Operation
    start: Value
    step: Address
    scale: int  # the step is this many times its direction


def share_offsets(analyses: Analyses, machine: Machine, loops: list[Loop]) -> list[Operation]:
    """Rewrites these loops where that saves a register. Returns the pointers that they no longer carry."""
    groups = [
        (loop, walks)
        for loop in loops
        for walks in _walks(loop, machine).values()
        if len(walks) > 1 or _stays_narrow(analyses, machine, loop, walks[0])
    ]
    replacements: dict[Value, Value] = {}
    for loop, walks in groups:
        replacements |= _rewrite(loop, walks, machine)
    carried = [walk.phi for _, walks in groups for walk in walks]
    analyses.function.replace_uses(replacements)
    analyses.function.erase(carried)
    return carried


def _walks(loop: Loop, machine: Machine) -> dict[_Direction, list[_Walk]]:
    walks: defaultdict[_Direction, list[_Walk]] = defaultdict(list)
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
            walks[_Direction(step.constant // scale, terms)].append(_Walk(phi, start, step, scale))
    return walks


def _stays_narrow(analyses: Analyses, machine: Machine, loop: Loop, walk: _Walk) -> bool:
    """Whether a pointer by itself is better off as a narrow offset from what all threads share."""
    origin = address_of(walk.start).base
    if produced_by(origin, Opcode.PHI) or not analyses.uniformity.is_uniform(origin):
        return False
    trips = analyses.ranges.most_back_edges(loop)
    longest = max(map(abs, analyses.ranges.offsets(walk.step))) // abs(walk.scale)
    return trips is not None and (trips * longest).bit_length() < machine.register_bits


def _rewrite(loop: Loop, walks: list[_Walk], machine: Machine) -> dict[Value, Value]:
    header, first = loop.header, walks[0]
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
        walk.phi: pointer_add(builder, walk.start, builder.mul(count, walk.scale)) for walk in walks
    }
    end = len(header.phis)
    header.operations[end:end] = [offset, *builder.operations]
    return pointers


def _direction(builder: Builder, walk: _Walk) -> Value:
    total: Value = Constant(_OFFSET, walk.step.constant // walk.scale)
    for value, weight in _weights(walk.step).items():
        index = builder.resize(value, _OFFSET, signed=True)
        total = builder.add(builder.mul(index, weight // walk.scale), total)
    return total


def _weights(step: Address) -> Counter[Value]:
    weights: Counter[Value] = Counter()
    for term in step.terms:
        weights[term.value] += term.stride
    return weights
