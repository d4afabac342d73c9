"""Gets columns out of nvcc, whose line table says little more than the line.

Its front end notes a new place only where the text goes on to another line. So each name is put on a line of
its own, which has the number and the column that the name has in the source.
"""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import groupby

from regfuse.targets.nvidia.nvcc.tokens import Edit, Token, Tokens

_NAME = re.compile(r'"(?:[^"\\]|\\.)*"|/\*.*?\*/|//.*|\b([A-Za-z_]\w*)')


def on_new_line(token: Token, column: int) -> Edit:
    """`column` counts from 0."""
    return token.start, token.start, f"\n#line {token.line}\n{' ' * column}"


def column_edits(tokens: Tokens, source_line: Callable[[str, int], str]) -> Iterator[Edit]:
    """The edits that give each name its column.

    A name that a macro made has no column, and neither has a member or an index, so `a.b[i]` is at `a`.
    """
    names = (index for index, token in enumerate(tokens.all) if token.text.isidentifier())
    for place, group in groupby(names, lambda index: (tokens.all[index].file, tokens.all[index].line)):
        indices, written = list(group), [found for found in _NAME.finditer(source_line(*place)) if found[1]]
        matcher = SequenceMatcher(None, [tokens[i] for i in indices], [found[1] for found in written], False)
        for ours, theirs, count in matcher.get_matching_blocks() if written else ():
            for index, found in zip(indices[ours : ours + count], written[theirs:], strict=False):
                is_inner = any(tokens[opening] == "[" for opening in tokens.around(index))
                if not is_inner and tokens[index - 1] not in (".", "->", "::"):
                    yield on_new_line(tokens.all[index], found.start())
