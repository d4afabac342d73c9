"""Launches of ExLlamaV2's decoders. What varies between calls is the matrix, or the length of the context."""

import numpy as np

from bench.launches.spec import (
    Argument,
    LaunchFactory,
    LaunchSpec,
    Size,
    blocks_for,
    by_size,
    generator,
    uniform,
    zeros,
)

_TILE = 128
_PAGE_TOKENS = 256


def _matrix(size: Size) -> tuple[int, int]:
    return by_size(size, (256, 640), (4096, 14336), (4096, 8960))


def _packed(bits: int) -> Argument:
    return uniform("u32", bits // 32, high=2**32 - 1)


def _row_order(rows: int) -> Argument:
    return generator(0).permutation(rows).astype(np.uint16)


def mixed_weights(size: Size) -> LaunchSpec:
    """An eighth of the rows each have 6, 5 and 3 bits, and the rest have 4."""
    (rows, columns), group_rows = _matrix(size), 32
    groups, row = rows // group_rows, np.arange(rows)
    widths = (8, 6, 5, 4, 3, 2)
    heights = np.array([0, 1, 1, 5, 1, 0]) * rows // 8
    return LaunchSpec(
        grid=(blocks_for(columns, _TILE), rows // _TILE),
        block=_TILE,
        arguments=[
            *(_packed(int(heights @ widths) * columns), _row_order(rows)),
            *(_packed(4 * groups * columns), uniform("f16", groups, low=1e-4, high=2e-4)),  # the scales
            np.stack([row // group_rows, group_rows - row % group_rows], axis=1).astype(np.uint16),
            *(rows, columns, groups, zeros("f16", rows, columns), *np.cumsum(heights).tolist(), 0, rows),
        ],
    )


def gptq_weights(size: Size) -> LaunchSpec:
    (rows, columns), group_rows = _matrix(size), 128
    groups = rows // group_rows
    return LaunchSpec(
        grid=(blocks_for(columns, 4 * _TILE), rows // _TILE),
        block=_TILE,
        arguments=[
            *(_packed(4 * rows * columns), _row_order(rows)),
            *(_packed(4 * groups * columns), uniform("f16", groups, columns, low=1e-3, high=1e-2)),
            *(rows, columns, group_rows, groups, zeros("f16", rows, columns), rows, 0, rows),
        ],
    )


def paged_cache(size: Size) -> LaunchSpec:
    """The keys and values of sequences whose pages are scattered, and whose last pages aren't full."""
    sequences, pages = by_size(size, (1, 2), (4, 28), (4, 17))
    width = 8 * 128
    elements = sequences * pages * _PAGE_TOKENS * width
    cache = _packed(4 * elements), uniform("f16", elements // 32, low=0.1), zeros("f16", elements)
    lengths = pages * _PAGE_TOKENS - generator(0).integers(1, _PAGE_TOKENS // 2, sequences, dtype=np.int32)
    page_table = generator(1).permutation(sequences * pages).astype(np.int32)
    return LaunchSpec(
        grid=(pages, 256, 2 * sequences),
        block=256,
        arguments=[*cache * 2, lengths, page_table, pages, _PAGE_TOKENS, width],
    )


LAUNCHES: dict[str, LaunchFactory] = {
    "exllamav2/reconstruct_kernel": mixed_weights,
    "exllamav2/reconstruct_gptq_kernel": gptq_weights,
    "exllamav2/q_to_fp16_kv_paged_kernel_4_4": paged_cache,
}
