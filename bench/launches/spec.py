"""A launch as Python values, and its writing as a launch file (docs/launch-files.md).

An array is saved under a digest of its contents, so launches share it and none can meet a stale one.
"""

import hashlib
import io
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from regfuse.support import writing

# What TOML can hold, or an array, which stands for a buffer with those contents.
Argument = bool | int | float | str | Mapping[str, Any] | NDArray[Any]
NULL = "null"


@dataclass(frozen=True, kw_only=True)
class LaunchSpec:
    grid: int | Sequence[int]
    block: int | Sequence[int]
    shared_bytes: int = 0
    arguments: Sequence[Argument]

    def write(self, file: Path, arrays: Path) -> None:
        """`arrays` is a folder's path from that of `file`."""
        (file.parent / arrays).mkdir(parents=True, exist_ok=True)

        def toml(value: object) -> str:
            if isinstance(value, np.ndarray):
                return toml({"file": (arrays / _save(value, file.parent / arrays)).as_posix()})
            if isinstance(value, Mapping):
                return f"{{ {', '.join(f'{key} = {toml(each)}' for key, each in value.items())} }}"
            if isinstance(value, list | tuple):
                return f"[{', '.join(map(toml, value))}]"
            # JSON spells integers, booleans and plain strings as TOML does, but not infinity.
            return str(value) if isinstance(value, float) else json.dumps(value)

        lines = [f"{key} = {toml(getattr(self, key))}" for key in ("grid", "block", "shared_bytes")]
        lines += ["arguments = [", *(f"  {toml(argument)}," for argument in self.arguments), "]", ""]
        writing.write_file(file, "\n".join(lines).encode())


Size = Literal["small", "full", "other"]
LaunchFactory = Callable[[Size], LaunchSpec]
Value = TypeVar("Value")


def by_size(size: Size, small: Value, full: Value, other: Value) -> Value:
    return {"small": small, "full": full, "other": other}[size]


def zeros(element: str, *shape: int) -> Argument:
    return {"buffer": element, "count": math.prod(shape)}


def uniform(element: str, *shape: int, low: float = 0, high: float = 1) -> Argument:
    return {"buffer": element, "count": math.prod(shape), "random": [low, high]}


def struct(*fields: Argument) -> Argument:
    return {"struct": fields}


def generator(seed: int) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(seed))


def blocks_for(threads: int, block: int) -> int:
    return -(-threads // block)


def _save(array: NDArray[Any], folder: Path) -> str:
    contents = io.BytesIO()
    np.save(contents, array)
    name = f"{hashlib.sha256(contents.getbuffer()).hexdigest()[:16]}.npy"
    if not (folder / name).exists():
        writing.write_file(folder / name, contents.getvalue())
    return name
