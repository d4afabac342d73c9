"""Reads the user's files, up to a limit. This is the one place that knows how text may have been saved."""

import json
import os
import re
import sys
import unicodedata
from contextlib import nullcontext
from pathlib import Path

from regfuse.support import limits
from regfuse.support.errors import InputError

STANDARD_INPUT = Path("<stdin>")  # what the command line makes of `-`

_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"?')


def read_file(path: Path, most: int = limits.INPUT_BYTES) -> bytes:
    try:
        if path == STANDARD_INPUT and not sys.stdin:
            raise InputError("standard input is closed", "Name a file instead.", str(path))
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as stream:
            is_too_large = path != STANDARD_INPUT and os.fstat(stream.fileno()).st_size > most
            data = b"" if is_too_large else stream.read(most + 1)  # a pipe has no size, and maybe no end
    except (FileNotFoundError, NotADirectoryError, ValueError):  # the last for a NUL in the name
        raise InputError("no such file", "Check the path.", str(path)) from None
    except IsADirectoryError:
        raise InputError("this is a folder", "Name a file in it.", str(path)) from None
    except OSError as error:
        remedy = "Check the path and its permissions."
        raise InputError(f"can't read it: {error.strerror}", remedy, str(path)) from None
    if is_too_large or len(data) > most:
        raise too_large(most).in_file(str(path))
    return data


def too_large(most: int) -> InputError:
    cause = f"this is larger than {limits.in_units(most)}, which is regfuse's limit"
    return InputError(cause, "Check that it is the right file, or split it.")


def as_utf8(data: bytes) -> bytes:
    """Text in any Unicode encoding and with any line ends, as UTF-8 with line feeds and no mark.

    Bytes of a legacy code page stay as they are: in a comment they don't matter, and in a string they do.
    """
    if (encoding := json.detect_encoding(data)) != "utf-8":
        data = data[3:] if encoding == "utf-8-sig" else data.decode(encoding, "replace").encode()
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def as_text(data: bytes) -> str:
    return as_utf8(data).decode(errors="replace")


def stray_character(code: str) -> str | None:
    """A remedy, if this line has what copying from a page or a terminal leaves, and is hard to see."""
    if not (found := re.search(r"[^\t -~]", code)):
        return None
    name = unicodedata.name(found[0], "control character").lower()
    return f"Retype the line: it has a stray {name} (U+{ord(found[0]):04X})."


def parse_json(data: bytes, remedy: str) -> object:
    text = as_text(data)
    limits.check_nesting(text, _JSON_STRING, limits.SETTINGS_NESTING)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"invalid JSON: {error.msg}", remedy, line=error.lineno) from None
    except ValueError:
        raise InputError("invalid JSON: a number is too long", remedy) from None
