"""Makes a kernel record what its integers really are, to hold against what the analyses say of them.

A range says nothing of poison, so each integer gets a shadow flag that tracks it by LLVM's rules.
The claims themselves are dropped, which leaves the compiler nothing to exploit.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from regfuse.analysis.manager import Analyses
from regfuse.analysis.ranges.domain import Range
from regfuse.formats.llvm.reader.instructions import LlvmSpelling
from regfuse.ssa.builder import Builder
from regfuse.ssa.evaluate import SHIFTS
from regfuse.ssa.opcodes import Opcode, Predicate, Trait
from regfuse.ssa.types import FLAG, VOID, all_ones, integer
from regfuse.ssa.values import Constant, Operation, Undefined

_WIDE = integer(64)
_CLEAN = Constant(FLAG, 0)
_RUNTIME = (Path(__file__).parent / "observer.ll").read_text()
_FIELDS = ("runs", "umin", "umax", "smin", "smax", "any", "all", "varies")
_RECORD = np.dtype([(name, "i8" if name in ("smin", "smax") else "u8") for name in _FIELDS])


@dataclass(frozen=True)
class Expectation:
    kind: str
    what: str
    values: Range

    def is_met_by(self, record):
        values, mask = self.values, all_ones(self.values.bits)
        seen = {name: int(record[name]) for name in _RECORD.names}
        return (
            values.umin <= seen["umin"] & mask
            and seen["umax"] & mask <= values.umax
            and values.smin <= seen["smin"]
            and seen["smax"] <= values.smax
            and not seen["any"] & values.zeros
            and not ~seen["all"] & values.ones
            and not seen["varies"]
        )


def observed(module):
    """The module's text with observations added, and what is expected of each."""
    expectations, functions = [], {name: function.copy() for name, function in module.functions.items()}
    for function in functions.values():
        Observer(Analyses(function), expectations)
    return module.write(functions).decode() + _RUNTIME.replace("SITES", str(len(expectations))), expectations


def records(outcome):
    return np.frombuffer(outcome.variables["records"], _RECORD)


