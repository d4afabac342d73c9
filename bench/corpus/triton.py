"""Compiles a package's Triton kernels to PTX with a pinned Triton, without PyTorch or a GPU.

The package is never imported: its `@triton.jit` functions are lifted into a module of their own.
"""

import ast
import importlib
import os
import re
import runpy
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from bench.corpus.names import short_name
from bench.corpus.packages import Form, Package, Store
from bench.corpus.source import Kernel
from bench.corpus.tools import PIP
from regfuse.support.errors import CannotRunError
from regfuse.support.workers import WorkerLostError, Workers

TOOLS = (PIP,)
TRITON = Package(
    "triton",
    "3.6.0",
    "MIT",
    Form.EXTENSION_WHEEL,
    sha256=(
        "e8e323d608e3a9bfcc2d9efcc90ceefb764a82b99dea12a86d643c72539ad5d3",  # Python 3.11
        "74caf5e34b66d9f3a429af689c1c7128daba1d8208df60e81106b115c00d6fca",  # Python 3.12
        "10c7f76c6e72d2ef08df639e3d0d30729112f47a56b0c81672edc05ee5116ac9",  # Python 3.13
        "a17a5d5985f0ac494ed8a8e54568f092f7057ef60e1b0fa09d3fd1512064e803",  # Python 3.14
    ),
)

_CAPABILITY = 80  # so that matrix products use mma.sync, not wgmma
_WARP_SIZE = 32
_IMPORTS = """\
import triton
import triton.language as tl
from triton.language import exp, exp2, log, log2
from triton.language.extra.libdevice import rsqrt, tanh
"""
_FLOAT_ARGUMENTS = frozenset({"offset", "scale", "softcap", "sum_non_ignore_weight", "weight_sum"})
_INTEGER_ARGUMENT = re.compile(r"stride|^n_|^[BT]$|rows_per|ignore_index")
_ALIGNED_INTEGER = re.compile(r"stride|n_cols")


@dataclass(frozen=True)
class DType:
    """A constant that is one of Triton's types."""

    name: str


@dataclass(frozen=True)
class Specialization:
    """One kernel with what its launcher would pass. Tile sizes are ours, not the package's autotuned ones."""

    file: str
    function: str
    warps: int
    stages: int
    constants: Mapping[str, object]  # a `tl.constexpr` parameter that isn't here is False
    pointees: Mapping[str, str]  # a pointer that isn't here points to bf16

    def argument_type(self, parameter: str) -> str:
        if parameter in _FLOAT_ARGUMENTS:
            return "fp32"
        if _INTEGER_ARGUMENT.search(parameter):
            return "i32"
        return f"*{self.pointees.get(parameter, 'bf16')}"


def pointers_to(pointee: str, *parameters: str) -> dict[str, str]:
    return dict.fromkeys(parameters, pointee)


def lift(python: str, only: str | None = None) -> str:
    """A module's jitted functions, less autotuning, and its `tl.constexpr` globals; or `only` a function."""
    kept = []
    for statement in ast.parse(python).body:
        match statement:
            case ast.FunctionDef(name=name, decorator_list=decorators) if only in (None, name):
                if any("triton.jit" in ast.unparse(decorator) for decorator in decorators):
                    statement.decorator_list = []
                    kept.append(f"@triton.jit\n{ast.unparse(statement)}\n")
            case ast.Assign() | ast.AnnAssign() if not only and "tl.constexpr(" in ast.unparse(statement):
                kept.append(f"{ast.unparse(statement)}\n")
    return "".join(kept)


def compile_triton(
    store: Store, root: Path, specializations: Iterable[Specialization], helpers: str = ""
) -> Iterator[Kernel]:
    """`helpers` is source for the functions that the kernels import from other files under `root`."""
    triton = store.unpacked(TRITON)
    folder = Path(tempfile.mkdtemp(dir=store.scratch))
    with Workers() as workers:
        for wanted in specializations:
            lifted = folder / f"{wanted.function}.py"  # Triton reads a function's source from its file
            python = _IMPORTS + helpers + lift((root / wanted.file).read_text(encoding="utf-8"))
            lifted.write_text(python, encoding="utf-8")
            try:
                yield workers.call(_compile_in_worker, triton, lifted, wanted)
            except WorkerLostError as lost:
                raise CannotRunError(f"Triton died on {wanted.function}: {lost.printed}") from None


def _compile_in_worker(triton_folder: Path, lifted: Path, wanted: Specialization) -> Kernel:
    if str(triton_folder) not in sys.path:
        sys.path.insert(0, str(triton_folder))  # ahead of any Triton that is installed
        for setting in [name for name in os.environ if name.startswith("TRITON_")]:
            del os.environ[setting]  # several of them change the generated code
        os.environ["TRITON_CACHE_DIR"] = str(lifted.parent / "cache")
    try:
        return _specialize(lifted, wanted)
    except Exception as error:  # the parent has no Triton, so it couldn't unpickle Triton's exceptions
        raise CannotRunError(f"Triton could not compile {wanted.function}: {error}") from None


def _specialize(lifted: Path, wanted: Specialization) -> Kernel:
    triton = importlib.import_module("triton")
    function = runpy.run_path(str(lifted))[wanted.function]
    signature, constants, attributes = {}, {}, {}
    for index, parameter in enumerate(function.params):
        name = parameter.name
        if parameter.is_constexpr or name in wanted.constants:
            value = wanted.constants.get(name, False)
            signature[name] = "constexpr"
            constants[name] = getattr(triton.language, value.name) if isinstance(value, DType) else value
        else:
            signature[name] = wanted.argument_type(name)
            # A launch with PyTorch's tensors would find these aligned, and specialize on that.
            if signature[name].startswith("*") or _ALIGNED_INTEGER.search(name):
                attributes[index,] = [["tt.divisibility", 16]]
    compiled = triton.compile(
        triton.compiler.ASTSource(function, signature, constants, attributes),
        target=triton.backends.compiler.GPUTarget("cuda", _CAPABILITY, _WARP_SIZE),
        options={"num_warps": wanted.warps, "num_stages": wanted.stages},
    )
    launch = f"// Dynamic shared memory: {compiled.metadata.shared} bytes.\n"  # the PTX doesn't say
    return Kernel(short_name(wanted.function), launch + compiled.asm["ptx"], compiled.asm["llir"])
