"""CuPy's rejection samplers on its default generator, and the search of its k-d tree.

CuPy passes a distribution's parameters through a pointer in a buffer, which no launch file can describe.
Its kernel's template takes plain numbers too, and gets those here. nvcc stands in for the tree's NVRTC.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from bench.corpus import nvcc
from bench.corpus.packages import Form, Package, Store
from bench.corpus.source import Kernel, Source
from bench.corpus.split import split

PACKAGE = Package(
    "cupy-cuda13x",
    "14.2.0",
    "MIT",
    Form.EXTENSION_WHEEL,
    sha256=(
        "f94843e54500a9c8c169135f79572bfaba946efe4f7178e834c227280c1b0c12",  # Python 3.11
        "9aafadbe29db3d4285026044aafeb28f2a3de4bd0df70718ec6892b7d27a4ded",  # Python 3.12
        "5b79a606f6639d9bed74ef7072f36756a95a804c86d7adb367b39307ac771600",  # Python 3.13
        "ff0bdebd1b43c0c6db53095784c787c4e4eae671356cf521c4b7482ed78a1a7e",  # Python 3.14
    ),
)
_CURAND = Package(
    "nvidia-curand",
    "10.4.0.35",
    "LicenseRef-NVIDIA-Proprietary",
    Form.WHEEL,
    ("1aee33a5da6e1db083fe2b90082def8915f30f3248d5896bcec36a579d941bfc",),
    folder="nvidia/cu13/include",
)

# Each distribution's type of result, and then its parameters'.
_DISTRIBUTIONS = {
    "standard_gamma": "double, double",
    "poisson": "int64_t, double",
    "binomial": "int64_t, int, double, rk_binomial_state*",
}


def _samplers(store: Store, root: Path) -> Iterator[Kernel]:
    folder = root / "cupy/random"
    source = (folder / "cupy_distributions.cu").read_text(encoding="utf-8")
    # The launchers that follow would instantiate every distribution for every generator.
    kernels = source.partition("template <typename F, typename R>\nstruct kernel_launcher")[0] + "#endif\n"
    wanted = (
        f"execute_dist<{name}_functor, curand_pseudo_state<curandState>, {types}>"
        for name, types in _DISTRIBUTIONS.items()
    )
    include = [folder, store.unpacked(_CURAND)]
    module = nvcc.compile_cuda(store, kernels + nvcc.instantiate(wanted), include=include)
    yield from split(module, "execute_dist", name=lambda text: re.findall(r"<(\w+)_functor", text)[0])


def _tree_search(store: Store, root: Path) -> Iterator[Kernel]:
    python = (root / "cupyx/scipy/spatial/_kdtree_utils.py").read_text(encoding="utf-8")
    source = python.partition("KNN_KERNEL = r'''")[2].partition("'''")[0] + nvcc.instantiate(["knn<double>"])
    module = nvcc.compile_cuda(store, source, "-ftz=true", include=[root / "cupy/_core/include"])
    yield from split(module, "knn<double>")


def _compile(store: Store) -> Iterator[Kernel]:
    root = store.unpacked(PACKAGE)
    yield from _samplers(store, root)
    yield from _tree_search(store, root)


SOURCE = Source("cupy", PACKAGE, kernel_count=4, compilers=nvcc.TOOLS, compile=_compile, held_out=True)
