"""Small random damage. Most of it keeps a file nearly valid, so that it gets past the outermost parser."""

import re
import struct

_TOKEN = re.compile(rb'"[^"\n]*"|[%@!#]?[-\w.$]+|\S')
_NUMBERS = [0, 1, -1, 2, 3, 31, 32, 33, 64, 255, 1025, 65536, 2**31, 2**32 - 1, 2**63, 2**64, 10**30]
_STRINGS = [
    b'""',
    b'"a, b"',
    b'"{0}"',
    b'"} ; ("',
    b'"caf\xe9"',
    b'"%1 = @x"',
    b'"-1"',
    b'"1,2,3,4"',
    b'"\\00"',
]
_JUNK = [
    b"[",
    b"]",
    b"{",
    b"}",
    b"[]",
    b"{}",
    b"null",
    b"true",
    b"nan",
    b"1e999",
    b"0.5",
    b'"',
    b"\0",
    b"\xff",
]


def mutated_text(rng, text):
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        text = rng.choice([_replace_token] * 6 + [_rename, _move_line, _move_line, mutated_bytes])(rng, text)
    return text


def mutated_bytes(rng, data):
    at = rng.randrange(len(data) + 1)
    return data[:at] + rng.choice([b"", rng.randbytes(1) + data[at + 1 :], data[at + rng.randrange(8) :]])


def mutated_words(rng, binary):
    words = list(struct.unpack(f"<{len(binary) // 4}I", binary))
    for _ in range(rng.choice([1, 1, 2])):
        at = rng.randrange(len(words))
        near = words[at] + rng.choice([-1, 1, -(1 << 16), 1 << 16])
        words[at] = rng.choice([near, near, rng.choice(words), rng.choice(_NUMBERS)]) % 2**32
    return struct.pack(f"<{len(words)}I", *words)


def _replace_token(rng, text):
    if not (tokens := list(_TOKEN.finditer(text))):
        return text
    token = rng.choice(tokens)
    choices = [other[0] for other in tokens if _kind(other[0]) == _kind(token[0])]
    odd = {"number": [b"%d" % number for number in _NUMBERS], b'"': _STRINGS}.get(_kind(token[0]), choices)
    return text[: token.start()] + rng.choice(rng.choice([choices, odd, odd, _JUNK])) + text[token.end() :]


def _rename(rng, text):
    """Everywhere, which keeps LLVM IR valid."""
    if not (names := re.findall(rb"[%@][A-Za-z][\w.]*", text)):
        return text
    old = rng.choice(names)
    new = old[:1] + rng.choice(_STRINGS)
    return re.sub(re.escape(old) + rb"(?![\w.])", lambda _: new, text)


def _move_line(rng, text):
    lines = text.split(b"\n")
    line = lines.pop(rng.randrange(len(lines)))
    for _ in range(rng.randrange(3)):
        lines.insert(rng.randrange(len(lines) + 1), line)
    return b"\n".join(lines)


def _kind(token):
    if token.lstrip(b"-").isdigit():
        return "number"
    return "word" if token[:1].isalpha() else token[:1]
