"""What Triton knows about one compiled kernel, as plain data that can cross to another process."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

_WARP_SIZE = 32


class TypedArgument(NamedTuple):
    type: str  # as Triton spells it: `*fp32`, `i64`
    value: Any


@dataclass(frozen=True)
class TritonKernel:
    ir: str
    metadata: Mapping[str, Any]  # the target, every option, and what the stages so far have found
    # What Triton made of the IR, once it has.
    ptx: str = ""
    cubin: bytes = b""

    @classmethod
    def of(cls, kernel: Any) -> Self:
        """From Triton's `CompiledKernel`. `ir` is empty if Triton was told to keep none."""
        forms = kernel.asm
        return cls(forms.get("llir", ""), kernel.metadata._asdict(), forms.get("ptx", ""), forms["cubin"])

    @property
    def name(self) -> str:
        defined = re.search(r'^define [^@]*ptx_kernel [^@]*@"?([^("]+)', self.ir, re.MULTILINE)
        return defined[1] if defined else str(self.metadata.get("name", "a kernel"))

    @property
    def arch(self) -> str:
        capability = self.metadata["target"].arch
        return f"sm_{capability}{'a' if capability >= 90 else ''}"

    @property
    def threads(self) -> int:
        return int(self.metadata["num_warps"]) * _WARP_SIZE

    @property
    def shared_bytes(self) -> int:
        return int(self.metadata["shared"])


def flattened(types: Iterable[Any], values: Iterable[Any]) -> list[TypedArgument]:
    """What reaches the GPU: tuples are spread out, and constants were compiled in."""
    pending, arguments = list(zip(types, values, strict=True))[::-1], []
    while pending:
        type, value = pending.pop()
        if isinstance(type, tuple):
            pending += list(zip(type, value, strict=True))[::-1]
        elif type != "constexpr":
            arguments.append(TypedArgument(type, value))
    return arguments
