"""Finds variables by name in the source, since PTX has none: a kernel's parameters, and integers to tag.

A variable that a loop carries is tagged at the top of that loop's body, and one that never changes where
it is declared. Any other is tagged after each statement that reads it and doesn't change it, comparisons
aside.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from regfuse.ssa.opcodes import PackTag
from regfuse.targets.nvidia.nvcc.loops import LoopStatement
from regfuse.targets.nvidia.nvcc.tokens import Edit, Tokens

_ASSIGNS = re.compile(r"(?:[-+*/%&|^]|<<|>>)?=|\+\+|--")
_GOVERNORS = {"if", "else", "for", "while", "do", "switch"}
_COMPARISONS = {"==", "!=", "<", "<=", ">", ">="}
# The name may also be a float's or a pointer's. The first overload takes only what can't hold 0.5.
_TAGGER = """\
# 1 "<regfuse>"
template <class __T, int = 1 / (static_cast<double>(static_cast<__T>(0.5)) != 0.5 && sizeof(__T) <= 8)>
static inline __attribute__((device, always_inline)) void {function}(const __T &__x, int) {{
  if (sizeof(__T) > 4) asm volatile("{comment}" : : "l"((unsigned long long)__x));
  else asm volatile("{comment}" : : "r"((unsigned)__x));
}}
template <class __T>
static inline __attribute__((device, always_inline)) void {function}(const __T &, long) {{}}
"""


class SourceParameter(NamedTuple):
    name: str
    is_pointer: bool


def parameters_of(tokens: Tokens, function: str, line: int, count: int) -> list[SourceParameter]:
    """The parameters of the function on this line, up to any pack. None at all where there is doubt."""
    readings = set()
    for opening in _parameter_lists(tokens, function, line):
        declarators = _split(tokens, opening)
        packs = [position for position, words in enumerate(declarators) if "..." in words]
        if packs or len(declarators) == count:
            readings.add(tuple(map(_parameter, declarators[: min([count, *packs])])))
    return list(readings.pop()) if len(readings) == 1 else []


def body_start(tokens: Tokens, function: str, line: int) -> int | None:
    """The offset in the text just inside the body of the function on this line."""
    for opening in _parameter_lists(tokens, function, line):
        for index in tokens.siblings(opening, tokens.semicolon_from(opening) + 1):
            if tokens[index] == "{":
                return tokens.all[index].end
    return None


def _parameter_lists(tokens: Tokens, function: str, line: int) -> Iterator[int]:
    for index in (each for each in tokens.positions(function) if tokens.all[each].line == line):
        opening = next(
            (i for i in tokens.siblings(index, tokens.semicolon_from(index)) if tokens[i] == "("), 0
        )
        if tokens[index + 1] in ("(", "<") and opening in tokens.partner:
            yield opening


def _split(tokens: Tokens, opening: int) -> list[list[str]]:
    """Each parameter's words, without templates' arguments, what brackets hold, and its default."""
    declarators: list[list[str]] = [[]]
    depth = 0
    for word in map(tokens.__getitem__, tokens.siblings(opening + 1, tokens.partner[opening])):
        depth += (word == "<") - (word == ">")
        if word == "," and not depth:
            declarators.append([])
        elif not depth and "=" not in declarators[-1]:
            declarators[-1].append(word)
    return declarators


def _parameter(words: list[str]) -> SourceParameter:
    names = [word for word in words if word.isidentifier() and word != "__attribute__"]
    return SourceParameter(names[-1] if names[1:] else "", "*" in words or "[" in words)


def tag_edits(tokens: Tokens, loops: Sequence[LoopStatement], name: str, tag: PackTag) -> list[Edit]:
    """The edits that tag a variable. In the PTX a tag is the usual comment, with the name as a last word."""
    function, uses = f"__regfuse_tag_{name}", defaultdict[int, list[int]](list)
    for index in (each for each in tokens.positions(name) if tokens[each - 1] not in (".", "->", "::")):
        if body := _body(tokens, index) or _body_with_parameter(tokens, index):
            uses[body].append(index)
    places = {place for body in uses for place in _places(tokens, loops, body, uses[body])}
    edits = [(at, at, text.replace("TAG", f"{function}({name}, 0)")) for at, text in sorted(places)]
    comment = f"// regfuse.pack {tag.bits} {tag.group} %0 {name}"
    return [(0, 0, _TAGGER.format(function=function, comment=comment)), *edits]


def _places(
    tokens: Tokens, loops: Sequence[LoopStatement], body: int, uses: list[int]
) -> Iterator[tuple[int, str]]:
    """Where to tag a variable in one function. It may be too large for a moment: `if (++i == 4) i = 0`."""
    changes = [index for index in uses if index > body and _is_changed(tokens, index)]
    around = (next((loop for loop in reversed(loops) if loop.holds(index)), None) for index in changes)
    if carrying := {loop for loop in around if loop and _is_carried(tokens, loop, uses, changes)}:
        # This works with no braces around the body, and takes no `else` from an `if` around the loop.
        yield from ((tokens.all[loop.body.start - 1].end, " if (TAG, false) {} else ") for loop in carrying)
    elif all(_is_declared(tokens, index) for index in changes):
        yield from [(tokens.all[body].end, " TAG; ")] if uses[0] < body else []
        yield from filter(None, (_after_statement(tokens, index) for index in changes))
    else:
        reads = (i for i in uses if i > body and not _is_compared(tokens, i))
        after_reads = {_after_statement(tokens, i) for i in reads if not _is_declared(tokens, i)}
        yield from filter(None, after_reads - {_after_statement(tokens, index) for index in changes})


def _is_carried(tokens: Tokens, loop: LoopStatement, uses: list[int], changes: list[int]) -> bool:
    """Whether the variable has a value as each trip starts."""
    if any(index in loop.header for index in changes):
        return True
    first, *others = filter(loop.holds, uses)
    is_set = tokens[first + 1] == "=" and not any(i < tokens.semicolon_from(first) for i in others)
    is_compared = first in loop.body and first not in changes and _is_compared(tokens, first)
    is_reset = is_compared and others[0] in changes
    return not (is_set or is_reset or _is_declared(tokens, first))


def _is_compared(tokens: Tokens, index: int) -> bool:
    return not _COMPARISONS.isdisjoint((tokens[index - 1], tokens[index + 1]))


def _is_changed(tokens: Tokens, index: int) -> bool:
    if tokens[index + 1] in (":", "{", "("):
        return _is_declared(tokens, index)
    is_stepped = tokens[index - 1] in ("++", "--") and tokens[index + 1] not in (".", "->", "[")
    return is_stepped or bool(_ASSIGNS.fullmatch(tokens[index + 1]))


def _is_declared(tokens: Tokens, index: int) -> bool:
    """By the look of it: `int i`, or `int h, i`."""
    if tokens[index - 1] not in (",", ">", "&", "*"):
        return tokens[index - 1].isidentifier() and tokens[index - 1] not in (*_GOVERNORS, "return", "case")
    words = [tokens[each] for each in tokens.siblings(tokens.start_of_statement(index), index)]
    declarator = list(takewhile(",".__ne__, reversed(words)))
    is_statement = tokens[tokens.parent[index] or 0] == "{" and words[0].isidentifier()
    return is_statement and not any(_ASSIGNS.fullmatch(word) or word == "return" for word in declarator)


def _body(tokens: Tokens, index: int) -> int | None:
    """The opening brace of the device function that a token is in."""
    return next((each for each in tokens.around(index) if _opens_device_code(tokens, each)), None)


def _opens_device_code(tokens: Tokens, brace: int) -> bool:
    """A constexpr function can't hold a tag."""
    if tokens[brace] != "{":
        return False
    head = "".join(map(tokens.__getitem__, range(tokens.start_of_statement(brace), brace)))
    is_device = re.search(r"__attribute__\(\((?:[^()]*,)?(?:device|global)\b", head)
    return bool(is_device) and "constexpr" not in head and not head.endswith(("=", "]"))


def _body_with_parameter(tokens: Tokens, index: int) -> int | None:
    opening = tokens.parent[index]
    if opening is None or tokens[index + 1] not in (",", ")", "="):
        return None
    rest = tokens.siblings(opening, tokens.semicolon_from(opening))
    brace = next((each for each in rest if tokens[each] == "{"), None)
    is_declared = tokens[opening] == "(" and tokens[index - 1] not in ("(", ",", "=")
    return brace if brace and is_declared and _opens_device_code(tokens, brace) else None


def _after_statement(tokens: Tokens, index: int) -> tuple[int, str] | None:
    index = [index, *takewhile(lambda opening: tokens[opening] != "{", tokens.around(index))][-1]
    end = tokens.semicolon_from(index)
    words = {tokens[each] for each in tokens.siblings(tokens.start_of_statement(index), end)}
    is_condition = tokens[index] == "(" and tokens[index - 1] in (*_GOVERNORS - {"else", "do"}, "constexpr")
    if is_condition or tokens[end] != ";" or words & {"return", "asm", "__asm__"}:
        return None
    # What an `if` governs with no braces must stay one statement. It declares nothing.
    return tokens.all[end].start, ", TAG" if words & _GOVERNORS else "; TAG"
