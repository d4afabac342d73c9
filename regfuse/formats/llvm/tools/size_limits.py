"""Checks a module against the limits on size and nesting, before anything recurses on it."""

import re

import networkx as nx

from regfuse.formats.llvm.syntax import NAME
from regfuse.support import limits
from regfuse.support.errors import InputError

PROSE = re.compile(r'"[^"]*"?|;.*')
_NAMED_TYPE = re.compile(rf"^(%{NAME}) = type ([^*\n]*)$", re.MULTILINE)  # an old typed pointer holds nothing
_TYPE_TOKEN = re.compile(rf'%{NAME}|"[^"]*"|[][{{}}<>()]')
_UNROLL_COUNT = re.compile(r'!"llvm\.loop\.unroll\.count", i\d+ (\d{1,20})')


def check_nesting(text: str) -> None:
    """Refuses deep nesting. LLVM's parser overflows its stack, or takes hours, at thousands of levels."""
    limits.check_nesting(text, PROSE, limits.IR_NESTING)
    if _deepest_named_type(text) > limits.IR_NESTING:
        raise limits.too_deep("struct types are", limits.IR_NESTING)


def check_size(canonical: str) -> None:
    """Refuses too many instructions. Cases and debug records are indented further, and don't count."""
    limits.check_instructions(canonical.count("\n  ") - canonical.count("\n    "))


def check_unroll_counts(canonical: str) -> None:
    """Refuses a huge unroll factor: LLVM's optimizer makes as many copies as it is told."""
    if (count := max(map(int, _UNROLL_COUNT.findall(canonical)), default=0)) > limits.UNROLLED_INSTRUCTIONS:
        cause = f"a loop is marked to be unrolled to {count:,} copies, which would be too much code"
        raise InputError(cause, "Give `#pragma unroll` a smaller factor, or none.")


def _deepest_named_type(text: str) -> int:
    """The longest path through the types that hold each other. LLVM will refuse one that holds itself."""
    holds: nx.DiGraph[str] = nx.DiGraph()
    for name, body in _NAMED_TYPE.findall(text):
        depth, deepest = 0, {"scalar": 0}
        for token in _TYPE_TOKEN.findall(body):
            depth += (token in "[{<(") - (token in "]}>)")
            part = token if token[0] == "%" else "scalar"
            deepest[part] = max(depth, deepest.get(part, 0))
        holds.add_weighted_edges_from((name, part, levels) for part, levels in deepest.items())
    return int(nx.dag_longest_path_length(holds)) if nx.is_directed_acyclic_graph(holds) else 0
