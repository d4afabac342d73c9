"""Launches of DeepSpeed's transformer kernels, with the dimensions of BERT-large or of a 7B Llama."""

from bench.launches.spec import (
    NULL,
    Argument,
    LaunchFactory,
    LaunchSpec,
    Size,
    blocks_for,
    by_size,
    uniform,
    zeros,
)

_BLOCK = 256
_HIDDEN = 4096


def _activations(*shape: int) -> Argument:
    return uniform("f16", *shape, low=-2, high=2)


def softmax(size: Size) -> LaunchSpec:
    """In place, with a mask over each sequence's keys."""
    batch, heads, queries = by_size(size, (2, 2, 4), (16, 16, 512), (10, 16, 512))
    keys, row_threads = 512, 128
    rows = batch * heads * queries
    return LaunchSpec(
        grid=blocks_for(rows * row_threads, _BLOCK),
        block=_BLOCK,
        arguments=[
            *(_activations(rows, keys), uniform("f16", batch, keys, low=-1, high=0), NULL, 1.0),
            *(False, False, False, 256),  # neither causal nor within a window
            *(rows, heads, keys, queries, 0, 1, 1, row_threads),
        ],
    )


def residual_layer_norm(size: Size) -> LaunchSpec:
    tokens = by_size(size, 4, 6000, 3700)
    return LaunchSpec(
        grid=tokens,
        block=_BLOCK,
        arguments=[
            *(zeros("f16", tokens, _HIDDEN), NULL, *[_activations(tokens, _HIDDEN)] * 2),
            *(*[_activations(_HIDDEN)] * 3, 1e-5, _HIDDEN),  # the bias, the gain and the shift
        ],
    )


def rotary_embedding(size: Size) -> LaunchSpec:
    """In place, on a prompt's queries and on its keys in the cache."""
    batch, tokens, cached = by_size(size, (2, 5, 8), (4, 2048, 2048), (4, 1300, 2048))
    heads, width, head_threads = 32, 128, 16
    rows = batch * heads * tokens
    return LaunchSpec(
        grid=blocks_for(rows * head_threads, _BLOCK),
        block=_BLOCK,
        arguments=[
            *(_activations(rows, width), _activations(batch, heads, cached, width)),
            *(width, tokens, 0, heads, width, rows, 10000.0, cached),
        ],
    )


def gated_activation(size: Size) -> LaunchSpec:
    tokens, inner = by_size(size, 2, 2200, 1400), 11008
    return LaunchSpec(
        grid=blocks_for(tokens * inner, 16 * _BLOCK),
        block=_BLOCK,
        arguments=[
            zeros("f16", tokens, inner),
            _activations(tokens, 2, inner),
            NULL,
            inner,
            inner,
            tokens * inner,
        ],
    )


def quantize(size: Size) -> LaunchSpec:
    tokens = by_size(size, 4, 12_000, 7400)
    return LaunchSpec(
        grid=tokens,
        block=_BLOCK,
        arguments=[
            zeros("i8", tokens, _HIDDEN),
            zeros("f32", tokens),
            _activations(tokens, _HIDDEN),
            tokens,
            _HIDDEN,
        ],
    )


LAUNCHES: dict[str, LaunchFactory] = {
    "deepspeed/attn_softmax_v2___half_1": softmax,
    "deepspeed/fused_residual_ln___half_2_256_256_F": residual_layer_norm,
    "deepspeed/apply_rotary_pos_half___half_16_16": rotary_embedding,
    "deepspeed/fused_gate_activation___half_F": gated_activation,
    "deepspeed/cached_quantization_8_0_1_2_256_256": quantize,
}
