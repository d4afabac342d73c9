"""Launches of CUB's three-way partition, with the tile states that its set-up kernel would have left.

Each part's buffer is exactly as large as that part, so an item in the wrong one is a fault.
"""

import numpy as np

from bench.launches.spec import (
    NULL,
    Argument,
    LaunchFactory,
    LaunchSpec,
    Size,
    blocks_for,
    by_size,
    generator,
    struct,
    zeros,
)

_BLOCK = 320
_TILE_ITEMS = 12 * _BLOCK
_PADDING_TILES = 32  # for a warp that looks back from the first tile
_NOT_YET_SCANNED = 99
_EMPTY_FUNCTOR = {"bytes": "00"}


def _items(size: Size) -> int:
    return by_size(size, 10_000, 1 << 24, 10_500_000)  # none fills its last tile


def _partition(items: int, data: list[Argument], selectors: list[Argument], total_type: str) -> LaunchSpec:
    tiles = blocks_for(items, _TILE_ITEMS)
    states = np.zeros((_PADDING_TILES + tiles, 2), np.uint64)  # a status, and two counts in one word
    states[_PADDING_TILES:, 0] = _NOT_YET_SCANNED
    first_and_last_batch = struct({"u8": [1, 1]}, {total_type: 0}, NULL, NULL)
    return LaunchSpec(
        grid=tiles,
        block=_BLOCK,
        arguments=[*data, zeros("i32", 2), struct(states), *selectors, items, tiles, first_and_last_batch],
    )


def odd_and_even(size: Size) -> LaunchSpec:
    """It was compiled with the same test for the first two parts, so the second stays empty."""
    values = generator(0).integers(1, 1 << 30, _items(size), dtype=np.int32)
    odd = int(np.count_nonzero(values & 1))
    parts = zeros("i32", odd), zeros("i32", 1), zeros("i32", len(values) - odd)
    return _partition(len(values), [values, *parts], [_EMPTY_FUNCTOR] * 2, "i32")


def segments_by_size(size: Size) -> LaunchSpec:
    """The segmented sort's first step: the numbers of the large segments, the small, and the rest."""
    sizes = generator(0).integers(0, 96, _items(size), dtype=np.int32)
    ends = np.cumsum(sizes, dtype=np.int32)
    over, under = 63, 32
    large, little = int(np.count_nonzero(sizes > over)), int(np.count_nonzero(sizes < under))
    rest = len(sizes) - large - little
    counting_from_zero = struct({"u32": 0})
    backwards = struct({"buffer": "u32", "count": rest, "offset": rest})
    selectors = [struct({"i32": bound}, ends - sizes, ends, {"i64": 0}) for bound in (over, under)]
    parts = zeros("u32", large), zeros("u32", little), backwards
    return _partition(len(sizes), [counting_from_zero, *parts], selectors, "i64")


LAUNCHES: dict[str, LaunchFactory] = {
    "cub/u64_DeviceThreeWayPartitionKernel_policy_hub_int_int_P_446b": odd_and_even,
    "cub/seg_DeviceThreeWayPartitionKernel_policy_hub_uint_int_a3a4": segments_by_size,
}
