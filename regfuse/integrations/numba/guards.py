"""The guard of a specialized build: what it assumes of its launches, in a form that is cheap to check.

Sizes are rounded up to a few classes, so that one build serves many launches.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from regfuse.integrations.acceptance import SizeClass, size_class

Dimensions = tuple[int, int, int]

# The products of the first and third, and of the second with itself, fit in a signed 32-bit word; so does
# the sum of two of the last. The first two also let a count take a quarter or a half of a register.
_CLASSES = (2**8 - 1, 2**15 - 1, 2**23 - 1, 2**30 - 1)


@dataclass(frozen=True)
class NumbaLaunch:
    device: Any
    stream: Any
    grid: Dimensions
    block: Dimensions
    shared_bytes: int
    values: Sequence[Any]  # as they go to the driver


@dataclass(frozen=True, kw_only=True)
class LaunchGuard:
    """The default guard admits every launch."""

    block: Dimensions | None = None
    most_shared_bytes: int | None = None
    most_blocks: int | None = None  # along x; the hardware allows the other axes only 16 bits
    size: SizeClass | None = None  # that a timing holds for
    integers: tuple[int, ...] = ()  # the positions of the arguments that count in it
    # The arguments that are known to lie between zero and a limit, by their position among the parameters.
    limits: tuple[tuple[int, int], ...] = ()

    def admits(self, grid: Dimensions, block: Dimensions, shared_bytes: int, values: Sequence[Any]) -> bool:
        if self.block is not None and self.block != block:
            return False
        if self.most_shared_bytes is not None and shared_bytes > self.most_shared_bytes:
            return False
        if self.most_blocks is not None and grid[0] > self.most_blocks:
            return False
        if self.size is not None and self.size != size_class(grid, _numbers(values, self.integers)):
            return False
        for position, limit in self.limits:
            value = values[position]
            if not 0 <= getattr(value, "value", value) <= limit:  # Numba wraps scalars in ctypes
                return False
        return True

    def covering(self, earlier: "LaunchGuard") -> "LaunchGuard":
        """Widen the limits to the earlier guard's, so that sizes that vary soon stop causing builds."""
        before = dict(earlier.limits)
        is_grid_known = self.most_blocks is not None and earlier.most_blocks is not None
        return LaunchGuard(
            block=self.block,
            most_shared_bytes=self.most_shared_bytes,
            most_blocks=self.most_blocks if is_grid_known else None,
            size=self.size,
            integers=self.integers,
            limits=tuple((n, max(limit, before[n])) for n, limit in self.limits if n in before),
        )


def guard_for(
    grid: Dimensions, block: Dimensions, shared_bytes: int, values: Sequence[Any], integers: Sequence[int]
) -> LaunchGuard:
    """The tightest guard that admits a launch. `integers` has the positions of those that are read."""
    numbers = _numbers(values, integers)
    classes = zip(integers, map(_class_of, numbers), strict=True)
    most_blocks = _CLASSES[-1] // block[0]
    return LaunchGuard(
        block=block,
        most_shared_bytes=shared_bytes,
        most_blocks=most_blocks if grid[0] <= most_blocks else None,
        size=size_class(grid, numbers),
        integers=tuple(integers),
        limits=tuple((position, limit) for position, limit in classes if limit),
    )


def _numbers(values: Sequence[Any], positions: Sequence[int]) -> list[int]:
    return [int(getattr(values[n], "value", values[n])) for n in positions]


def _class_of(value: int) -> int | None:
    return next((limit for limit in _CLASSES if 0 <= value <= limit), None)
