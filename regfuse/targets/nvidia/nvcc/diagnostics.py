"""Turns what nvcc and its tools print into one error, with the file and the line where there are any."""

import re

from regfuse.support.errors import CannotRunError, InputError, RegfuseError
from regfuse.support.processes import how_it_ended

REINSTALL = "Reinstall the CUDA toolkit, or nvidia-cuda-nvcc."
GET_HOST_COMPILER = "Install g++, or name a host compiler with --nvcc-flag=-ccbin=PROGRAM."

# As cicc prints one, and as a host compiler does.
_ERROR = re.compile(
    r"^(?:(?P<file>.+?)(?:\((?P<line>\d+)\)|:(?P<row>\d+)(?::\d+)?)|[^:\n]+): "
    r"(?:fatal |catastrophic )?[Ee]rror(?: #[\w-]+)?: (?P<said>.+)|^Error: (?P<bare>.+)",
    re.MULTILINE,
)
_ORIGIN = re.compile(r"^(?:In file included| +) from (.+):(\d+)[,:]$|at line (\d+) of (.+)$", re.MULTILINE)
_FATAL = re.compile(r"^nvcc fatal\s*: (.+)", re.MULTILINE)


def driver_failure(printed: str, status: int) -> RegfuseError:
    """The error for a failure of nvcc itself, which has read only its flags."""
    if not (fatal := _FATAL.search(printed)):
        return _crash("nvcc", printed, status)
    if "host compiler" in fatal[1].lower():
        return CannotRunError("nvcc needs a C++ compiler, and could not run one", GET_HOST_COMPILER)
    return InputError(f"nvcc: {fatal[1]}", "Check its flags and the architecture.")


def compile_failure(tool: str, printed: str, status: int, source: str) -> RegfuseError:
    """The first error. One that is deep in a header also names the line of `source` that led there."""
    errors = list(_ERROR.finditer(printed))
    if not errors or status < 0 or "No space left" in printed:
        return _crash(tool, printed, status)
    first = errors[0]
    said, line = first["said"] or first["bare"], first["line"] or first["row"]
    if "cc1plus" in said or "unsupported GNU version" in said:
        return CannotRunError(f"nvcc can't use this host compiler: {said}", GET_HOST_COMPILER)
    if not line or first["file"].startswith("<"):
        return InputError(f"nvcc: {said}", "Check the source, the flags and the definitions.")
    file, about_first = first["file"], printed[: errors[1].start() if errors[1:] else None]
    places = ((found[1] or found[4], found[2] or found[3]) for found in _ORIGIN.finditer(about_first))
    if origins := [f"{name}:{row}" for name, row in places if name == source and (name, row) != (file, line)]:
        said += f" (reached from {origins[-1]})"
    more = " It is the first of several errors." if errors[1:] else ""
    is_missing = "No such file" in said or "file not found" in said
    remedy = "Name its folder with -I." if is_missing else f"Correct the source.{more}"
    return InputError(said, remedy, file.removeprefix("./"), int(line))


def _crash(tool: str, printed: str, status: int) -> CannotRunError:
    last = printed.strip().rpartition("\n")[2]
    remedy = "Check that there is memory and disk space to spare, and that nvcc compiles this file by itself."
    return CannotRunError(f"{tool} {how_it_ended(status)}{last and ': '}{last}", remedy)
