"""Inserts pack tags and `#pragma unroll` into preprocessed source."""

from collections.abc import Collection, Mapping
from pathlib import Path

from regfuse.formats.ptx.outline import edited
from regfuse.ssa.opcodes import PackTag
from regfuse.targets.nvidia.nvcc.columns import on_new_line
from regfuse.targets.nvidia.nvcc.loops import LoopStatement, find_loops
from regfuse.targets.nvidia.nvcc.tokens import Tokens, own_files
from regfuse.targets.nvidia.nvcc.variables import tag_edits


class TaggedSource:
    def __init__(self, preprocessed: str, loops: Collection[str], packs: Mapping[str, PackTag]) -> None:
        """It covers the user's own files, and any other that one of these `file:line` names is in."""
        own, named = own_files(preprocessed), {Path(name.rpartition(":")[0]).name for name in loops}
        tokens = Tokens(preprocessed, lambda file: file in own or Path(file).name in named)
        self._text, self.loops = preprocessed, find_loops(tokens)
        self._edits = [
            edit
            for name in filter(str.isidentifier, packs)
            for edit in tag_edits(tokens, self.loops, name, packs[name])
        ]
        # With code in more than one place, a loop can be told from one in a library.
        for index in sorted({each for loop in self.loops for each in _own_places(tokens, loop)}):
            token = tokens.all[index]
            column = token.start - preprocessed.rfind("\n", 0, token.start) - 1
            self._edits += [] if token.text.startswith("#") else [on_new_line(token, column)]

    def with_factors(self, factors: Mapping[LoopStatement, str]) -> str:
        pragmas = (edit for loop, factor in factors.items() for edit in loop.with_factor(factor))
        return edited(self._text, [*self._edits, *pragmas])


def _own_places(tokens: Tokens, loop: LoopStatement) -> list[int]:
    """The start of the body and the names in the header, or in the body where the header makes no code."""
    header, body = ([i for i in part if tokens[i].isidentifier()] for part in (loop.header, loop.body))
    names = header if any(tokens[index] != "true" for index in header) else body
    return [index for index in (loop.body.start, *names) if tokens[index]]
