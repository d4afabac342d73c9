"""Abridges long C++ names to fit a line, keeping whatever tells a template's instances apart.

cub::detail::Sort<cub::detail::policy<int, cub::NullType>::P900, true, int>
cub::detail::Sort<cub::detail::policy<long, cub::NullType>::P900, true, int>
    =>  Sort<policy<int, ...>::P900, true, int>,  Sort<policy<long, ...>::P900, true, int>
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

_LONGEST_NAME = 90
_LONGEST_OPTIONAL_ARGUMENT = 14  # "unsigned short"
_DEEPEST = 32
_NAMESPACES = re.compile(r"(?<![\w:])(?:(?:\w+|\(anonymous namespace\))::)+")
_PUNCTUATION = re.compile(r"[<>(){}\[\],]")


class _Template(NamedTuple):
    """A name, split at its first list of template arguments."""

    head: str
    arguments: list[str]
    tail: str


def abridged(names: Collection[str]) -> dict[str, str]:
    """Names that differ still differ afterwards. The instances of one template are abridged alike."""
    families = defaultdict[str, list[str]](list)
    for name in dict.fromkeys(names):
        families[_NAMESPACES.sub("", name).partition("<")[0]].append(name)
    found: dict[str, str] = {}
    for family in families.values():
        for form in _forms(family):
            if len(set(form)) == len(family):
                found.update(zip(family, form, strict=True))
                if max(map(len, form)) <= _LONGEST_NAME:
                    break
    return found


def _forms(names: list[str]) -> Iterator[list[str]]:
    """Ever shorter ways to write these names."""
    yield names
    unqualified = [_NAMESPACES.sub("", name) for name in names]
    if len(set(unqualified)) == len(names):
        names = unqualified
        yield names
    for longest_optional in (_LONGEST_OPTIONAL_ARGUMENT, 0):
        elided = _elided(names, longest_optional, depth=0)
        yield [elided[name] for name in names]


def _elided(names: Collection[str], longest_optional: int, depth: int) -> dict[str, str]:
    """With "..." for each argument that is neither short nor needed to tell the names apart."""
    found, instances = (
        {name: name for name in names},
        defaultdict[tuple[str, int], dict[str, _Template]](dict),
    )
    for name in names if depth < _DEEPEST else ():
        if template := _split(name):
            instances[template.head, len(template.arguments)][name] = template
    for (head, count), templates in instances.items():
        rows: dict[str, list[str]] = {name: [] for name in templates}
        for position in range(count):
            column = {name: template.arguments[position] for name, template in templates.items()}
            distinct = {(*rows[name], templates[name].tail) for name in rows}
            refined = {(*rows[name], templates[name].tail, column[name]) for name in rows}
            is_kept = len(refined) > len(distinct) or max(map(len, column.values())) <= longest_optional
            arguments = _elided(set(column.values()), 0, depth + 1) if is_kept else {}
            for name, row in rows.items():
                if is_kept or row[-1:] != ["..."]:
                    row.append(arguments.get(column[name], "..."))
        tails = _elided({template.tail for template in templates.values()}, 0, depth + 1)
        found |= {
            name: f"{head}<{', '.join(row)}>{tails[templates[name].tail]}" for name, row in rows.items()
        }
    return found


def _split(name: str) -> _Template | None:
    """None for a name with no template arguments, or with brackets that don't pair up."""
    head, depth, arguments = name.partition("<")[0], 0, list[str]()
    start = len(head) + 1
    for mark in _PUNCTUATION.finditer(name, len(head)):
        depth += (mark[0] in "<({[") - (mark[0] in ">)}]")
        if depth == 0 or (depth == 1 and mark[0] == ","):
            arguments.append(name[start : mark.start()].strip())
            start = mark.end()
        if depth == 0:
            return _Template(head, arguments, name[start:]) if mark[0] == ">" else None
    return None
