"""Finds the PTX in which ptxas disregards `.pragma "nounroll"`.

That happens in an innermost loop of several blocks, whose last one leaves by a conditional branch and goes
round by a jump.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeGuard

from regfuse.formats.ptx.outline import Outline
from regfuse.formats.ptx.syntax import Directive, PtxInstruction, PtxLabel, Statement


def functions_that_may_unroll(ptx: str) -> set[str]:
    """The functions with a loop that has the pragma, and that ptxas may unroll all the same."""
    outline = Outline(ptx)
    marked = (name for name in outline.definitions if "nounroll" in outline.source(name))
    return {name for name in marked if _may_unroll(list(filter(_counts, outline.statements(name))))}


def _may_unroll(body: Sequence[Statement]) -> bool:
    pairs = list(enumerate(pairwise(body)))
    headers = {
        label.name: position
        for position, (label, pragma) in pairs
        if isinstance(label, PtxLabel) and isinstance(pragma, Directive)
    }
    for position, (exit, jump) in pairs:
        if _is_branch(exit) and exit.guard and _is_branch(jump) and not jump.guard:
            if (header := headers.get(jump.operands[0])) is None:
                continue
            between = body[header + 2 : position]
            has_several_blocks = position < header or any(
                isinstance(s, PtxLabel) or _is_branch(s) for s in between
            )
            if has_several_blocks and not any(header < other < position for other in headers.values()):
                return True
    return False


def _counts(statement: Statement) -> bool:
    """Of the directives only the pragma does, and no label of debug information."""
    if isinstance(statement, Directive):
        return statement.name == ".pragma" and "nounroll" in statement.rest
    if isinstance(statement, PtxLabel):
        return not statement.name.startswith("$L__tmp")
    return isinstance(statement, PtxInstruction)


def _is_branch(statement: Statement) -> TypeGuard[PtxInstruction]:
    return isinstance(statement, PtxInstruction) and statement.opcode in ("bra", "bra.uni")
