"""Estimates register pressure: which values hold a per-lane register at each point of a function.

It differs from the passes' `Pressure` in following the hardware where packing has no stake: uniform floats
take per-lane registers, constant offsets are free, and an array that stays out of memory takes its size.
"""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.addresses import address_of
from regfuse.analysis.registers.liveness import Liveness
from regfuse.analysis.registers.pressure import RegisterClass
from regfuse.explanation.findings.coalescing import coalesce_addresses
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.types import FLAG, TypeKind
from regfuse.ssa.values import Argument, Operation, Symbol, Undefined, Value, produced_by


class PressureEstimate:
    """The live ranges of a function's values, and the registers that each takes."""

    def __init__(self, analyses: Analyses, machine: Machine, is_nvidia: bool) -> None:
        self._analyses, self._machine, self._is_nvidia = analyses, machine, is_nvidia
        self.liveness = liveness = Liveness(analyses.flow)  # its own, since it is edited
        coalesce_addresses(liveness, analyses.flow)
        per_lane = self._per_lane()
        self._spans: dict[RegisterClass, dict[Value, list[tuple[int, int]]]] = {k: {} for k in RegisterClass}
        self.registers: dict[Value, int] = {}
        for value in filter(liveness.uses.get, [*analyses.function.arguments, *liveness.point]):
            # NVIDIA reads a kernel's arguments from constant memory, as operands.
            is_free = is_nvidia and isinstance(value, Argument) and analyses.function.is_kernel
            if (
                isinstance(value, Operation | Argument)
                and not is_free
                and not produced_by(value, Opcode.LOCAL)
            ):
                word = RegisterClass.PER_LANE if value in per_lane else RegisterClass.UNIFORM
                kind = RegisterClass.FLAG if value.type == FLAG else word
                self._spans[kind][value] = self._own_spans(value)
                self.registers[value] = self._size(value)

    def hold(self, storage: Operation, size: int, accesses: Collection[Operation]) -> None:
        """Count an array as registers, from its first access to its last and around the loops of those."""
        flow, points = self._analyses.flow, [self.liveness.point[access] for access in accesses]
        for loop in {loop for access in accesses for loop in flow.loops_around(flow.block_of(access))}:
            points += self.liveness.start[loop.header], *map(self.liveness.end, loop.latches)
        if points:
            self._spans[RegisterClass.PER_LANE][storage] = [(min(points), max(points))]
            self.registers[storage] = -(-size * 8 // self._machine.register_bits)

    def totals(self) -> NDArray[np.int64]:
        """The per-lane registers in use at each point."""
        total: NDArray[np.int64] = np.sum([self._overflow(kind) for kind in RegisterClass], axis=0)
        return total

    def live_at(self, point: int) -> list[Value]:
        """The values in per-lane registers. Uniform values and flags count once their own run out."""
        live: list[Value] = []
        for kind, spans in self._spans.items():
            room = self._capacity(kind)
            for value in (v for v, each in spans.items() if any(a <= point <= b for a, b in each)):
                room -= self.registers[value]
                live += [value] if room < 0 else []
        return live

    def _capacity(self, kind: RegisterClass) -> int:
        sizes = {
            RegisterClass.UNIFORM: self._machine.uniform_registers,
            RegisterClass.FLAG: self._machine.flag_registers,
        }
        return sizes.get(kind, 0)

    def _overflow(self, kind: RegisterClass) -> NDArray[np.int64]:
        changes = [0] * (self.liveness.size + 1)
        for value, spans in self._spans[kind].items():
            for first, last in spans:
                changes[first] += self.registers[value]
                changes[last + 1] -= self.registers[value]
        overflow: NDArray[np.int64] = np.maximum(0, np.cumsum(changes[:-1]) - self._capacity(kind))
        return overflow

    def _own_spans(self, value: Value) -> list[tuple[int, int]]:
        """A part of a vector or struct stays in the registers of the whole for as long as that lives."""
        spans = self.liveness.spans(value)
        if not (part := produced_by(value, Opcode.OPAQUE, Opcode.LANE)) or len(part.operands) != 1:
            return spans
        whole = part.operands[0]
        if (
            whole.type.kind is not TypeKind.OTHER
            or whole.type.bits <= value.type.bits
            or whole not in self.liveness.uses
        ):
            return spans
        for start, end in self.liveness.spans(whole):
            spans = [(end + 1 if start <= first <= end else first, last) for first, last in spans]
        return [(first, last) for first, last in spans if first <= last]

    def _size(self, value: Value) -> int:
        if value.type.kind is TypeKind.POINTER:
            base = address_of(value).base
            # Back ends find out that these are in shared or local memory, where 32 bits do.
            if isinstance(base, Symbol) or produced_by(base, Opcode.LOCAL):
                return 1
        size = 0 if value.type.is_handle else self._machine.registers_for(value.type)
        if size > 2 and (step := produced_by(value, Opcode.OPAQUE)) and Trait.READS not in step.traits:
            # A vector that is being filled in, or that repeats one value, holds no more than went into it.
            sources = [each for each in step.operands if isinstance(each, Operation | Argument)]
            if sources and any(
                isinstance(each, Undefined) or each.type == value.type for each in step.operands
            ):
                return min(size, sum(self.registers.get(each, 1) for each in sources))
        return size

    def _per_lane(self) -> set[Value]:
        """Scalar units do no float arithmetic, and NVIDIA's load nothing but constants."""
        uniformity, uses = self._analyses.uniformity, self.liveness.uses
        pending = [v for v in uses if not uniformity.is_uniform(v) or self._needs_vector_unit(v)]
        found = set(pending)
        while pending:
            users: Iterable[Operation] = (use.user for use in uses.get(pending.pop(), ()))
            fresh = {user for user in users if user not in found and Trait.UNIFORM not in user.traits}
            found |= fresh
            pending += fresh
        return found

    def _needs_vector_unit(self, value: Value) -> bool:
        if not isinstance(value, Operation):
            return False
        if value.opcode is Opcode.LOAD:
            base = address_of(value.operands[0]).base
            return self._is_nvidia and not (isinstance(base, Argument) and "byval" in str(base.payload))
        is_computed = value.opcode is Opcode.OPAQUE and len(value.operands) > 1
        return is_computed and value.type.kind is TypeKind.OTHER
