"""Finds and reads the source files that debug information names.

A module from a stranger can name any path, and what is read here ends up in a page that gets passed on. So a
file is read only if it is a regular, visible text file of at most 2 MiB with a source suffix, and (shaders
aside) defines a function where the module says that it does.
"""

import re
import stat
from pathlib import Path

from regfuse.explanation.model import base_name
from regfuse.formats.debug_info import DebugFile
from regfuse.support.reading import as_text

_SHADER_SUFFIXES = {".comp", ".frag", ".vert", ".glsl", ".hlsl", ".hlsli", ".slang", ".wgsl"}
_OTHER_SUFFIXES = {".cu", ".cuh", ".hip", ".cl", ".c", ".cc", ".cpp", ".cxx", ".rs", ".py", ".jl"}
_HEADER_SUFFIXES = {".h", ".hh", ".hpp", ".hxx", ".inc", ".inl"}
_MOST_BYTES = 2 << 20
_LINES_TO_A_NAME = 12  # templates, attributes and decorators come between a function's line and its name
_KERNEL_DECORATOR = re.compile(r"^\s*@.*\b(?:jit|kernel|prim_func)\b", re.MULTILINE)


def read_source(name: str, claim: DebugFile, beside: Path | None) -> tuple[str, ...] | None:
    """The file's lines. `beside` is the folder of the module, where its source may have travelled with it."""
    if claim.text is not None:
        return _lines(claim.text)
    paths = [Path(claim.folder, name)]
    if beside:
        paths = [beside / claim.folder / name, *paths, beside / name, beside / base_name(name)]
    for path in dict.fromkeys(paths):
        if found := _plain_source(path):
            suffix, text = found
            if _is_meant(suffix, text, claim):
                return _lines(text)
    return None


def _plain_source(path: Path) -> tuple[str, str] | None:
    try:
        path = path.resolve()  # a link's own name says nothing of what it leads to
        status, suffixes = path.stat(), _SHADER_SUFFIXES | _OTHER_SUFFIXES | _HEADER_SUFFIXES
        is_plain = path.suffix in suffixes and not path.name.startswith(".") and stat.S_ISREG(status.st_mode)
        text = as_text(path.read_bytes()) if is_plain and status.st_size <= _MOST_BYTES else ""
    except (OSError, ValueError, RuntimeError):  # also a NUL in the name, and a loop of links
        return None
    return (path.suffix, text) if text and "\0" not in text else None


def _is_meant(suffix: str, text: str, claim: DebugFile) -> bool:
    """Whether the file defines a function where the module says. SPIR-V says nothing of the kind."""
    if suffix in _SHADER_SUFFIXES:
        return True
    if suffix == ".py" and not _KERNEL_DECORATOR.search(text):  # settings are written in Python too
        return False
    lines = _lines(text)
    for function, line in claim.functions:
        nearby = "\n".join(lines[max(0, line - 2) : line + _LINES_TO_A_NAME])
        if (name := re.match(r"\w+", function)) and re.search(rf"\b{name[0]}\s*[(<]", nearby):
            return True
    return False


def _lines(text: str) -> tuple[str, ...]:
    """Compilers count line feeds alone, unlike `splitlines`."""
    return tuple(line.removesuffix("\r") for line in text.removesuffix("\n").split("\n"))
