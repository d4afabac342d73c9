"""Launches of gpusw's aligners, on random sequences: their work depends on the lengths alone."""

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

_BLOCK = 128


def _sequences(count: int, lengths: tuple[int, int], letters: int, seed: int) -> list[Argument]:
    """Their letters end to end, and where each starts."""
    offsets = np.cumsum([0, *generator(seed).integers(*lengths, count, endpoint=True)], dtype=np.int32)
    return [uniform("u8", int(offsets[-1]), high=letters - 1), offsets]


def _scores(side: int, match: int, mismatch: int) -> Argument:
    return np.where(np.eye(side), match, mismatch).astype(np.int32)


def peptides_against_proteins(size: Size) -> LaunchSpec:
    queries, references = by_size(size, (3, 50), (48, 2000), (30, 2000))
    return LaunchSpec(
        grid=blocks_for(queries * references, _BLOCK),
        block=_BLOCK,
        arguments=[
            *_sequences(queries, (20, 60), letters=20, seed=0),
            *_sequences(references, (60, 140), letters=20, seed=1),
            *(np.arange(queries, dtype=np.int32), queries, references),
            *(zeros("i16", queries, references), _scores(25, match=5, mismatch=-1)),
        ],
    )


def pairs_of_reads(size: Size) -> LaunchSpec:
    pairs = by_size(size, 150, 100_000, 150_000)
    in_order = np.arange(pairs, dtype=np.int32)
    return LaunchSpec(
        grid=blocks_for(pairs, _BLOCK),
        block=_BLOCK,
        arguments=[
            *_sequences(pairs, (40, 50), letters=4, seed=0),
            *_sequences(pairs, (45, 60), letters=4, seed=1),
            *(in_order, in_order, pairs, zeros("i16", pairs), _scores(5, match=2, mismatch=-3)),
        ],
    )


LAUNCHES: dict[str, LaunchFactory] = {
    "gpusw/sw_cross": peptides_against_proteins,
    "gpusw/sw_pairs": pairs_of_reads,
}
