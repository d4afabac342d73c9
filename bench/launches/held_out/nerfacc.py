"""Launches of nerfacc's kernels, with the grid, the step and the sample counts of its examples."""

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
    uniform,
    zeros,
)

_BLOCK = 512
_RESOLUTION = 128
_HALF_SIDE = 1.5  # of the scene's box


def _counts(rays: int) -> Argument:
    """Segments of which only the number on each ray is wanted."""
    return struct(NULL, {"u8": 0}, NULL, zeros("i64", rays), *[NULL] * 4, {"i64": 0}, {"i32": [rays, 0]})


def _edges(rays: int, each: int, seed: int) -> Argument:
    """Segments with as many edges on every ray, rising from 0 to about 1."""
    steps = generator(seed).random((rays, each), np.float32) * np.float32(2 / each)
    return struct(np.cumsum(steps, axis=1), {"u8": 1}, *[NULL] * 6, {"i64": rays * each}, {"i32": [0, each]})


def count_samples(size: Size) -> LaunchSpec:
    """The first of the two passes. Cameras on a sphere look at a hollow ball with holes in it."""
    rays = by_size(size, 200, 200_000, 125_000)
    random = generator(0)
    x, y, z = np.ix_(*[np.linspace(-_HALF_SIDE, _HALF_SIDE, _RESOLUTION)] * 3)
    occupied = (abs(x**2 + y**2 + z**2 - 1) < 0.25) & (random.random((_RESOLUTION,) * 3) < 0.8)
    origins = random.normal(size=(rays, 3))
    origins *= 4 / np.linalg.norm(origins, axis=1, keepdims=True)
    directions = random.uniform(-0.7, 0.7, (rays, 3)) - origins
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    faces = np.stack([(side - origins) / directions for side in (-_HALF_SIDE, _HALF_SIDE)])
    entry_and_exit = np.stack([faces.min(axis=0).max(axis=1), faces.max(axis=0).min(axis=1)], axis=1)
    return LaunchSpec(
        grid=blocks_for(rays, _BLOCK),
        block=_BLOCK,
        arguments=[
            *(rays, origins.astype(np.float32), directions.astype(np.float32), NULL),
            *(1, struct({"i32": [_RESOLUTION] * 3}), occupied.astype(np.uint8)),
            np.repeat(np.array([-_HALF_SIDE, _HALF_SIDE], np.float32), 3),
            *(
                np.ones(rays, np.uint8),
                entry_and_exit.astype(np.float32),
                np.tile([0, 1], rays),
            ),  # all hit it
            *(zeros("f32", rays), np.full(rays, 1e10, np.float32)),  # the near and far planes
            *(5e-3, 0.0, -1),  # an even step, and no limit
            *(True, _counts(rays), _counts(rays), NULL),
        ],
    )


def search_edges(size: Size) -> LaunchSpec:
    """Finds the final samples' edges among those of the first proposal."""
    rays, final, proposed = by_size(size, 20, 70_000, 44_000), 49, 257
    return LaunchSpec(
        grid=blocks_for(rays * final, _BLOCK),
        block=_BLOCK,
        arguments=[
            _edges(rays, final, seed=0),
            _edges(rays, proposed, seed=1),
            *[zeros("i64", rays, final)] * 2,
        ],
    )


def undistort(size: Size) -> LaunchSpec:
    pixels = by_size(size, 40 * 30, 2048 * 1536, 1600 * 1200)
    lens = np.array([-0.12, 0.03, 1e-3, -5e-4, 0, 0, 0, 0], np.float32)  # padded, and copied for each pixel
    return LaunchSpec(
        grid=blocks_for(pixels, _BLOCK),
        block=_BLOCK,
        arguments=[
            *(pixels, len(lens), uniform("f32", pixels, 2, low=-0.6, high=0.6), np.tile(lens, pixels)),
            *(1e-6, 10, zeros("f32", pixels, 2)),
        ],
    )


LAUNCHES: dict[str, LaunchFactory] = {
    "nerfacc/traverse_grids_kernel": count_samples,
    "nerfacc/searchsorted_kernel": search_edges,
    "nerfacc/opencv_lens_undistortion": undistort,
}
