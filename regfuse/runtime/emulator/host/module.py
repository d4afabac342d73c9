"""A GPU's module as LLVM IR for the host, with what a launch must know of it.

Every variable is external, to be placed in guarded memory. Each kernel has an entry point that takes an
array of pointers to its arguments.
"""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum

from regfuse.runtime.pack_tags import Tag
from regfuse.support.errors import CannotRunError, InputError


class VariableKind(Enum):
    """Where a module variable lives. The value is its name in a fault report."""

    WRITABLE = "variable"
    READ_ONLY = "read-only variable"
    CONSTANT = "constant variable"
    SHARED = "shared variable"
    DYNAMIC_SHARED = "dynamic shared memory"


@dataclass(frozen=True)
class HostVariable:
    """A variable of the GPU's module, and the host symbol that stands for it."""

    name: str
    symbol: str
    storage: VariableKind
    initializer: str | None  # the symbol that holds its first contents, unless those are zeros


@dataclass(frozen=True)
class TranslatedKernel:
    """A kernel's entry point on the host, and its launch bounds."""

    entry: str
    parameters: tuple[str, ...]  # for each, a symbol that is declared with its type
    required_block: tuple[int, ...] | None
    max_threads: int | None


@dataclass(frozen=True)
class HostModule:
    text: str
    kernels: dict[str, TranslatedKernel]
    variables: list[HostVariable]
    tags: list[Tag]


def check_has_kernel(name: str, kernels: Collection[str]) -> None:
    if name not in kernels:
        raise InputError(f"the module has no kernel {name}", f"Its kernels: {', '.join(kernels) or 'none'}.")


def check_no_clusters(name: str, blocks_in_a_cluster: int) -> None:
    if blocks_in_a_cluster != 1:
        raise CannotRunError(f"{name} uses clusters of blocks, which can't run on the CPU", "Use a GPU.")
