"""Splits PTX into statements, and says which declaration or label each name in them means.

The optimizer has its own scanner. This one is kept apart, so that a mistake there can't hide from a run.
"""

import math
import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from regfuse.runtime.pack_tags import Tag
from regfuse.support.errors import InputError

NAME = r"[A-Za-z_$%][\w$]*+"
STRING = r'"(?:[^"\\\n]|\\.)*+"'
COMMENT = r"//[^\n]*+|/\*(?s:.*?)\*/"
TO_SEMICOLON = rf'(?:[^;"/]++|{STRING}|{COMMENT}|/)*+'

_STATEMENT = re.compile(
    rf"""\s*+(?:
        (?P<label>{NAME})\s*:(?!:)
      | (?:@\s*(?P<guard>!?\s*{NAME})\s*)?(?P<opcode>[a-z]\w*+(?:\s*\.[\w:]++)*+)(?P<operands>{TO_SEMICOLON});
      | (?P<tag>//[ \t]*regfuse\.(?:pack|check)[ \t]+(?P<bits>\d{{1,9}})[ \t]+(?P<group>\S+)
            [ \t]+(?P<tagged>[-%$\w]+)[^\n]*)
      | (?P<brace>[{{}}])
      | \.loc(?:\s+\d+){{3}}(?:\s*,\s*function_name[^,]+,\s*inlined_at(?:\s+\d+){{3}})?
      | (?P<directive>\.{TO_SEMICOLON});
      | {COMMENT} | ;
    )""",
    re.VERBOSE,
)
_ATTRIBUTES = re.compile(r"(?:\s*(?:\.align\s+\w+|\.attribute\s*\([^)]*\)+|\.[\w:]+))+")
_DECLARATOR = re.compile(rf"\s*({NAME})\s*(?:<\s*(\d{{1,9}})\s*>|((?:\[\s*\d{{0,18}}\s*\]\s*)*))\s*")
_ADDRESS = re.compile(rf"\[\s*(?:({NAME})\s*\+?)?([^]]*)\]")
_ELEMENT = re.compile(r"(?:[bsuf]|bf)(8|16|32|64|128)(x2)?|pred")
_SPACES = ("reg", "param", "local", "shared", "const", "global", "tex")  # `.param .ptr .global` is a param


