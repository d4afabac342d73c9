"""Reads names and loops off source text, for what debug information leaves out.

With optimization on, compilers keep only lines and columns. This goes by the look of a line and by
indentation, in any language; it labels what was found in the IR, and decides nothing.
"""

import re
from collections.abc import Sequence

_LONGEST_LINE = 400
_COMMENT = re.compile(r"//.*|/\*.*?(?:\*/|$)|^\s*\*(?: .*|/|$)|^\s*#.*")
_LOOP = re.compile(r"\b(?:for|while)\s*\(|\bdo\s*(?:\{|$)|^\s*(?:'\w+: *)?(?:for|while|loop)\b")
_END_OF_DO = re.compile(r"\s*\}\s*while\b")
_SUBSCRIPT = r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]"
_ACCESS = re.compile(rf"([A-Za-z_]\w*)(?:{_SUBSCRIPT}|\.\w+|->\w+)*")
_ASSIGNMENT = re.compile(rf"(?<![\w.>])\b{_ACCESS.pattern}\s*(?:(?:[-+*/%|&^]|<<|>>)?=(?!=)|\+\+|--)")
_DECLARATOR = re.compile(
    r"\s*(?!return\b|else\b|do\b)\w[\w:]*(?:<.*>|\(\d+\))?(?:[\s*]+[\w\s*()]*|\s+[\w*].*,[\s*]*)"
)
_STEP_BEFORE = re.compile(r"(?:\+\+|--)\s*([A-Za-z_]\w*)")


def code_of(line: str) -> str:
    """Without comments and directives, and with every column where it was."""
    return _COMMENT.sub(lambda comment: " " * len(comment[0]), line[:_LONGEST_LINE]).rstrip()


def loop_lines(lines: Sequence[str]) -> list[int]:
    """The lines on which loops start, from 1."""
    found = ((number, code_of(line)) for number, line in enumerate(lines, 1) if _LOOP.search(line))
    return [number for number, code in found if _LOOP.search(code) and not code.lstrip().startswith("}")]


def last_line_of_loop(lines: Sequence[str], first: int) -> int:
    depth, last = _indentation(lines[first - 1]), first
    for number in range(first + 1, len(lines) + 1):
        if code := code_of(lines[number - 1]):
            if _indentation(code) <= depth and code.strip() != "{":
                return number if _indentation(code) == depth and _END_OF_DO.match(code) else last
            last = number
    return last


def unroll_factor(lines: Sequence[str], first: int) -> int | None:
    """What a pragma on this loop's line, or above it, asks for."""
    above = [line for line in lines[max(0, first - 2) : first - 1] if not _LOOP.search(line)]
    found = re.search(r"\bunroll[ (]+(\d{1,4})\b", " ".join([*above, *lines[first - 1 : first]]))
    return int(found[1]) if found else None


def declaration_of(lines: Sequence[str], array: str, used_on: int) -> int | None:
    """The nearest line at or above a use that declares a thread's own array, within the same function."""
    for number in range(min(used_on, len(lines)), 0, -1):
        code = code_of(lines[number - 1])
        for found in re.finditer(rf"\b{re.escape(array)}\s*\[", code):
            before = re.split(r"[;{]\s*(?![^{]*\})", code[: found.start()])[-1]
            if _DECLARATOR.fullmatch(before) and before.count("(") == before.count(")"):
                return None if "shared" in before.lower() else number
        if code.startswith("}") and number < used_on:
            break
    return None


def access_at(line: str, column: int) -> tuple[str, str] | None:
    """The variable that starts at this column, and the whole access: ("deck", "deck[i]")."""
    found = _ACCESS.match(code_of(line), column - 1) if column else None
    return (found[1], found[0]) if found and found[0] != found[1] else None


def subscripted(line: str) -> list[tuple[str, str]]:
    """The same, for every variable on the line that has a subscript."""
    return [(found[1], found[0]) for found in _ACCESS.finditer(code_of(line)) if "[" in found[0]]


def assigned_at(line: str, column: int) -> str | None:
    """The variable that gets the result of the expression at this column."""
    code, position = code_of(line), max(0, column - 1)
    if stepped := _STEP_BEFORE.match(code, position):
        return stepped[1]
    start = code.rfind(";", 0, position) + 1
    targets = [
        found for found in _ASSIGNMENT.finditer(code, start) if found.start() <= position or not column
    ]
    return targets[-1][1] if targets else None


def _indentation(line: str) -> int:
    expanded = line.expandtabs()
    return len(expanded) - len(expanded.lstrip())
