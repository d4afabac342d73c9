"""Launches of the Triton kernels, whose head counts and tile sizes were fixed when they were compiled."""

import numpy as np

from bench.launches.spec import NULL, Argument, LaunchFactory, LaunchSpec, Size, by_size, uniform, zeros

_SCRATCH = (NULL, NULL)  # Triton appends two pointers that these kernels don't use
_HEAD_SIZE = 128


def _activations(*shape: int) -> Argument:
    return uniform("bf16", *shape, low=-0.5, high=0.5)


def parallel_attention(size: Size) -> LaunchSpec:
    batches, tokens = by_size(size, (1, 128), (4, 2048), (4, 1664))
    heads, key_heads = 32, 8
    return LaunchSpec(
        grid=(tokens // 128, batches * heads),
        block=128,
        shared_bytes=49152,
        arguments=[
            _activations(batches, tokens, heads, _HEAD_SIZE),
            *[_activations(batches, tokens, key_heads, _HEAD_SIZE)] * 2,
            zeros("bf16", batches, tokens, heads, _HEAD_SIZE),
            *(NULL, NULL, zeros("f32", batches, tokens, heads), 0.1, NULL, NULL, tokens, *_SCRATCH),
        ],
    )


def chunk_backward(size: Size) -> LaunchSpec:
    batches, tokens = by_size(size, (1, 64), (4, 2048), (4, 1280))
    heads, chunks = 16, tokens // 64
    by_token = _activations(batches, tokens, heads, _HEAD_SIZE)
    by_chunk = _activations(batches, chunks, heads, _HEAD_SIZE, _HEAD_SIZE)
    gates = uniform("f32", batches, tokens, heads, low=-1, high=0)
    return LaunchSpec(
        grid=(2 * chunks, batches * heads),
        block=128,
        shared_bytes=40968,
        arguments=[
            *(by_token, by_token, by_token, gates, NULL),  # q, k, v, g
            *(by_chunk, by_token, by_chunk),  # h, do, dh
            *[by_token] * 4,  # dq, dk, dw, dv
            *(zeros("f32", 2, batches, tokens, heads), NULL, NULL, 0.1, tokens, *_SCRATCH),
        ],
    )


def layer_norm_backward(size: Size) -> LaunchSpec:
    rows, columns = by_size(size, 32, 16384, 10240), 4096
    programs = rows // 32
    return LaunchSpec(
        grid=programs,
        block=256,
        shared_bytes=8192,
        arguments=[  # each matrix is followed by its stride
            *(_activations(rows, columns), columns, _activations(columns)),  # X, W
            *(_activations(rows, 32), 16) * 2,  # the means, and the reciprocal deviations
            *(zeros("bf16", rows, columns), columns),  # DX
            *(zeros("f32", programs, columns), columns) * 2,  # DW, DB
            *(_activations(rows, columns), columns),  # DY
            *(rows, columns, *_SCRATCH),
        ],
    )


def expert_up_projection(size: Size) -> LaunchSpec:
    experts, rows_each, tokens = by_size(size, (1, 64, 64), (8, 2048, 8192), (8, 1280, 5120))
    hidden, inner, rows = 2048, 768, experts * rows_each
    tile_starts = np.arange(0, rows, 64, dtype=np.int32)
    return LaunchSpec(
        grid=(len(tile_starts), inner // 128),
        block=128,
        shared_bytes=40960,
        arguments=[
            *(_activations(tokens, hidden), _activations(experts, 2 * inner, hidden)),
            uniform("i32", rows, high=tokens - 1),  # each row's token
            np.arange(0, rows + 1, rows_each, dtype=np.int32),  # where each expert's rows start
            *(tile_starts, tile_starts // rows_each),
            *(zeros("bf16", rows, 2 * inner), zeros("bf16", rows, inner)),
            *(hidden, 2 * inner * hidden, hidden, 2 * inner, inner, *_SCRATCH),  # strides
        ],
    )


LAUNCHES: dict[str, LaunchFactory] = {
    "triton_fla/parallel_attn_fwd_kernel": parallel_attention,
    "triton_fla/chunk_bwd_kernel_dqkwg": chunk_backward,
    "triton_liger/layer_norm_backward_kernel": layer_norm_backward,
    "triton_liger/fused_up_proj_swiglu_kernel": expert_up_projection,
}
