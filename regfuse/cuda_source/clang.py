"""Runs clang's front end on CUDA source, and none of LLVM's passes.

The IR is what `clang -O3` would optimize, so regfuse can settle each loop's policy before LLVM unrolls it.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from regfuse.cuda_source import nvcc_dialect
from regfuse.cuda_source.marks import marked_unoptimized, with_writes_kept, without_library_tags
from regfuse.cuda_source.source import CudaSource
from regfuse.errors import CannotRunError, InputError, RegfuseError
from regfuse.formats.llvm.reflection import with_answers
from regfuse.targets.nvidia.toolkit import find_libdevice
from regfuse.workers.enclosure import Enclosure, how_it_ended, no_temporary_space

STAND_IN_HEADERS = Path(__file__).with_name("include")
TEXT_NAME = "kernel.cu"

_TAG_HEADERS = Path(__file__).parents[1] / "include"
_CLANG_VERSION = 22  # it takes CUDA 13's headers, and is the last whose IR llvmlite reads
_GET_CLANG = (
    f"Install clang {_CLANG_VERSION} (`apt-get install clang-{_CLANG_VERSION}`), or name one with --clang."
)
_APPROXIMATE = frozenset({"-ffast-math", "-fapprox-func", "-fno-cuda-prec-sqrt"})
_ERROR = re.compile(r"^(?:(.+?):(\d+):\d+|[^:\n]+): (?:fatal )?error: (.+)", re.MULTILINE)
_PLACE = re.compile(r"^(?:In file included from (.+):(\d+):$|(.+?):(\d+):\d+: note: in instantiation)", re.M)
_IN_FORCED_HEADERS = "In file included from <built-in>"
_OWN_MACRO = re.compile(r"-D(?!_|CUDA_|NDEBUG\b)([^=]+)(?:=(.*))?")  # not one that steers those headers
_LACKS_HOST_MIN_MAX = re.compile(rb"error: no matching function for call to '(min|max)'")


def device_flags(toolkit: Path, arch: str) -> list[str]:
    """What clang needs to compile device code with a CUDA 13 toolkit, or with its wheels."""
    return [
        *("-x", "cuda", "--cuda-device-only", f"--cuda-gpu-arch={arch}", f"--cuda-path={toolkit}"),
        *("-std=c++17", "-O3", "-w"),
        *("-isystem", str(toolkit / "include/cccl"), "-idirafter", str(STAND_IN_HEADERS)),
    ]


def unoptimized_ir(cuda: CudaSource, arch: str, precision: Mapping[str, bool] | None = None) -> bytes:
    """With line tables and the source's names, so that options and reports can use them.

    `precision` answers libdevice's questions. LLVM would have it approximate, where nvcc is precise.
    """
    clang, toolkit, path = find_clang(cuda.clang), _find_toolkit(), cuda.path
    name = str(path or TEXT_NAME)
    command = [
        clang,
        # clang knows no family targets. The back end is still given the one that was asked for.
        *device_flags(toolkit, arch.removesuffix("f")),
        *nvcc_dialect.flags(toolkit, arch),
        *("-gline-tables-only", "-fno-discard-value-names"),
        # A tuning is tied to the IR's text, which therefore must not depend on where the project is.
        *("-fuse-cuid=none", "-fdebug-compilation-dir=.", f"-fdebug-prefix-map={toolkit}=cuda"),
        *(f"-I{os.fspath(folder)}" for folder in (*cuda.include, _TAG_HEADERS)),
        *(f"-D{macro}={int(v) if isinstance(v, bool) else v}" for macro, v in cuda.define.items()),
        *cuda.flags,
        *("-Xclang", "-disable-llvm-passes", "-fno-color-diagnostics", "-fno-crash-diagnostics"),
        *("-S", "-emit-llvm", "-o", "-", (f"./{name}" if name[0] in "-@" else name) if path else "-"),
    ]
    text = b"" if path else f'#line 1 "{TEXT_NAME}"\n{cuda.source}'.encode(errors="replace")
    done = _run_as_nvcc_would(command, text)
    if done.returncode < 0:
        remedy = "Check that there is memory to spare, and that it compiles this file by itself."
        raise CannotRunError(f"{clang} {how_it_ended(done.returncode)}", remedy)
    if done.returncode:
        raise _failure(done.stderr.decode(errors="replace"), clang, name, toolkit)
    if not done.stdout.startswith(b"; ModuleID"):
        raise InputError(f"{clang} printed no LLVM IR", "Check that it is a clang, and its flags.")
    if b" ptx_kernel " not in done.stdout and b"!nvvm.annotations" not in done.stdout:
        raise InputError(
            "there is no kernel in this source",
            "Give it a __global__ function. Instantiate one that is a template: "
            "`template __global__ void k<4>(float*);`.",
        )
    if precision is None:
        precision = dict.fromkeys(
            ("__CUDA_PREC_SQRT", "__CUDA_PREC_DIV"), _APPROXIMATE.isdisjoint(cuda.flags)
        )
    ir = with_answers(done.stdout.decode("latin-1"), precision).encode("latin-1")
    return marked_unoptimized(without_library_tags(with_writes_kept(nvcc_dialect.repaired(ir))))


def _run_as_nvcc_would(command: list[str], text: bytes) -> subprocess.CompletedProcess[bytes]:
    """Where clang refuses what nvcc accepts, tries again. What clang accepts is compiled as it stands."""
    with Enclosure() as enclosure:
        run = partial(enclosure.run, data=text, remedy=_GET_CLANG)
        done = run(command)
        # clang includes more of CUDA's headers than nvcc does, and -DN=8 breaks a parameter called N there.
        macros = [found for flag in command if (found := _OWN_MACRO.fullmatch(flag))]
        if done.returncode and macros and done.stderr.startswith(_IN_FORCED_HEADERS.encode()):
            late = enclosure.folder / "macros.h"
            lines = (f"#define {m[1]} {1 if m[2] is None else m[2]}\n" for m in macros)
            try:
                late.write_text("".join(lines), "utf-8")
            except OSError as error:
                raise no_temporary_space(error) from None
            command = [*(flag for flag in command if not _OWN_MACRO.fullmatch(flag)), "-include", str(late)]
            done = run(command)
        if done.returncode and _LACKS_HOST_MIN_MAX.search(done.stderr):
            done = run([*command, "-include", str(STAND_IN_HEADERS / "regfuse_host_min_max.h")])
    return done


def find_clang(named: str | os.PathLike[str] | None) -> str:
    named = named or os.environ.get("REGFUSE_CLANG")
    for name in [os.fspath(named)] if named else [f"clang-{_CLANG_VERSION}", "clang"]:
        if found := shutil.which(name):
            return found
    missing = f"there is no program {os.fspath(named)}" if named else "none was found"
    raise CannotRunError(f"CUDA source needs clang, and {missing}", _GET_CLANG)


def _find_toolkit() -> Path:
    toolkit = find_libdevice().parents[2]
    if not (toolkit / "include/cuda_runtime_api.h").is_file():
        raise CannotRunError(
            f"CUDA's headers are missing from {toolkit}",
            "Run `pip install nvidia-cuda-runtime nvidia-cuda-crt nvidia-cuda-cccl`.",
        )
    return toolkit


def _failure(printed: str, clang: str, name: str, toolkit: Path) -> RegfuseError:
    """The first error. One that is deep in a header also names the line of the source that led there."""
    errors = list(_ERROR.finditer(printed))
    if not errors or "PLEASE submit a bug report" in printed:
        last = printed.strip().rpartition("\n")[2] or "it printed nothing"
        return CannotRunError(f"{clang} failed: {last}", "Check that it compiles this file by itself.")
    file, line, said = errors[0].groups()
    if file is None or file.startswith("<"):
        remedy = _GET_CLANG if "architecture" in said else "Check the flags and definitions."
        return InputError(f"clang: {said}", remedy)
    about_first = printed[: errors[1].start() if errors[1:] else None]
    if about_first.startswith(_IN_FORCED_HEADERS):
        is_standard = "file not found" in said and "__clang_cuda" in file and said.startswith("'c")
        remedy = "Install the C++ library's headers (`apt-get install g++`)." if is_standard else _GET_CLANG
        return CannotRunError(
            f"{clang} can't compile the headers of {toolkit}: {file}:{line}: {said}", remedy
        )
    places = [(found[1] or found[3], found[2] or found[4]) for found in _PLACE.finditer(about_first)]
    if origins := [f"{f}:{n}" for f, n in places if f.removeprefix("./") == name and (f, n) != (file, line)]:
        said += f" (reached from {origins[-1]})"
    more = " It is the first of several errors." if errors[1:] else ""
    remedy = "Name its folder with -I." if "file not found" in said else f"Correct the source.{more}"
    return InputError(said, remedy, file.removeprefix("./"), int(line))
