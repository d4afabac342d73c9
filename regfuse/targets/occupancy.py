"""Occupancy: how many warps of a kernel are resident at once. Each vendor's package computes it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Occupancy:
    fraction: float
    warps: int  # in a multiprocessor; on AMD, waves in a SIMD
    limited_by: tuple[str, ...]  # each resource that binds, such as "registers" or "shared memory"
    blocks: int = 1  # where they are counted; 0 if the kernel can't launch
