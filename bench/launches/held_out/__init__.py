"""Launches of the held-out kernels. Each block has the size that its project's launcher gives it."""

from bench.launches.held_out import cupy, cupy_knn, deepspeed, exllamav2, gpusw, nerfacc

LAUNCHES = {
    name: maker
    for project in (cupy, cupy_knn, gpusw, nerfacc, exllamav2, deepspeed)
    for name, maker in project.LAUNCHES.items()
}
