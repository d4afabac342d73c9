"""Spells a suggestion for the user: as a pragma or attribute of their language, and as a regfuse command."""

import os
import shlex
from dataclasses import dataclass
from pathlib import PurePath

from regfuse.search.options import Options
from regfuse.targets.nvidia.nvcc.source import CudaSource

_C, _GLSL, _HLSL = (
    ("#pragma unroll 1", "#pragma unroll"),
    ("[[dont_unroll]]", "[[unroll]]"),
    ("[loop]", "[unroll]"),
)
# Neither Rust nor Python's kernel languages have a way to tell a back end.
_LOOP_MARKS = {".hlsl": _HLSL, ".slang": _HLSL, ".rs": None, ".py": None, ".jl": None, ".wgsl": None}


@dataclass(frozen=True, kw_only=True)
class SuggestionSyntax:
    """The spellings for one kernel. `rolled` and `unrolled` are None in a language that has no such mark."""

    input: str | None
    cuda: CudaSource | None
    options: Options
    kernel: str | None  # where the module has others
    source_file: str
    is_shader: bool
    is_nvidia: bool

    @property
    def rolled(self) -> str | None:
        return self._marks and self._marks[0]

    @property
    def unrolled(self) -> str | None:
        return self._marks and self._marks[1]

    def budget(self, registers: int, waves: int) -> str:
        if not self.is_nvidia:
            return f"__attribute__((amdgpu_waves_per_eu({waves})))"
        return f"maxnreg={registers}" if self.source_file.endswith(".py") else f"__maxnreg__({registers})"

    def command(self, *extra: str) -> str:
        options = self.options
        block = options.block and ",".join(map(str, options.block)).removesuffix(",1").removesuffix(",1")
        stated = {
            "arch": options.arch,
            "kernel": options.kernel or self.kernel,
            "block": block,
            "shared-bytes": options.shared_bytes,
            "effort": None if options.effort == "normal" else options.effort,
        }
        words = [f"--{name}={value}" for name, value in stated.items() if value is not None]
        words += (f"--spec={name}={str(value).lower()}" for name, value in options.specialization.items())
        return shlex.join(["regfuse", "optimize", self.input or "INPUT", *self._for_nvcc(), *words, *extra])

    def _for_nvcc(self) -> list[str]:
        if not (cuda := self.cuda):
            return []
        includes = (f"-I{os.fspath(folder)}" for folder in cuda.include)
        return [*includes, *cuda.definitions, *(f"--nvcc-flag={flag}" for flag in cuda.flags)]

    @property
    def _marks(self) -> tuple[str, str] | None:
        return _LOOP_MARKS.get(PurePath(self.source_file).suffix, _GLSL if self.is_shader else _C)
