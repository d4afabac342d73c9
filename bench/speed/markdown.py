"""Rewrites the benchmark's tables in a page of the docs, between two markers."""

import re
from collections.abc import Sequence

from bench.speed import summary
from bench.speed.records import Record
from regfuse.support.errors import InputError

_START, _END = "<!-- bench.speed -->", "<!-- /bench.speed -->"


def updated(page: str, records: Sequence[Record]) -> str:
    before, start, rest = page.partition(_START)
    _, end, after = rest.partition(_END)
    if not end:
        raise InputError("the page has no place for the tables", f"Put {_START} and {_END} in it.")
    parts = []
    for name, members in summary.by_set(records).items():
        parts += [f"**{summary.TITLES[name]}**", _table(summary.means_table(name, members))]
    if (left_out := summary.left_out_table(records))[1:]:
        parts += ["**All of these kernels, with a family of passes left out**", _table(left_out)]
    if problems := [(record.kernel, problem) for record in records for problem in record.problems]:
        parts.append(_table([("kernel", "what failed"), *problems]))
    parts.append(" ".join(summary.conditions(records)))
    return "\n".join([before + start, "\n\n".join(parts), end + after])


def _table(rows: Sequence[Sequence[str]]) -> str:
    heading, *body = ([_escaped(cell) for cell in row] for row in rows)
    rule = ["---", *["--:"] * (len(heading) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, rule, *body))


def _escaped(text: str) -> str:
    return re.sub(r"[*|<]", r"\\\g<0>", text).replace("\n", " ")
