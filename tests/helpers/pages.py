"""Runs the code on a Markdown page, in order, in the current folder. Its arguments are the page, and
`run` or `gpu`. Words after a fence's language say what to do with its block: see docs/architecture.md.
"""

import contextlib
import io
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

_FENCE = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_WORDS = {"run", "gpu", "status", "file", "output"}


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    words: dict[str, str]
    text: str


def blocks_of(page):
    text, blocks = page.read_text(), []
    for fence in _FENCE.finditer(text):
        place = f"{page.name}:{len(text[: fence.start()].splitlines()) + 1}"
        words = dict(word.partition("=")[::2] for word in fence[2].split())
        assert words.keys() <= _WORDS, f"{place}: a fence takes only {sorted(_WORDS)}"
        blocks.append(Block(place, fence[1], words, fence[3]))
    return blocks


def run_page(page, kind):
    namespace, printed = {"__name__": "__main__"}, None
    for block in blocks_of(page):
        if "file" in block.words:
            Path(block.words["file"]).parent.mkdir(parents=True, exist_ok=True)
            Path(block.words["file"]).write_text(block.text)
        if block.words.keys() & {"run", "gpu"}:
            printed = None
        if kind in block.words:
            printed = _run_python(block, namespace) if block.language == "python" else _run_shell(block)
        elif "output" in block.words and printed is not None:
            _check_output(block, printed)


def _run_python(block, namespace):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(block.text, block.place, "exec"), namespace)
    return printed.getvalue()


def _run_shell(block):
    command = ["bash", "-e", "-o", "pipefail", "-c", block.text]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    expected = int(block.words.get("status", 0))
    assert done.returncode == expected, f"{block.place} ended with {done.returncode}:\n{done.stdout}"
    return done.stdout


def _check_output(block, printed):
    """Each line must have been printed, in this order. `...` stands for anything, and spacing is ignored."""
    lines = ("".join(line.split()) for line in printed.splitlines())
    for line in filter(str.strip, block.text.splitlines()):
        pattern = ".*".join(map(re.escape, "".join(line.split()).split("...")))
        if line.strip(" .─"):
            assert any(re.fullmatch(pattern, each) for each in lines), (
                f"{block.place}: no {line!r} in\n{printed}"
            )


if __name__ == "__main__":
    run_page(Path(sys.argv[1]), sys.argv[2])
