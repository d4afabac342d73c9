"""Holds a module to the limits on size and nesting, before anything recurses on it."""

import re

import networkx as nx

from regfuse import limits
from regfuse.formats.llvm.syntax import NAME

_PROSE = re.compile(r'"[^"]*"?|;.*')
_NAMED_TYPE = re.compile(rf"^(%{NAME}) = type (.*)$", re.MULTILINE)
_TYPE_TOKEN = re.compile(rf'%{NAME}|"[^"]*"|[][{{}}<>()]')


def check_brackets(text: str) -> None:
    """Of any text. LLVM's own parser overflows its stack at some thousands."""
    limits.check_nesting(text, _PROSE, limits.IR_NESTING)


def check_canonical(text: str) -> None:
    limits.check_instructions(text.count("\n  ") - text.count("\n    "))  # deeper are cases and debug records
    if _deepest_named_type(text) > limits.IR_NESTING:
        raise limits.too_deep("struct types are", limits.IR_NESTING)


def _deepest_named_type(text: str) -> int:
    """The longest path from outside, through the types that hold each other, to a scalar."""
    holds: nx.DiGraph[str] = nx.DiGraph()
    for name, body in _NAMED_TYPE.findall(text):
        depth, deepest = 0, {"scalar": 0}
        for token in _TYPE_TOKEN.findall(body):
            depth += (token in "[{<(") - (token in "]}>)")
            part = token if token[0] == "%" else "scalar"
            deepest[part] = max(depth, deepest.get(part, 0))
        holds.add_weighted_edges_from((name, part, levels) for part, levels in deepest.items())
    return int(nx.dag_longest_path_length(holds))
