"""Launches of CuPy's samplers, with parameters that select rejection, and of its k-d tree's search."""

import math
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
    uniform,
    zeros,
)

_SAMPLER_BLOCK = 256
_BINOMIAL_STATE_WORDS = 16


def _generators(size: Size) -> int:
    return _SAMPLER_BLOCK * (1 if size == "small" else 8 * 132)  # eight blocks for each multiprocessor


def sample(result: str, parameters: list[Argument], size: Size) -> LaunchSpec:
    generators, samples = _generators(size), by_size(size, 1000, 10_000_000, 6_300_000)
    states = np.zeros((generators, 12), np.uint32)  # XORWOW's six words, and no normal deviate in store
    states[:, :6] = generator(0).integers(1, 1 << 32, (generators, 6))
    return LaunchSpec(
        grid=generators // _SAMPLER_BLOCK,
        block=_SAMPLER_BLOCK,
        arguments=[states, generators, zeros(result, samples), samples, *parameters],
    )


def binomial(size: Size) -> LaunchSpec:
    return sample("i64", [1000, 0.3, zeros("u64", _generators(size), _BINOMIAL_STATE_WORDS)], size)


def kd_order(points: NDArray[np.float64]) -> NDArray[np.int64]:
    """Which of 2**n - 1 points each node of a k-d tree holds, level by level. The axes take turns."""
    levels: list[NDArray[np.int64]] = []
    subtrees = np.arange(len(points))[np.newaxis]
    while subtrees.size:
        middle = subtrees.shape[1] // 2
        along_axis = np.argsort(points[subtrees, len(levels) % points.shape[1]])
        subtrees = np.take_along_axis(subtrees, along_axis, axis=1)
        levels.append(subtrees[:, middle])
        subtrees = np.delete(subtrees, middle, axis=1).reshape(2 * len(subtrees), middle)
    return np.concatenate(levels)


def tree_search(size: Size) -> LaunchSpec:
    depth, queries = by_size(size, (9, 200), (17, 100_000), (17, 150_000))
    neighbours, axes, block = 8, 3, 128
    points = generator(0).random((2**depth - 1, axes))
    order = kd_order(points)
    return LaunchSpec(
        grid=blocks_for(queries, block),
        block=block,
        arguments=[
            *(neighbours, len(points), queries, axes),
            *(0.0, 2.0, math.inf),  # exact, Euclidean, and at any distance
            *(uniform("f64", queries, axes), points[order], order),
            *(np.full(axes, np.inf), NULL),  # space doesn't wrap around
            *(np.full((queries, neighbours), np.inf), np.full((queries, neighbours), len(points))),
        ],
    )


LAUNCHES: dict[str, LaunchFactory] = {
    "cupy/standard_gamma": partial(sample, "f64", [2.5]),
    "cupy/poisson": partial(sample, "i64", [40.0]),
    "cupy/binomial": binomial,
    "cupy/knn_double": tree_search,
}
