"""Maps the loops in nvcc's PTX to the source's loop statements, through the line table."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from regfuse.analysis.manager import Analyses
from regfuse.formats.debug_info import SourceFrame, own_frame
from regfuse.formats.ptx.debug_info import PtxDebugInfo, without_lines
from regfuse.formats.ptx.outline import Outline, edited
from regfuse.formats.ptx.program import PtxProgram
from regfuse.formats.ptx.syntax import Directive, PtxInstruction
from regfuse.passes.loops.policy import trip_count
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Unroll
from regfuse.support.errors import InputError
from regfuse.targets.nvidia.nvcc.loops import LoopStatement

_FLOAT_ARITHMETIC = re.compile(r"(?:add|sub|mul|fma|mad)\..*f(?:16|32|64)(?:x2)?")
_TAG = re.compile(r"(// regfuse\.pack \d+ \S+ \S+)(?: (\w+))?")


class PtxLoop(NamedTuple):
    analyses: Analyses  # of its function
    loop: Loop


class SourceBuild:
    """One build of the tagged source."""

    def __init__(self, text: str, kernels: Collection[str], statements: Sequence[LoopStatement]) -> None:
        """Only what these kernels reach is looked at."""
        with_names, text = Outline(text), _TAG.sub(r"\1", text)
        self.outline = Outline(text)
        self.reached = self.outline.reached(kernels)
        tags = {name: _TAG.findall(with_names.source(name)) for name in self.reached}
        # For a function with tags that were given by name: each tag's variable, empty for the source's own.
        self.tagged = {
            f: [name for _, name in found] for f, found in tags.items() if any(n for _, n in found)
        }
        self._debug, self._text = PtxDebugInfo(text), self.outline.extract(kernels)
        # nvcc goes by $PWD, which may lead through a link.
        self._resolved = cache(lambda file: Path(file).resolve())
        self._on_line = defaultdict[tuple[Path, int], list[LoopStatement]](list)  # innermost last
        for loop in statements:
            file = self._resolved(loop.keyword.file)
            for line in range(loop.keyword.line, loop.last_line + 1):
                self._on_line[file, line].append(loop)

    def functions_with(self, statement: LoopStatement) -> set[str]:
        """The functions that have code from this statement's lines."""
        return self._holders[statement]

    def trips(self, statement: LoopStatement) -> list[int | None]:
        """The trip count, if there is one, of each loop that is left of this statement."""
        return [trip_count(*each) for each in self.loops[statement]]

    def is_marked_rolled(self, statement: LoopStatement) -> bool:
        return all(each.loop.header.marks.policy is Unroll.ROLLED for each in self.loops[statement])

    def is_unchanged_from(self, original: Outline, function: str) -> bool:
        """Whether a function has the code that it had with no edit."""
        return function in original.definitions and (
            without_lines(self.outline.source(function)).split()
            == without_lines(original.source(function)).split()
        )

    def spliced(self, original: Outline, changed: Collection[str], keep_lines: bool) -> str:
        """This module, with each other function as nvcc first wrote it."""
        if not changed:
            return original.text
        outline = self.outline if keep_lines else Outline(without_lines(self.outline.text))
        gone = {*original.definitions, *original.variables} - {*outline.definitions, *outline.variables}
        # A `.loc` refers to files and to inlined functions by their numbers in its own module.
        edits, is_numbered_alike = [], _tables(outline) == _tables(original)
        for name in outline.definitions.keys() & original.definitions.keys() - {*changed}:
            if not gone.isdisjoint(original.words(name)):
                raise InputError(f"nvcc can't do this and leave {name} as it is", "Leave out --kernel.")
            text, definition = original.source(name), outline.definitions[name]
            edits.append(
                (definition.start, definition.end, text if is_numbered_alike else without_lines(text))
            )
        return edited(outline.text, edits)

    def copy_source_names(self, functions: Mapping[str, Function]) -> None:
        """Names the loops and tags of the same functions read with no line table, for remarks."""
        for statement, loops in self.loops.items():
            for analyses, loop in loops:
                blocks = (
                    functions[analyses.function.name].blocks if analyses.function.name in functions else []
                )
                for header in (block for block in blocks if block.name == loop.header.name):
                    header.marks = replace(header.marks, location=statement.location)
        for function in (functions[name] for name in self.tagged if name in functions):
            tags = (op for op in function.operations() if op.opcode is Opcode.TAG)
            names = zip(tags, self.tagged[function.name], strict=False)
            function.source_names.update((tag.operands[0], name) for tag, name in names if name)

    @cached_property
    def loops(self) -> defaultdict[LoopStatement, list[PtxLoop]]:
        found = defaultdict[LoopStatement, list[PtxLoop]](list)
        for analyses in map(Analyses, self._functions):
            for loop in analyses.flow.loops:
                around = self._around(own_frame(self._debug, loop))
                # A line can't tell its loops apart, so they share what is found.
                for statement in (each for each in around if each.keyword.line == around[-1].keyword.line):
                    found[statement].append(PtxLoop(analyses, loop))
        return found

    @cached_property
    def _functions(self) -> list[Function]:
        return list(PtxProgram(self._text).functions.values())

    @cached_property
    def _holders(self) -> defaultdict[LoopStatement, set[str]]:
        found = defaultdict[LoopStatement, set[str]](set)
        for function in self._functions:
            for location in {operation.location for operation in function.operations()}:
                frames = self._debug.frames(location) if location else ()
                for statement in (each for frame in frames for each in self._around(frame)):
                    found[statement].add(function.name)
        return found

    def _around(self, frame: SourceFrame | None) -> list[LoopStatement]:
        return self._on_line.get((self._resolved(frame.file), frame.line), []) if frame else []


def float_arithmetic(outline: Outline, function: str) -> list[tuple[str, int, str]]:
    """The file, the line and the opcode of each float multiply and add."""
    found, place = [], ("", 0)
    for statement in outline.statements(function):
        if isinstance(statement, Directive) and statement.name == ".loc":
            file, line, *_ = statement.rest.split()
            place = outline.files.get(int(file), ""), int(line)
        elif isinstance(statement, PtxInstruction) and _FLOAT_ARITHMETIC.fullmatch(statement.opcode):
            found.append((*place, statement.opcode))
    return found


def _tables(outline: Outline) -> object:
    return outline.files, [outline.text[start:end] for start, end in outline.sections]
