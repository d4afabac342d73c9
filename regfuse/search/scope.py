"""Which kernels the user means, and which functions belong to each."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import networkx as nx

from regfuse.formats.kernel_names import choose_among, find_kernel
from regfuse.search.inputs import NoKernelError
from regfuse.ssa.function import Function
from regfuse.support.errors import InputError


class Scope:
    def __init__(
        self, functions: Mapping[str, Function], kernels: Collection[str], wanted: str | None
    ) -> None:
        self.kernels = selected_kernels(kernels, wanted)
        calls: nx.DiGraph[str] = nx.DiGraph()
        calls.add_nodes_from(kernels)
        calls.add_edges_from((name, callee) for name, f in functions.items() for callee in f.callees())
        reach = {kernel: nx.descendants(calls, kernel) | {kernel} for kernel in kernels}
        callers = Counter(name for names in reach.values() for name in names)
        places = {name: place for place, name in enumerate(functions)}
        self.reached = {
            k: sorted(filter(places.__contains__, reach[k]), key=places.__getitem__) for k in self.kernels
        }
        # A function that several kernels call can't be chosen for just one of them.
        self.owned = {k: [name for name in self.reached[k] if callers[name] == 1] for k in self.kernels}
        unselected = {name for kernel in kernels if kernel not in self.owned for name in reach[kernel]}
        is_meant = {name: wanted is None or name in reach[self.kernels[0]] for name in functions}
        self.functions = [name for name in functions if is_meant[name]]
        self.shared = [name for name in self.functions if callers[name] != 1]
        # What the user didn't ask for must leave the other kernels as they are.
        self.shared_within = [name for name in self.shared if name not in unselected]
        self.spared = [name for name in self.shared if name in unselected]
        self._owners = {name: (place, k) for place, k in enumerate(self.kernels) for name in self.owned[k]}

    def owners(self, names: Iterable[str]) -> list[str]:
        """The kernels that own any of these functions, in order."""
        return [
            kernel for _, kernel in sorted({self._owners[name] for name in names if name in self._owners})
        ]


def selected_kernels(kernels: Collection[str], wanted: str | None) -> list[str]:
    if not kernels:
        raise NoKernelError(
            "there is no kernel in this module",
            "Give device code with a __global__ function, or a shader with an entry point.",
        )
    if wanted is None:
        return list(kernels)
    if (found := find_kernel(kernels, wanted)) is None:
        raise InputError(f"there is no kernel '{wanted}'", choose_among(kernels))
    return [found]
