"""What every source of kernels provides, and what it is given to work with."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.corpus import ptx_folder
from bench.corpus.packages import Package, Store
from bench.corpus.tools import Tool


@dataclass(frozen=True)
class Kernel:
    name: str
    ptx: str  # a module with this kernel and what it uses
    llvm_ir: str | None = None  # that the PTX was made from, where the compiler shows it


@dataclass(frozen=True)
class Source:
    name: str
    package: Package  # where the kernels come from
    kernel_count: int  # so that a kernel can't drop out unnoticed
    compilers: tuple[Tool, ...]
    compile: Callable[[Store], Iterator[Kernel]]
    held_out: bool = False

    def folder(self, cache: Path) -> Path:
        return ptx_folder(cache, self.held_out) / self.name

    @property
    def tools(self) -> tuple[Tool, ...]:
        return (*self.package.tools, *self.compilers)