@dataclass(frozen=True, eq=False)
class ParsedDeclaration:
    """A register, a parameter or a variable."""

    name: str
    space: str
    type: str  # of an element, such as "b8"; empty for a texture or a surface
    bits: int  # of an element
    count: int  # of elements; 0 where the brackets are empty
    is_array: bool
    attributes: frozenset[str]  # such as "extern" and "ptr"
    initializer: str
    position: int  # in the text; the name means this from there on

    @property
    def size(self) -> int:
        return self.count * -(-self.bits // 8)


@dataclass(eq=False)
class BlockScope:
    """The declarations and labels between one pair of braces."""

    outer: "BlockScope | None" = None
    declarations: dict[str, ParsedDeclaration] = field(default_factory=dict)
    numbered: dict[str, tuple[int, ParsedDeclaration]] = field(default_factory=dict)  # `%r<8>`, by its prefix
    labels: dict[str, "ParsedLabel"] = field(default_factory=dict)

    def declare(self, text: str, position: int) -> list[ParsedDeclaration]:
        """Adds those of a directive such as `.reg .b32 a, r<4>`. Raises ValueError if it declares none."""
        head, _, initializer = text.partition("=")
        if not (leading := _ATTRIBUTES.match(head)):
            raise ValueError(text)
        words = frozenset(re.findall(r"\.(\w+)", leading[0]))
        element = next(filter(None, map(_ELEMENT.fullmatch, words)), None)
        type_, bits = (element[0], int(element[1] or 1) * (2 if element[2] else 1)) if element else ("", 0)
        lanes = next((lanes for lanes in (2, 4, 8) if f"v{lanes}" in words), 1)
        space, added = next((space for space in _SPACES if space in words), None), []
        for declarator in head[leading.end() :].split(","):
            if not space or not (parts := _DECLARATOR.fullmatch(declarator)):
                raise ValueError(text)
            sizes = [int(size or 0) for size in re.findall(r"\[\s*(\d*)", parts[3] or "")]
            count, is_array = lanes * math.prod(sizes), bool(sizes) or lanes > 1
            new = ParsedDeclaration(
                parts[1], space, type_, bits, count, is_array, words, initializer.strip(), position
            )
            if parts[2]:
                self.numbered[new.name] = int(parts[2]), new
            else:
                self.declarations[new.name] = new
            added.append(new)
        return added

    def find(self, name: str, position: int) -> ParsedDeclaration | None:
        scope: BlockScope | None = self
        while scope:
            found = scope.declarations.get(name) or (scope._member(name) if scope.numbered else None)
            if found and (found.position <= position or not scope.outer):
                return found
            scope = scope.outer
        return None

    def label(self, name: str, position: int) -> "ParsedLabel | None":
        """As ptxas finds it: its own, or else the nearest that comes before, or else the nearest."""
        scope, outer = self.outer, []
        while scope:
            outer += [scope.labels[name]] if name in scope.labels else []
            scope = scope.outer
        return self.labels.get(name) or min(outer, key=lambda label: label.position > position, default=None)

    def _member(self, name: str) -> ParsedDeclaration | None:
        for split in range(max(len(name.rstrip("0123456789")), len(name) - 9), len(name)):
            if (family := self.numbered.get(name[:split])) and int(name[split:]) < family[0]:
                plain = f"{name[:split]}{int(name[split:])}"
                return self.declarations.setdefault(plain, replace(family[1], name=plain))
        return None


class ParsedInstruction(NamedTuple):
    guard: str | None  # "%p1" or "!%p1"
    opcode: str  # with its modifiers
    operands: list[str]
    scope: BlockScope
    position: int

    def find(self, name: str) -> ParsedDeclaration | None:
        return self.scope.find(name, self.position)

    def __str__(self) -> str:
        text = f"{'@' + self.guard if self.guard else ''} {self.opcode} {', '.join(self.operands)}"
        return " ".join(text.split())


class ParsedLabel(NamedTuple):
    position: int
    targets: list[str]  # where it names a `.branchtargets` list


class TagComment(NamedTuple):
    """A `// regfuse.pack` or `// regfuse.check` comment."""

    bits: int
    group: str
    operand: str
    scope: BlockScope
    position: int

    def tag(self, index: int) -> Tag:
        if register := self.scope.find(self.operand, self.position):
            return Tag(index, self.bits, self.group, f"i{register.bits}", self.operand)
        # A constant doesn't say how wide it is, which matters only if it is negative.
        is_short = re.fullmatch(r"-\d{1,9}", self.operand)
        unsigned = str(int(self.operand) % (1 << 32)) if is_short else self.operand
        return Tag(index, self.bits, self.group, "i64", unsigned)

    def __str__(self) -> str:
        return f"// regfuse.pack {self.bits} {self.group} {self.operand}"


def parse_statements(
    text: str, start: int, end: int, scope: BlockScope
) -> list[ParsedInstruction | ParsedLabel | TagComment]:
    """Parses a function's body, or inline assembly.

    Declarations go into `scope` and those inside it. Raises InputError, with the line, at broken text.
    """
    statements: list[ParsedInstruction | ParsedLabel | TagComment] = []
    outermost, position = scope, start
    while found := _STATEMENT.match(text, position, end):
        position, kind = found.end(), found.lastgroup
        if kind == "operands":
            opcode = "".join(found["opcode"].split())
            operands = split_operands(without_comments(found["operands"]))
            statements.append(
                ParsedInstruction(found["guard"], opcode, operands, scope, found.start("opcode"))
            )
        elif kind == "label":
            if found["label"] in scope.labels:
                raise invalid(f"the label {found['label']} is defined twice", text, position)
            statements.append(scope.labels.setdefault(found["label"], ParsedLabel(position, [])))
        elif kind == "tag":
            bits, at = int(found["bits"]), found.start("tag")
            statements.append(TagComment(bits, found["group"], found["tagged"], scope, at))
        elif kind == "brace" and found["brace"] == "{":
            scope = BlockScope(scope)
        elif kind == "brace" and scope is not outermost:
            scope = scope.outer or scope
        elif kind == "directive":
            directive = without_comments(found["directive"])
            if (
                directive.startswith(".branchtargets")
                and statements
                and isinstance(statements[-1], ParsedLabel)
            ):
                statements[-1].targets.extend(_label_list(directive.removeprefix(".branchtargets")))
            elif not directive.startswith((".pragma", ".callprototype", ".calltargets")):
                try:
                    scope.declare(directive, position)
                except ValueError:
                    raise unreadable(text, found.start("directive")) from None
    if rest := text[position:end].lstrip():
        raise unreadable(text, end - len(rest))
    return statements


def without_comments(text: str) -> str:
    return re.sub(rf"({STRING})|{COMMENT}", lambda found: found[1] or " ", text) if "/" in text else text


def invalid(problem: str, text: str, position: int) -> InputError:
    remedy = "Check the file, and that the step which makes it succeeded."
    return InputError(f"invalid PTX: {problem}", remedy, line=text.count("\n", 0, position) + 1)


def unreadable(text: str, position: int) -> InputError:
    line = text[position : position + 60].partition("\n")[0]
    return invalid(f"can't read {' '.join(line.split())!r}", text, position)


def split_operands(text: str) -> list[str]:
    """Splits a list of operands at the commas outside braces and parentheses."""
    if "{" not in text and "(" not in text:
        return [operand.strip() for operand in text.split(",")] if text.strip() else []
    operands, depth = [""], 0
    for piece in re.split(r"([,(){}])", text):
        depth += (piece in ("(", "{")) - (piece in (")", "}"))
        if piece == "," and not depth:
            operands.append("")
        else:
            operands[-1] += piece
    return [operand.strip() for operand in operands]


def elements_of(operand: str) -> list[str]:
    """The parts of an operand in braces, or else the operand alone."""
    return split_operands(operand[1:-1]) if operand.startswith("{") else [operand]


def address_parts(operand: str) -> tuple[str, str] | None:
    """The name and the offset in `[name+offset]`. Either may be empty."""
    found = _ADDRESS.fullmatch(operand)
    return (found[1] or "", found[2].strip()) if found else None


def call_parts(operands: list[str]) -> tuple[list[str], str, list[str]]:
    """The results, the callee and the arguments of a `call`."""
    padded = [*([] if operands and operands[0].startswith("(") else ["()"]), *operands, "", ""]
    arguments = padded[2] if padded[2].startswith("(") else "()"
    return split_operands(padded[0][1:-1]), padded[1], split_operands(arguments[1:-1])


def _label_list(text: str) -> list[str]:
    """`L<3>` is short for `L0, L1, L2`."""
    families = re.findall(rf"({NAME})(?:<(\d{{1,5}})>)?", text)
    return [f"{name}{n}" for name, count in families for n in (range(int(count)) if count else [""])]
