"""Estimates register pressure at each point. It guides proposals; only a back end knows the real count."""

from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from regfuse.analysis.registers.liveness import Liveness
from regfuse.analysis.uniformity import Uniformity
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import FLAG
from regfuse.ssa.values import Value, produced_by


class RegisterClass(Enum):
    PER_LANE = auto()
    UNIFORM = auto()
    FLAG = auto()


def register_class(value: Value, uniformity: Uniformity) -> RegisterClass:
    if value.type == FLAG:
        return RegisterClass.FLAG
    return RegisterClass.UNIFORM if uniformity.is_uniform(value) else RegisterClass.PER_LANE


class Pressure:
    """The per-lane registers in use at each of the liveness's points, by class and in total."""

    def __init__(self, liveness: Liveness, uniformity: Uniformity, machine: Machine) -> None:
        changes = {kind: [0] * (liveness.size + 1) for kind in RegisterClass}
        for value in list(liveness.uses):
            if not produced_by(value, Opcode.LOCAL):
                registers = machine.registers_for(value.type)
                of_class = changes[register_class(value, uniformity)]
                for stretch in liveness.points(value).stretches():
                    of_class[stretch.start] += registers
                    of_class[stretch.stop] -= registers
        capacity = {
            RegisterClass.PER_LANE: 0,
            RegisterClass.UNIFORM: machine.uniform_registers,
            RegisterClass.FLAG: machine.flag_registers,
        }
        # What each class takes of the per-lane registers, which are the ones that limit occupancy.
        self.overflow: dict[RegisterClass, NDArray[np.int64]] = {
            kind: np.maximum(0, np.cumsum(changes[kind][:-1]) - capacity[kind]) for kind in RegisterClass
        }
        self.total: NDArray[np.int64] = np.sum(list(self.overflow.values()), axis=0)
