"""Maps operations to source lines that the user will recognize, and to the source's loops.

Code inlined from a header counts for the line that calls it, unless it is in a loop of that header's own:
then it is more than a wrapper, and that loop is what a user would change.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from regfuse.explanation.model import SourceLine
from regfuse.explanation.source import source_text
from regfuse.explanation.source.lookup import read_source
from regfuse.formats.debug_info import DebugFile, DebugInfo, SourceFrame, own_frame
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.values import Location

_TOOLCHAIN = re.compile(
    r"^cuda/include/(?!cccl/cub)|^/usr/(?:include|lib|local/cuda)|^/opt/rocm|^/rustc/|/rustlib/"
    r"|/__clang_|/nvidia/cu\w+/include/(?!cccl/cub)"
    r"|/include/(?:cccl/)?cuda/|/triton/language/|/numba/|/cuda_(?:fp\d|bf\d|\w*runtime)\w*\.h"
)

Line = tuple[str, int]


class SourceMap:
    """Answers from a module's debug information, and from the source files that it can find."""

    def __init__(self, debug: DebugInfo, beside: Path | None) -> None:
        self.debug = debug
        self._beside = beside
        self.sources: dict[str, tuple[str, ...] | None] = {}  # None for a file that wasn't found
        self._last_lines: defaultdict[str, dict[int, int]] = defaultdict(dict)  # by each loop's first line
        self._around: dict[Line, list[int]] = {}

    def learn(self, functions: Iterable[Function], debug: DebugInfo) -> None:
        """Note where these functions' loops are. Do this for every function before asking anything."""
        functions = list(functions)
        for location in {op.location for function in functions for op in function.operations()}:
            _frames(debug, location)
        for name, claim in debug.files.items():
            self.debug.files.get(name, DebugFile()).functions.update(claim.functions)
        for loop in (loop for function in functions for loop in ControlFlow(function).loops):
            if not (frames := _frames(debug, loop.header.marks.location)):
                continue
            first, depth = frames[0], len(frames)
            inside = (_frames(debug, op.location) for block in loop.blocks for op in block.operations)
            own = (each[-depth] for each in inside if len(each) >= depth)
            lines = [
                frame.line for frame in own if (frame.file, frame.function) == (first.file, first.function)
            ]
            self._last_lines[first.file].setdefault(first.line, max([first.line, *lines]))

    def frames(self, location: Location | None) -> tuple[SourceFrame, ...]:
        """The inlining stack, innermost first, without the frames in the compiler's own headers."""
        frames = _frames(self.debug, location)
        return tuple(f for f in frames if f.file == frames[-1].file or not _TOOLCHAIN.search(f.file))

    def place(self, location: Location | None) -> SourceLine | None:
        frames = self.frames(location)
        return self.place_of(frames[self._recognized(frames) :])

    def place_of(self, frames: tuple[SourceFrame, ...]) -> SourceLine | None:
        if not frames:
            return None
        file, line, _, function = frames[0]
        caller = next(frame for frame in frames if frame.file == frames[-1].file)
        inlined_at = SourceLine(caller.file, caller.line, caller.function) if caller.file != file else None
        return SourceLine(file, line, function, inlined_at)

    def frame(self, location: Location | None) -> SourceFrame | None:
        frames = self.frames(location)
        return frames[self._recognized(frames)] if frames else None

    def text(self, frame: SourceFrame | SourceLine | None) -> str:
        lines = self.source(frame.file) if frame else None
        return lines[frame.line - 1] if frame and lines and frame.line <= len(lines) else ""

    def source(self, file: str) -> tuple[str, ...] | None:
        if file not in self.sources:
            lines = self.sources[file] = read_source(
                file, self.debug.files.get(file, DebugFile()), self._beside
            )
            # The text knows better where a loop ends: an optimizer moves other lines into it.
            known = self._last_lines[file]
            for first in [*known, *source_text.loop_lines(lines)] if lines else []:
                if lines and first <= len(lines):
                    known[first] = source_text.last_line_of_loop(lines, first)
        return self.sources[file]

    def loops_around(self, location: Location | None) -> list[tuple[SourceFrame, ...]]:
        """The source's loops, innermost first, each as its first line and the calls that lead there."""
        frames = self.frames(location)
        return [
            (frame._replace(line=first, column=0), *frames[number + 1 :])
            for number, frame in enumerate(frames)
            for first in self._first_lines(frame)
        ]

    def start_of(self, loop: Loop) -> tuple[SourceFrame, ...]:
        """Where a loop of the IR starts in the source. Its branches may lie in an iterator's code."""
        frames = self.frames(loop.location)
        starts = (n for n, frame in enumerate(frames) if frame.line in self._first_lines(frame))
        number = next(starts, None)
        # nvcc gives a loop's branch the line of its test, which may be a `break` or the end of a `do`.
        own = own_frame(self.debug, loop) if number is None and not loop.header.marks.location else None
        if own and own in frames and (firsts := self._first_lines(own)):
            return own._replace(line=firsts[0], column=0), *frames[frames.index(own) + 1 :]
        number = self._recognized(frames) if number is None else number
        return (frames[number]._replace(column=0), *frames[number + 1 :]) if frames else ()

    def _recognized(self, frames: tuple[SourceFrame, ...]) -> int:
        return next((n for n, f in enumerate(frames) if f.file == frames[-1].file or self._first_lines(f)), 0)

    def _first_lines(self, frame: SourceFrame) -> list[int]:
        if (key := (frame.file, frame.line)) not in self._around:
            self.source(frame.file)
            loops = self._last_lines[frame.file].items()
            self._around[key] = sorted(
                (first for first, last in loops if first <= frame.line <= last), reverse=True
            )
        return self._around[key]


def _frames(debug: DebugInfo, location: Location | None) -> tuple[SourceFrame, ...]:
    return tuple(frame for frame in debug.frames(location) if frame.line) if location else ()
