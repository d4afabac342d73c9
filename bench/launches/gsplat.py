"""Launches of gsplat's rasterizer. The Gaussians are wide and faint, so every pixel blends all its tile's."""

from functools import partial

import numpy as np

from bench.launches.spec import NULL, LaunchFactory, LaunchSpec, Size, by_size, uniform, zeros

_TILE = 16
_GAUSSIANS_IN_TILE = 256


def rasterize(channels: int, size: Size) -> LaunchSpec:
    gaussians, side = by_size(size, (1000, 32), (200_000, 1024), (130_000, 800))
    tiles = side // _TILE
    intersections = tiles * tiles * _GAUSSIANS_IN_TILE
    return LaunchSpec(
        grid=(1, tiles, tiles),
        block=(_TILE, _TILE),
        shared_bytes=28 * _TILE * _TILE,
        arguments=[
            *(1, gaussians, intersections, False),
            uniform("f32", gaussians, 2, high=side),  # means
            np.tile(np.array([2e-6, 0, 2e-6], np.float32), (gaussians, 1)),  # conics
            uniform("f32", gaussians, channels),  # colours
            uniform("f32", gaussians, high=0.03),  # opacities
            *(NULL, NULL, side, side, _TILE, tiles, tiles),
            np.arange(0, intersections, _GAUSSIANS_IN_TILE, dtype=np.int32),  # where each tile's ids start
            uniform("i32", intersections, high=gaussians - 1),
            *(zeros("f32", side, side, channels), zeros("f32", side, side), zeros("i32", side, side)),
        ],
    )


LAUNCHES: dict[str, LaunchFactory] = {
    f"gsplat/rasterize_to_pixels_3dgs_fwd_kernel_{channels}u_float": partial(rasterize, channels)
    for channels in (32, 3)
}
