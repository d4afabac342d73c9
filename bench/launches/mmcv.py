"""Launches of mmcv's geometry kernels, on shapes that are crowded enough for most pairs to overlap."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bench.launches.spec import (
    LaunchFactory,
    LaunchSpec,
    Size,
    blocks_for,
    by_size,
    generator,
    uniform,
    zeros,
)

_BLOCK = 256
_ROTATED_BOX = (20, 20, 30, 30, 3)  # the greatest x, y, width, height and angle
_BOX_3D = (20, 20, 1, 30, 30, 1, 3)


def _rows_up_to(greatest: Sequence[float], count: int, seed: int) -> NDArray[np.float32]:
    return (generator(seed).random((count, len(greatest))) * greatest).astype(np.float32)


def min_area_polygons(size: Size) -> LaunchSpec:
    count = by_size(size, 256, 1 << 18, 170_000)
    return LaunchSpec(
        grid=blocks_for(count, _BLOCK),
        block=_BLOCK,
        arguments=[count, uniform("f32", count, 18, high=100), zeros("f32", count, 8)],
    )


def box_iou_rotated(size: Size) -> LaunchSpec:
    count = by_size(size, 32, 1024, 1250)
    first, second = (_rows_up_to(_ROTATED_BOX, count, seed) for seed in (0, 1))
    return LaunchSpec(
        grid=blocks_for(count * count, _BLOCK),
        block=_BLOCK,
        arguments=[count, count, first, second, zeros("f32", count, count), 0, False],
    )


def convex_iou(size: Size) -> LaunchSpec:
    count, targets = by_size(size, 256, 1 << 16, 100_000), 4
    square = np.array([10, 10, 80, 10, 80, 80, 10, 80], np.float32)
    quadrilaterals = square + _rows_up_to([9] * 8, targets, seed=0)  # moved too little to turn concave
    points = uniform("f32", count, 18, high=100)
    return LaunchSpec(
        grid=blocks_for(count, _BLOCK),
        block=_BLOCK,
        arguments=[count, targets, points, quadrilaterals, zeros("f32", count, targets)],
    )


def boxes_overlap(size: Size) -> LaunchSpec:
    count = by_size(size, 32, 1024, 1250)
    first, second = (_rows_up_to(_BOX_3D, count, seed) for seed in (0, 1))
    return LaunchSpec(
        grid=(blocks_for(count, 16),) * 2,
        block=(16, 16),
        arguments=[count, first, count, second, zeros("f32", count, count)],
    )


def nearest_neighbours(size: Size) -> LaunchSpec:
    batches, points, queries = by_size(size, (2, 128, 256), (16, 2048, 16384), (10, 2048, 16384))
    neighbours = 16
    return LaunchSpec(
        grid=(blocks_for(queries, _BLOCK), batches),
        block=_BLOCK,
        arguments=[
            *(batches, points, queries, neighbours),
            *(uniform("f32", batches, points, 3), uniform("f32", batches, queries, 3)),
            *(zeros("i32", batches, queries, neighbours), zeros("f32", batches, queries, neighbours)),
        ],
    )


def rotated_suppression(size: Size) -> LaunchSpec:
    count = by_size(size, 128, 4096, 5000)
    boxes = _rows_up_to(_ROTATED_BOX, count, seed=0)
    return _suppression(count, boxes, 0)


def suppression_3d(size: Size) -> LaunchSpec:
    count = by_size(size, 128, 4096, 5000)
    return _suppression(count, _rows_up_to(_BOX_3D, count, seed=0))


def _suppression(count: int, boxes: NDArray[np.float32], *options: int) -> LaunchSpec:
    """A thread compares one box with 64, and writes a bit for each that overlaps it by over a tenth."""
    words = blocks_for(count, 64)
    return LaunchSpec(
        grid=(words, words), block=64, arguments=[count, 0.1, boxes, zeros("u64", count, words), *options]
    )


def roi_align_rotated(size: Size) -> LaunchSpec:
    regions, channels = by_size(size, (8, 4), (1024, 256), (650, 256))
    side, pooled, samples = 128, 7, 2
    # The image, the centre, the size and the angle. Some regions reach over the edge.
    boxes = _rows_up_to((0, side, side, 32, 32, 3), regions, seed=0)
    outputs = regions * channels * pooled * pooled
    return LaunchSpec(
        grid=blocks_for(outputs, _BLOCK),
        block=_BLOCK,
        arguments=[
            *(outputs, uniform("f32", channels, side, side), boxes, 1.0, samples, True, False),
            *(channels, side, side, pooled, pooled, zeros("f32", outputs)),
        ],
    )


LAUNCHES: dict[str, LaunchFactory] = {
    "mmcv/min_area_polygons_cuda_kernel_float": min_area_polygons,
    "mmcv/box_iou_rotated_cuda_kernel_float": box_iou_rotated,
    "mmcv/convex_iou_cuda_kernel_float": convex_iou,
    "mmcv/iou3d_boxes_overlap_bev_forward_cuda_kernel": boxes_overlap,
    "mmcv/knn_forward_cuda_kernel_float": nearest_neighbours,
    "mmcv/nms_rotated_cuda_kernel_float": rotated_suppression,
    "mmcv/iou3d_nms3d_forward_cuda_kernel": suppression_3d,
    "mmcv/roi_align_rotated_forward_cuda_kernel_float": roi_align_rotated,
}
