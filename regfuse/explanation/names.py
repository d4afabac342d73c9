"""C++ and Rust symbols as their source spells them. The demangler is LLVM's, so it runs in a worker."""

import re
from collections.abc import Collection

from regfuse.workers import WorkerLostError, Workers

_TIMEOUT_SECONDS = 10.0  # a short symbol can stand for a name of any length
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")
_RUST_ESCAPES = {"LT": "<", "GT": ">", "RF": "&", "BP": "*", "LP": "(", "RP": ")", "C": ",", "SP": "@"}
_INNERMOST_ARGUMENTS = re.compile(r"<[^<>]+>")
_RESULT_TYPE = re.compile(r"^[\w:*& ]+ ")
_LONGEST = 100


def demangled(workers: Workers, symbols: Collection[str]) -> dict[str, str]:
    """A symbol that isn't mangled, or can't be read, stands for itself."""
    names = {symbol: symbol for symbol in symbols}
    mangled = [symbol for symbol in symbols if symbol.startswith(("_Z", "_R"))]
    try:
        found = workers.call(_demangle, mangled, timeout=_TIMEOUT_SECONDS) if mangled else []
    except WorkerLostError:
        return names
    return names | {symbol: _in_rust(name) for symbol, name in zip(mangled, found, strict=True) if name}


def short_name(name: str) -> str:
    """Without its result and parameters, and with as many template arguments as a line has room for."""
    name = re.sub(r"\[abi:\w+\]", "", name)
    if name.endswith(")"):
        depth = 0
        for position in reversed(range(len(name))):
            depth += (name[position] == ")") - (name[position] == "(")
            if depth == 0:
                name = _RESULT_TYPE.sub("", name[:position]) or name
                break
    while len(name) > _LONGEST and _INNERMOST_ARGUMENTS.search(name):
        name = _INNERMOST_ARGUMENTS.sub("\0", name)
    return name.replace("\0", "<...>")


def _demangle(symbols: list[str]) -> list[str | None]:
    import pycxxfilt

    def attempt(symbol: str) -> str | None:
        try:
            return pycxxfilt.demangle(symbol)
        except ValueError:
            return None

    return list(map(attempt, symbols))


def _in_rust(name: str) -> str:
    """Rust's older scheme is C++'s, with a hash at the end and its own escapes."""
    if not _RUST_HASH.search(name):
        return name

    def unescaped(found: re.Match[str]) -> str:
        return chr(int(found[2], 16)) if found[2] else _RUST_ESCAPES.get(found[1], found[0])

    path = re.sub(r"(^|::)_\$", r"\1$", _RUST_HASH.sub("", name)).replace("..", "::")
    return re.sub(r"\$(?:([A-Z]{1,2})|u([0-9a-f]{2}))\$", unescaped, path)
