"""Launches of ggml's quantized matrix products: M x K weights times K x N activations."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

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

_READ_AHEAD_BYTES = 1 << 16  # ggml pads its tensors, and its kernels count on that
_WEIGHT_TILE_BYTES = {"Q2_K": 51200, "Q4_K": 38912, "Q6_K": 38912, "Q8_0": 38912}
_TILE_ROWS = 128
_ACTIVATION_BLOCK_BYTES = 144  # for 128 values


def quantized(size: int, seed: int) -> NDArray[np.uint8]:
    """Random blocks of any quantized type. The mask keeps every scale finite and under 1."""
    words = generator(seed).bit_generator.random_raw((size + _READ_AHEAD_BYTES + 7) // 8)
    return words.view(np.uint8) & np.uint8(0x3B)


def divisor(value: int) -> Argument:
    """With the multiplier and shift by which ggml's `fastdiv` divides."""
    shift = (value - 1).bit_length()
    return struct({"u32": [(((1 << shift) - value) << 32) // value + 1, shift, value]})


_ONE_BATCH = (divisor(1), 0, 0, 0)  # a count of channels or samples, and three strides along it


def matrix_product(weights: str, tile_columns: int, size: Size, missing_rows: int = 0) -> LaunchSpec:
    # One block for each tile of the result, so that no second kernel has partial sums to add up.
    row_tiles, depth = (1, 512) if size == "small" else (264, 4096)
    rows = row_tiles * _TILE_ROWS - missing_rows
    tokens = {8: (8, 5), 32: (32, 27)}.get(tile_columns, (512, 360))  # narrow tiles serve short batches
    columns = by_size(size, tile_columns, *tokens)
    column_tiles = blocks_for(columns, tile_columns)
    blocks_in_row = depth // (32 if weights == "Q8_0" else 256)
    activation_tile_bytes = -(-_ACTIVATION_BLOCK_BYTES * tile_columns // 1024) * 1024
    return LaunchSpec(
        grid=row_tiles * column_tiles,
        block=(32, 8),
        shared_bytes=4 * tile_columns + _WEIGHT_TILE_BYTES[weights] + activation_tile_bytes,
        arguments=[
            quantized(rows * depth * 9 // 8, seed=0),
            quantized(columns * depth // 128 * _ACTIVATION_BLOCK_BYTES, seed=1),
            *(NULL, NULL, zeros("f32", columns, rows), NULL, NULL),
            *(divisor(blocks_in_row), rows, columns, blocks_in_row, columns, rows),
            *(divisor(1), *_ONE_BATCH) * 2,
            divisor(column_tiles),
        ],
    )


def vector_product(columns: int, size: Size) -> LaunchSpec:
    """The number of tokens is compiled in, so what varies between calls is the matrix of weights."""
    rows, depth = by_size(size, (16, 1024), (32768, 4096), (22016, 4096))
    nothing_fused = {"bytes": "00" * 48}
    return LaunchSpec(
        grid=rows // 2,
        block=(32, 4 if columns <= 4 else 2),
        arguments=[
            quantized(rows * depth, seed=0),
            quantized(columns * depth // 32 * 36, seed=1),
            *(NULL, nothing_fused, zeros("f32", columns, rows)),
            *(depth, divisor(1), depth // 256, depth // 32, rows),
            *_ONE_BATCH * 2,
            0,
        ],
    )


LAUNCHES: dict[str, LaunchFactory] = {
    **{
        f"ggml/mul_mat_q_{weights}_{columns}_F": partial(matrix_product, weights, columns)
        for weights, columns in [
            *(("Q4_K", columns) for columns in (8, 32, 64, 128)),
            *((weights, 64) for weights in ("Q6_K", "Q2_K", "Q8_0")),
        ]
    },
    **{
        f"ggml/mul_mat_vec_q_{weights}_{columns}_F_F_F": partial(vector_product, columns)
        for weights, columns in [("Q3_K", 4), ("Q6_K", 4), ("Q4_K", 8), ("IQ3_S", 4), ("Q4_K", 4)]
    },
    # This one checks its bounds, so its last tile is left short.
    "ggml/mul_mat_q_Q4_K_128_T": partial(matrix_product, "Q4_K", 128, missing_rows=32),
}
