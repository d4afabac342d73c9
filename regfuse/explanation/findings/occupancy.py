"""Finds the next higher occupancy, and the registers or shared memory that it would take to reach it."""

from bisect import bisect_left
from dataclasses import replace

from regfuse.explanation.model import OccupancyStep
from regfuse.search.cost_model.model import CostModel
from regfuse.targets.backend import Resources


def next_step(cost_model: CostModel, used: Resources, dynamic_shared_bytes: int) -> OccupancyStep | None:
    """None where neither fewer registers nor less shared memory would let more warps in."""

    def fraction(registers: int, freed: int) -> float:
        smaller = replace(used, registers=registers, shared_bytes=used.shared_bytes - freed, waves=None)
        return cost_model.occupancy(smaller).fraction

    now, shared = cost_model.occupancy(used).fraction, used.shared_bytes + dynamic_shared_bytes
    freed = bisect_left(range(shared + 1), True, key=lambda size: fraction(1, size) > now)
    if freed > shared:
        return None
    registers = next(count for count in range(max(1, used.registers), 0, -1) if fraction(count, freed) > now)
    if not freed and registers == used.registers:  # the back end's scheduler spent what was there
        return None
    return OccupancyStep(
        occupancy=fraction(registers, freed), registers=registers, shared_bytes_to_free=freed
    )
