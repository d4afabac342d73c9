"""Splits LLVM's canonical text, which has one instruction a line and single spaces, into its parts."""

import re

NAME = r'(?:[-\w$.]+|"[^"]*")'
_STRUCTURE = re.compile(r'"[^"]*"|[][(){}<>, ]')
_NESTS = re.compile(r'["[({<]')
_TYPE_WORD = re.compile(
    r"(?:i\d+|ptr|void|half|bfloat|float|double|fp128|x86_fp80|ppc_fp128|token|metadata)$|[%[{<]|target\("
)
_PLAIN_NAME = re.compile(r"[-a-zA-Z$._][-\w$.]*", re.ASCII)


def split(text: str, separator: str = ",") -> list[str]:
    """The stripped parts between separators that stand outside all brackets and strings."""
    if not _NESTS.search(text):
        parts = text.split(separator)
    else:
        parts, depth, start = [], 0, 0
        for token in _STRUCTURE.finditer(text):
            mark = token[0]
            if mark in "([{<":
                depth += 1
            elif mark in ")]}>":
                depth -= 1
            elif mark == separator and depth == 0:
                parts.append(text[start : token.start()])
                start = token.end()
        parts.append(text[start:])
    return [stripped for part in parts if (stripped := part.strip())]


def split_at_type(text: str) -> tuple[list[str], str, list[str]]:
    """The words before the first type, that type, and the words after it."""
    words = split(text, " ")
    start = next(index for index, word in enumerate(words) if _TYPE_WORD.match(word))
    end = start + 1
    if words[start] == "ptr" and end < len(words) and words[end].startswith("addrspace("):
        end += 1
    return words[:start], " ".join(words[start:end]), words[end:]


def split_typed(text: str) -> tuple[str, str]:
    """The type and the value of an operand such as `ptr noundef align 4 %p`."""
    _, type, words = split_at_type(text)
    if not words[-1].startswith("("):
        return type, words[-1]
    # A constant expression: an opcode, perhaps some flags, and its operands in parentheses.
    start = len(words) - 2
    while words[start] in ("inbounds", "nuw", "nusw", "nsw") or words[start].startswith("inrange("):
        start -= 1
    return type, " ".join(words[start:])


def split_call(word: str) -> tuple[str, list[str]]:
    """The callee and the arguments of `@f(i32 %a, i32 %b)`."""
    head = re.match(rf'[@%]{NAME}|"[^"]*"', word)
    assert head
    return head[0], split(word[head.end() + 1 : -1])


def unescape(text: str) -> bytes:
    """The bytes that the inside of a quoted string stands for."""
    return re.sub(
        rb"\\(\\|[0-9A-Fa-f]{2})",
        lambda escape: b"\\" if escape[1] == b"\\" else bytes.fromhex(escape[1].decode()),
        text.encode(),
    )


def plain_name(spelling: str) -> str:
    """A name without its sigil, quotes and escapes."""
    name = spelling[1:] if spelling[0] in "%@" else spelling
    return unescape(name[1:-1]).decode(errors="replace") if name[0] == '"' else name


def spell_name(name: str) -> str:
    if _PLAIN_NAME.fullmatch(name):
        return name
    plain = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in name.encode()
    )
    return f'"{"".join(plain)}"'


def literal(text: str) -> str:
    """The text as part of a `str.format` template."""
    return text.replace("{", "{{").replace("}", "}}")
