"""Makes LLVM IR trap where poison decides anything, which a plain run rarely shows.

Each scalar gets a flag that follows LLVM's rules, with undef counted as poison. What comes out of memory,
a vector or an unknown instruction is taken to be clean, so a trap is never a false alarm on their account.
"""

import re
from collections.abc import Iterator

_VALUE = r'%"[^"]*"|%[\w.$-]+'
_OPERAND = rf"(?P<{{}}>{_VALUE}|-?\w+)"
_LEFT, _RIGHT = _OPERAND.format("left"), _OPERAND.format("right")
_CLAIMS = r"(?P<claims>(?:(?:nuw|nsw|exact|disjoint|nneg|samesign) )*)"
_INTEGER = re.compile(rf"(?P<op>\w+) {_CLAIMS}(?:\w+ )?(?P<type>i\d+) {_LEFT}(?:, {_RIGHT}| to (?P<to>i\d+))")
_SPREADS = re.compile(
    r"(?:add|sub|mul|[us]div|[us]rem|shl|[al]shr|and|or|xor|icmp|trunc|[zs]ext|bitcast|[us]itofp|fadd|fmul"
    r"|getelementptr|addrspacecast|ptrtoint|inttoptr|select|phi) "
    r"|.*@llvm\.(?:[us]m(?:in|ax)|abs|ct\w+|fsh[lr])\."
    r'|.*\basm sideeffect "", "=\w+,0"'  # a pin, which every packed word passes through
)
_NEEDS_VALUE = re.compile(
    r"(?:br i1|switch i\d+|.*@llvm\.assume\(i1|[us](?:div|rem) .*,"
    rf"|(?:load|store) .*, ptr(?: addrspace\(\d\))?) {_LEFT}"
)
_UNDEFINED = ("undef", "poison")
_FORBID = """define internal void @forbid(i1 %is_poison) {
  br i1 %is_poison, label %bad, label %good
bad:
  call void @llvm.trap()
  unreachable
good:
  ret void
}
"""


def trapping_on_poison(printed: str) -> str:
    """`printed` is in LLVM's own layout."""
    body = re.compile(r"(?<=\{\n).*?(?=^\})", re.MULTILINE | re.DOTALL)
    return body.sub(lambda found: _Shadowed(found[0]).text, printed) + _FORBID


class _Shadowed:
    def __init__(self, body: str) -> None:
        parts = [re.fullmatch(rf"  (?:({_VALUE}) = )?(.*)|.*", line) for line in body.splitlines()]
        lines = [(part[0], part[1], part[2] or "") for part in parts if part]
        tracked = (name for _, name, text in lines if name and _SPREADS.match(text) and "<" not in text)
        self._flags = {name: f"%poison.{number}" for number, name in enumerate(tracked)}
        self._lines: list[str] = []
        self._outputs = {"%out"}
        for line, name, text in lines:
            self._check(name, text)
            self._lines.append(line)
            if name in self._flags:
                self._lines.append(f"  {self._flags[name]} = {self._flag_for(name, text)}")
        self.text = "\n".join([*self._lines, ""])

    def _let(self, text: str) -> str:
        self._lines.append(f"  %shadow.{len(self._lines)} = {text}")
        return f"%shadow.{len(self._lines) - 1}"

    def _flag(self, operand: str) -> str:
        return "true" if operand in _UNDEFINED else self._flags.get(operand, "false")

    def _check(self, name: str | None, text: str) -> None:
        """Storing poison does no harm, unless it is the kernel's result."""
        needed = [found["left"]] if (found := _NEEDS_VALUE.match(text)) else []
        if text.startswith("ret ") or (text.startswith("store ") and self._outputs.intersection(needed)):
            needed.append(text.partition(",")[0].split()[-1])
        elif name and not text.startswith("load ") and self._outputs.intersection(re.findall(_VALUE, text)):
            self._outputs.add(name)
        flags = (flag for flag in map(self._flag, needed) if flag != "false")
        self._lines += (f"  call void @forbid(i1 {flag})" for flag in flags)

    def _flag_for(self, name: str, text: str) -> str:
        if text.startswith("phi "):
            entries = re.findall(rf"\[ (.*?), ({_VALUE}) \]", text)
            return "phi i1 " + ", ".join(f"[ {self._flag(value)}, {source} ]" for value, source in entries)
        if text.startswith("select ") and "(" not in re.sub(r"addrspace\(\d\)", "", text):
            chooser, one, other = (part.split()[-1] for part in text.split(", ")[:3])
            flags = [
                self._flag(chooser),
                self._let(f"select i1 {chooser}, i1 {self._flag(one)}, i1 {self._flag(other)}"),
            ]
        elif text.startswith("select "):
            flags = []
        else:
            flags = [*map(self._flag, re.findall(rf"{_VALUE}|\bundef\b|\bpoison\b", text))]
            if found := _INTEGER.match(text):
                flags += map(self._let, self._broken_claims(name, found))
        whole = "false"
        for flag in (flag for flag in flags if flag != "false"):
            whole = flag if whole == "false" else self._let(f"or i1 {whole}, {flag}")
        return f"freeze i1 {whole}"

    def _broken_claims(self, name: str, found: re.Match[str]) -> Iterator[str]:
        op, type, left, right = found["op"], found["type"], found["left"], found["right"]
        bits = int(type[1:])
        if op in ("shl", "lshr", "ashr") and not (right.isdigit() and int(right) < bits):
            yield f"icmp uge {type} {right}, {bits}"
        for claim in found["claims"].split():
            extend, wide = "zext" if claim == "nuw" else "sext", f"i{2 * bits}"
            if op == "trunc":
                restored = self._let(f"{extend} {found['to']} {name} to {type}")
                yield f"icmp ne {type} {left}, {restored}"
            elif claim in ("nuw", "nsw"):
                one, other, got = (
                    self._let(f"{extend} {type} {each} to {wide}") for each in (left, right, name)
                )
                yield f"icmp ne {wide} {got}, {self._let(f'{op} {wide} {one}, {other}')}"
            elif claim == "exact":
                undo = "shl" if op.endswith("shr") else "mul"
                yield f"icmp ne {type} {left}, {self._let(f'{undo} {type} {name}, {right}')}"
            elif claim == "disjoint":
                yield f"icmp ne {type} 0, {self._let(f'and {type} {left}, {right}')}"
            else:
                signs = left if claim == "nneg" else self._let(f"xor {type} {left}, {right}")
                yield f"icmp slt {type} {signs}, 0"
