"""Splits the body of a PTX function into statements. It knows PTX's grammar, and none of its instructions."""

import re
from collections.abc import Iterator
from heapq import merge
from operator import attrgetter
from typing import NamedTuple

from regfuse.support.errors import InputError

NAME = r"[A-Za-z_$%][\w$]*"
STRING = r'"(?:[^"\\\n]|\\.)*+"'
COMMENT = r"//[^\n]*+|/\*(?s:.*?)\*/"
ADDRESS = re.compile(rf"\[\s*({NAME})\s*(?:(?:\+|(?=-))\s*([^\]]*?)\s*)?\]")  # its base, and any offset

_PROSE = re.compile(rf"{STRING}|({COMMENT})")
_ANNOTATION = re.compile(r"//\s*regfuse\.(\w+)(.*)")
_STATEMENT = re.compile(
    rf"""\s*+(?P<statement>
        (?P<label>{NAME})\s*:(?!:)
      | (?:@\s*(?P<guard>!?\s*{NAME})\s+)?
        (?P<opcode>[a-z_]\w*+(?:\s*+\.\w++(?:::\w++)*+)*+)(?P<operands>(?:[^;:?]++|\?[^;]*+)*+);
      | (?P<brace>[{{}}])
      | \.loc\b(?P<place>(?:\s+\d+){{3}}(?:\s*,\s*function_name\s+[^,]+,\s*inlined_at(?:\s+\d+){{3}})?)
      | (?P<directive>\.\w++)(?P<rest>(?:[^;"]++|{STRING})*+);
      | ;
    )""",
    re.VERBOSE,
)
_OPERAND = re.compile(r"(?:[^,(\[{]++|\{[^}]*+\}|\[[^\]]*+\]|\((?:[^()]|\([^()]*+\))*+\)|[(\[{])++")
_INTEGER = re.compile(r"([-+]?)\s*(?:(0[0-7]*)|(0[xX][\da-fA-F]{1,32}|0[bB][01]{1,128}|[1-9]\d{0,39}))U?")


class PtxInstruction(NamedTuple):
    guard: str | None  # "%p1" or "!%p1"
    opcode: str  # with its modifiers, as in "ld.global.u32"
    operands: tuple[str, ...]  # one in braces, brackets or parentheses is whole
    start: int  # offsets in the text that was parsed, the semicolon included
    end: int


class PtxLabel(NamedTuple):
    name: str
    start: int
    end: int


class Directive(NamedTuple):
    name: str  # such as ".reg", ".pragma" or ".loc"
    rest: str
    start: int
    end: int


class Brace(NamedTuple):
    """The start or the end of a scope, which may declare registers and labels of its own."""

    opens: bool
    start: int
    end: int


class Annotation(NamedTuple):
    """A comment for regfuse, such as `// regfuse.pack 2 group %r1`."""

    kind: str
    words: tuple[str, ...]
    start: int
    end: int


Statement = PtxInstruction | PtxLabel | Directive | Brace | Annotation


def statements(text: str, start: int = 0, end: int | None = None) -> list[Statement]:
    """The statements in this part of the text. Raises InputError, with the line, at anything else."""
    part = text[start:end]
    annotations = [
        Annotation(found[1], tuple(found[2].split()), start + comment.start(), start + comment.end())
        for comment in (_PROSE.finditer(part) if "regfuse." in part else ())
        if (found := _ANNOTATION.match(comment[0]))
    ]
    code = _parsed(without_comments(part), text, start)
    return list(merge(code, annotations, key=attrgetter("start")) if annotations else code)


def without_comments(text: str) -> str:
    """The text with spaces in place of its comments, so that offsets hold."""
    return _PROSE.sub(lambda found: " " * len(found[0]) if found[1] else found[0], text)


def split_operands(text: str) -> tuple[str, ...]:
    """Splits at the commas that no bracket encloses."""
    return tuple(filter(None, map(str.strip, _OPERAND.findall(text))))


def lanes(operand: str) -> tuple[str, ...]:
    """The elements of a vector in braces, and none for any other operand."""
    return split_operands(operand[1:-1]) if operand.startswith("{") else ()


def integer_literal(text: str) -> int | None:
    if not (found := _INTEGER.fullmatch(text)):
        return None
    number = int(found[2], 8) if found[2] else int(found[3], 0)
    return -number if found[1] == "-" else number


def invalid(problem: str, text: str, position: int) -> InputError:
    remedy = "Check the file, and that the step which makes it succeeded."
    return InputError(f"invalid PTX: {problem}", remedy, line=text.count("\n", 0, position) + 1)


def unexpected(text: str, position: int) -> InputError:
    line = text[position : position + 60].partition("\n")[0]
    return invalid(f"can't read {' '.join(line.split())!r}", text, position)


def _parsed(code: str, text: str, offset: int) -> Iterator[Statement]:
    position = 0
    while found := _STATEMENT.match(code, position):
        position = found.end()
        start, end = offset + found.start("statement"), offset + position
        if opcode := found["opcode"]:
            guard = found["guard"] and "".join(found["guard"].split())
            yield PtxInstruction(
                guard, "".join(opcode.split()), split_operands(found["operands"]), start, end
            )
        elif found["place"]:
            yield Directive(".loc", " ".join(found["place"].split()), start, end)
        elif found["label"]:
            yield PtxLabel(found["label"], start, end)
        elif found["brace"]:
            yield Brace(found["brace"] == "{", start, end)
        elif found["directive"]:
            yield Directive(found["directive"], found["rest"].strip(), start, end)
    if rest := code[position:].lstrip():
        raise unexpected(text, offset + len(code) - len(rest))
