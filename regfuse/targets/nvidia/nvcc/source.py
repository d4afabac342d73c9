"""CUDA source with what it takes to compile it, as plain data."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from regfuse.support.errors import InputError

TEXT_NAME = "kernel.cu"


@dataclass(frozen=True)
class CudaSource:
    """CUDA C++, which every verb takes as a source. A path that ends in `.cu` needs no wrapping.

    `source` is the text or its path; for a folder, the rest applies to each `.cu` file in it.
    A `.ptx` file takes the flags that nvcc passes to ptxas.
    Text is called `kernel.cu` in messages and in the names of its loops.
    """

    source: str | os.PathLike[str]
    _: KW_ONLY
    include: Sequence[str | os.PathLike[str]] = ()
    define: Mapping[str, str | int | float] = field(default_factory=dict)
    flags: Sequence[str] = ()  # for nvcc

    def __post_init__(self) -> None:
        if not isinstance(self.source, str | os.PathLike):
            raise InputError(f"CUDA source can't be {type(self.source).__name__}", "Give text or a path.")
        for name in ("include", "flags"):
            if isinstance(getattr(self, name), str | os.PathLike):
                raise InputError(f"{name} takes a list", f"Write {name}=['{getattr(self, name)}'].")
        if not isinstance(self.define, Mapping):
            raise InputError("define takes a mapping", "Write define={'NAME': 1}.")

    @property
    def path(self) -> Path | None:
        is_text = isinstance(self.source, str) and (not self.source or {*"\n{;\0"} & {*self.source})
        return None if is_text else Path(self.source)

    @property
    def definitions(self) -> list[str]:
        """`define`, as flags."""
        return [f"-D{name}={int(v) if isinstance(v, bool) else v}" for name, v in self.define.items()]