class Observer:
    def __init__(self, analyses, expectations):
        self._analyses, self._expectations = analyses, expectations
        flow = analyses.flow
        # Every analysis is asked before anything changes.
        self._ranges, self._uniformity = analyses.ranges, analyses.uniformity
        self._phis = {block: block.phis for block in flow.order}
        integers = [phi for phis in self._phis.values() for phi in phis if phi.type.is_integer]
        self._shadows = {phi: Operation(Opcode.PHI, FLAG, [], phi.targets.copy()) for phi in integers}
        self._trips = {loop: Operation(Opcode.PHI, _WIDE) for loop in flow.loops}
        for block in flow.order:
            self._visit(block)
        for phi in integers:
            self._shadows[phi].operands = [self._shadow(operand) for operand in phi.operands]

    def _visit(self, block):
        flow, phis = self._analyses.flow, self._phis[block]
        body = block.operations[len(phis) :]
        block.operations = phis + [self._shadows[phi] for phi in phis if phi in self._shadows]
        builder = self._builder = Builder(block.operations)
        if loop := flow.loop_headed_by(block):
            self._count_trips(loop)
        # Threads are together here when they are on the same trip of each loop around the block.
        self._moment = Constant(_WIDE, 1)
        for around in flow.loops_around(block):
            self._moment = builder.add(builder.mul(self._moment, 1009), self._trips[around])
        for phi in phis:
            self._observe_definition(phi)
        for operation in body:
            for position in range(len(operation.operands) * (operation.opcode is not Opcode.DEBUG)):
                self._observe_use(operation, position, _CLEAN)
            if operation is body[-1]:
                self._observe_edges(block, operation)
            block.operations.append(operation)
            if operation.type.is_integer:
                self._shadows[operation] = self._poisoned(operation)
                operation.traits &= ~Trait.CLAIMS
                self._observe_definition(operation)

    def _count_trips(self, loop):
        trips = self._trips[loop]
        loop.header.operations.append(trips)
        following = self._builder.add(trips, 1)
        trips.targets = [
            block for block in self._analyses.function.blocks if loop.header in self._after(block)
        ]
        trips.operands = [following if source in loop else Constant(_WIDE, 0) for source in trips.targets]
        if (most := self._ranges.most_back_edges(loop)) is not None:
            self._observe("trips", f"back edges of {loop}", trips, Range.within(64, (0, most)), _CLEAN)

    def _after(self, block):
        return self._analyses.flow.graph.successors(block) if block in self._phis else ()

    def _observe_definition(self, value):
        if value.type.is_integer:
            values = self._ranges.of(value)
            if self._analyses.function.is_kernel and self._uniformity.is_uniform(value):
                self._observe("uniform", repr(value), value, values, self._shadow(value), self._moment)
            if values != Range.full(values.bits):
                self._observe("definition", repr(value), value, values, self._shadow(value))

    def _observe_use(self, user, position, is_skipped):
        value = user.operands[position]
        if value.type.is_integer and not isinstance(value, Constant | Undefined):
            values = self._ranges.at(user, position)
            if values != self._ranges.of(value):
                ignored = self._builder.or_(self._shadow(value), is_skipped)
                self._observe("use", f"operand {position} of {user!r}", value, values, ignored)

    def _observe_edges(self, block, branch):
        builder = self._builder
        for target in dict.fromkeys(branch.targets):
            is_skipped = Constant(FLAG, branch.targets[0] is not target)
            cases = (0,) if branch.opcode is Opcode.BRANCH else branch.detail or range(1, len(branch.targets))
            for case, destination in zip(cases, branch.targets[1:], strict=True):
                matches = builder.compare(Predicate.EQ, branch.operands[0], case)
                is_skipped = builder.select(matches, Constant(FLAG, destination is not target), is_skipped)
            for phi in self._phis[target]:
                self._observe_use(phi, phi.targets.index(block), is_skipped)

    def _observe(self, kind, what, value, values, ignored, moment=None):
        if value.type.bits <= 64:
            wide = self._builder.freeze(self._builder.resize(value, _WIDE, signed=True))
            call = f"call void @observe(i64 {len(self._expectations)}, i64 {{0}}, i1 {{1}}, i64 {{2}})"
            operands = [wide, ignored, moment or Constant(_WIDE, 0)]
            self._builder.operations.append(
                Operation(Opcode.OPAQUE, VOID, operands, payload=LlvmSpelling(call))
            )
            self._expectations.append(Expectation(kind, f"{what} in {self._analyses.function.name}", values))

    def _shadow(self, value):
        return Constant(FLAG, 1) if isinstance(value, Undefined) else self._shadows.get(value, _CLEAN)

    def _poisoned(self, operation):
        builder, shadows = self._builder, list(map(self._shadow, operation.operands))
        if operation.opcode is Opcode.FREEZE:
            return _CLEAN
        if operation.opcode is Opcode.SELECT:
            shadows = [shadows[0], builder.select(builder.freeze(operation.operands[0]), *shadows[1:])]
        result = _CLEAN
        for flag in [*shadows, *map(builder.freeze, self._broken_claims(operation))]:
            result = builder.or_(result, flag)
        return result

    def _broken_claims(self, operation):
        builder, opcode, operands = self._builder, operation.opcode, operation.operands
        if opcode in SHIFTS:
            yield builder.compare(Predicate.UGE, operands[1], operation.type.bits)
        for claim, signed in (Trait.NO_UNSIGNED_WRAP, False), (Trait.NO_SIGNED_WRAP, True):
            if claim in operation.traits:
                double = integer(2 * operands[0].type.bits)
                wide = [builder.resize(operand, double, signed) for operand in operands]
                exact = wide[0] if opcode is Opcode.TRUNC else builder.binary(opcode, *wide)
                plain = builder.emit(opcode, operation.type, *operands)
                yield builder.compare(Predicate.NE, exact, builder.resize(plain, double, signed))
        if Trait.EXACT in operation.traits:
            undone = builder.binary(Opcode.SHL if opcode in SHIFTS else Opcode.MUL, operation, operands[1])
            yield builder.compare(Predicate.NE, undone, operands[0])
        if Trait.DISJOINT in operation.traits:
            yield builder.compare(Predicate.NE, builder.and_(*operands), 0)
        if Trait.NON_NEGATIVE in operation.traits:
            yield builder.compare(Predicate.SLT, operands[0], 0)
        if Trait.SAME_SIGN in operation.traits:
            yield builder.compare(Predicate.SLT, builder.xor(*operands), 0)
