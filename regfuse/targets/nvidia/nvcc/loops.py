"""The loops of preprocessed source, and the edit that gives one another `#pragma unroll`."""

import re
from dataclasses import dataclass

from regfuse.ssa.values import Location
from regfuse.targets.nvidia.nvcc.tokens import Edit, Token, Tokens

_PRAGMA = re.compile(r"#\s*pragma\s+(?:(nounroll)|unroll)\b(.*)")


@dataclass(frozen=True, eq=False)
class LoopStatement:
    """A `for`, `while` or `do` statement."""

    keyword: Token
    last_line: int
    pragmas: tuple[Token, ...]  # those about unrolling
    # Positions among the tokens:
    header: range  # what its parentheses hold
    body: range

    @property
    def location(self) -> Location:
        return Location(self.keyword.file, self.keyword.line)

    @property
    def factor(self) -> str | None:
        """What its pragma asks for, which is any constant expression, or nothing. None without a pragma."""
        found = _PRAGMA.match(self.pragmas[-1].text) if self.pragmas else None
        return ("1" if found[1] else found[2].strip()) if found else None

    def holds(self, position: int) -> bool:
        return position in self.header or position in self.body

    def with_factor(self, factor: str) -> list[Edit]:
        pragma = f"\n#pragma unroll {factor}\n#line {self.keyword.line}\n"
        added = self.keyword.start, self.keyword.start, pragma
        return [*((each.start, each.end, "") for each in self.pragmas), added]


def find_loops(tokens: Tokens) -> list[LoopStatement]:
    """The loop statements in order, so a loop comes before those in it."""
    loops, tails = [], set[int]()
    for index in tokens.positions("for", "while", "do"):
        if index in tails:
            continue
        if tokens[index] == "do":
            body = range(index + 1, tokens.end_of_statement(index + 1) + 1)
            header = range(body.stop + 2, tokens.after(body.stop + 1) - 1)
            tails.add(body.stop)
        else:
            header = range(index + 2, tokens.after(index + 1) - 1)
            body = range(header.stop + 1, tokens.end_of_statement(header.stop + 1) + 1)
        # `do ... while (0)` only wraps a macro's statements.
        if [tokens[each] for each in header] not in (["0"], ["false"]):
            last = tokens.all[min(max(header.stop, body.stop - 1), len(tokens.all) - 1)]
            loops.append(LoopStatement(tokens.all[index], last.line, _pragmas(tokens, index), header, body))
    return loops


def _pragmas(tokens: Tokens, keyword: int) -> tuple[Token, ...]:
    first = keyword
    while tokens[first - 1].startswith("#"):
        first -= 1
    return tuple(token for token in tokens.all[first:keyword] if _PRAGMA.match(token.text))
