"""Launches of ggml's flash attention kernels, which all take the same arguments.

Each block computes whole tiles of the result over all the keys, so no second kernel has parts to combine.
"""

from dataclasses import dataclass
from typing import Literal

from bench.launches.ggml import divisor, quantized
from bench.launches.spec import NULL, Argument, LaunchFactory, LaunchSpec, Size, by_size, uniform, zeros

_HEADS_FOR_EACH_KEY_HEAD = 4


@dataclass(frozen=True, kw_only=True)
class Attention:
    """What a kernel was compiled for."""

    head_size: int
    tile_queries: int
    tile_heads: int = 1
    warps: int
    cache: Literal["F16", "Q4_0"] = "F16"
    mma_shared_bytes: int = 0  # only the kernels for tensor cores take any, and their grid is flat
    queries: int = 1024

    def launch(self, size: Size) -> LaunchSpec:
        queries = by_size(size, self.tile_queries, self.queries, self.queries * 13 // 16)
        keys, key_heads = by_size(size, (256, 1), (4096, 8), (3328, 8))
        heads, width = key_heads * _HEADS_FOR_EACH_KEY_HEAD, self.head_size
        across, down = queries // self.tile_queries, heads // self.tile_heads
        row_bytes = 2 * width if self.cache == "F16" else width // 32 * 18

        def cache(seed: int) -> Argument:
            if self.cache == "F16":
                return uniform("f16", key_heads, keys, width, low=-1)
            return quantized(key_heads * keys * row_bytes, seed)

        return LaunchSpec(
            grid=across * down if self.mma_shared_bytes else (across, 1, down),
            block=(32, self.warps),
            shared_bytes=self.mma_shared_bytes,
            arguments=[
                *(uniform("f32", heads, queries, width, low=-1), cache(0), cache(1)),
                uniform("f16", queries, keys, low=-1, high=0),  # the mask, which is added to the scores
                *(NULL, NULL, zeros("f32", queries, heads, width), NULL),
                *(width**-0.5, 0.0, 1.0, 1.0, heads, 0.0),  # the scale; no position bias, and no cap
                *(width, divisor(queries), heads, 1, *_strides(4 * width, queries, heads)),
                *(width, keys, key_heads, 1, *_strides(row_bytes, keys, key_heads) * 2),
                *(queries, 1, 1, *_strides(2 * keys, queries, 1)),
            ],
        )


def _strides(row_bytes: int, rows: int, heads: int) -> tuple[int, int, int]:
    return row_bytes, row_bytes * rows, row_bytes * rows * heads


# Shared memory holds 64 keys and the mask's tile; with several heads a tile, 64 values as well.
_MASK_TILE_BYTES = 16 * (64 + 8) * 2

LAUNCHES: dict[str, LaunchFactory] = {
    "ggml/flash_attn_ext_f16_128_128_16_4_F_F_F": Attention(
        head_size=128,
        tile_queries=16,
        tile_heads=4,
        warps=4,
        mma_shared_bytes=2 * 64 * 256 + _MASK_TILE_BYTES,
    ).launch,
    "ggml/flash_attn_ext_f16_64_64_16_1_F_F_F": Attention(
        head_size=64, tile_queries=16, warps=4, mma_shared_bytes=64 * 128 + _MASK_TILE_BYTES
    ).launch,
    "ggml/flash_attn_ext_vec_128_2_Q4_0_Q4_0_F": Attention(
        head_size=128, tile_queries=2, warps=4, cache="Q4_0", queries=128
    ).launch,
    "ggml/flash_attn_tile_64_64_16_1_F": Attention(head_size=64, tile_queries=16, warps=8).launch,
}
