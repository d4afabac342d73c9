"""A launch of cupy-knn's search, with the hierarchy that its other kernels would have built."""

import numpy as np
from numpy.typing import NDArray

from bench.launches.spec import LaunchFactory, LaunchSpec, Size, blocks_for, by_size, generator, zeros

_BLOCK = 1024  # it launches as many threads as the kernel's registers allow
_NEIGHBOURS = 16
_MEAN_LEAF = 20  # points; it merges leaves up to 32
_NO_NODE = 2**32 - 1


def _morton_codes(points: NDArray[np.float32], bits: int) -> NDArray[np.int64]:
    cells = (points * 1024).astype(np.int64)
    codes = np.zeros(len(points), np.int64)
    for bit in range(bits):
        codes = codes << 1 | cells[:, bit % 3] >> (9 - bit // 3) & 1
    return codes


def hierarchy(points: NDArray[np.float32], depth: int) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """The nodes, level by level, and the points' order. Each level splits on one bit of the Morton code."""
    codes = _morton_codes(points, depth)
    order = np.argsort(codes, kind="stable")
    codes, points = codes[order], points[order]
    levels = []
    for level in range(depth + 1):
        starts = np.searchsorted(codes, np.arange(2**level + 1) << (depth - level))
        numbers = np.arange(2**level - 1, 2 ** (level + 1) - 1)
        nodes = np.zeros((2**level, 12), np.uint32)  # a box, parent, children, a lock, and a range of points
        nodes[:, 0:3] = np.minimum.reduceat(points, starts[:-1]).view(np.uint32)
        nodes[:, 3:6] = np.maximum.reduceat(points, starts[:-1]).view(np.uint32)
        nodes[:, 6] = (numbers - 1) // 2 if level else _NO_NODE
        nodes[:, 7:9] = 2 * numbers[:, np.newaxis] + (1, 2) if level < depth else _NO_NODE
        nodes[:, 10], nodes[:, 11] = starts[:-1], starts[1:] - 1
        levels.append(nodes)
    return np.concatenate(levels), order.astype(np.uint32)


def nearest_neighbours(size: Size) -> LaunchSpec:
    depth, count = by_size(size, (5, 200), (14, 400_000), (14, 250_000))
    points = generator(0).random((_MEAN_LEAF << depth, 3), np.float32)
    queries = generator(1).random((count, 3), np.float32)
    nodes, order = hierarchy(points, depth)
    return LaunchSpec(
        grid=blocks_for(count, _BLOCK),
        block=_BLOCK,
        arguments=[
            *(nodes, points, order, 0, float(np.finfo(np.float32).max)),  # from the root, at any distance
            *(queries, np.argsort(_morton_codes(queries, 30), kind="stable").astype(np.uint32), count),
            *(zeros("u32", count, _NEIGHBOURS), zeros("f32", count, _NEIGHBOURS), zeros("u32", count)),
        ],
    )


LAUNCHES: dict[str, LaunchFactory] = {"cupy_knn/query_knn_kernel": nearest_neighbours}
