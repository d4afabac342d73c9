"""Splices rewritten functions into a module's text, for some of its kernels alone.

A device function that other code calls too stays as it is, and those kernels get a copy of their own.
"""

import re
from collections.abc import Collection, Mapping

from regfuse.formats.ptx.outline import Outline, edited

_LINKAGE = re.compile(r"(?m)^\s*\.(?:visible|weak|extern)\s+(?=\.func|\.entry)")


def spliced(outline: Outline, texts: Mapping[str, str], kernels: Collection[str]) -> str:
    """The module with these `texts`, which are of these kernels and of functions that they call."""
    used = outline.called_from(kernels)
    copied = _to_copy(outline, used, texts) if texts.keys() - kernels else []
    new_names = {name: _fresh(outline, name) for name in copied}
    edits = []
    for name in used:
        definition, text = outline.definitions[name], texts.get(name) or outline.source(name)
        text = _with_calls_renamed(text, new_names)
        if name in new_names:
            edits.append((definition.end, definition.end, f"\n\n{_renamed(text, name, new_names[name])}"))
        else:
            edits.append((definition.start, definition.end, text))
    for name, start, end in outline.prototypes:
        if name in new_names:
            edits.append((end, end, f"\n{_renamed(outline.text[start:end], name, new_names[name])}"))
    return edited(outline.text, edits)


def _to_copy(outline: Outline, used: list[str], changed: Collection[str]) -> list[str]:
    helpers = [name for name in used if not outline.definitions[name].is_kernel]
    others = [outline.source(name) for name in outline.definitions.keys() - used]

    def is_exposed(name: str) -> bool:
        is_linked = _LINKAGE.match(outline.source(name)) or name in outline.named_by_data
        is_taken = any(name in outline.words(user) and name not in outline.callees(user) for user in used)
        return bool(is_linked) or is_taken or any(name in text for text in others)

    shared = outline.called_from(filter(is_exposed, helpers))
    return [name for name in shared if any(each in changed for each in outline.called_from([name]))]


def _fresh(outline: Outline, name: str) -> str:
    while name in outline.definitions:
        name += "$regfuse"
    return name


def _renamed(text: str, old: str, new: str) -> str:
    """Its header. The copy is private to the module."""
    return re.sub(rf"(?<![\w$]){re.escape(old)}(?![\w$])", new, _LINKAGE.sub("", text), count=1)


def _with_calls_renamed(text: str, names: Mapping[str, str]) -> str:
    call = r"((?<![\w$%])call(?![\w$])(?:\.uni)?\s*(?:\([^)]*\)\s*,)?\s*)([\w$]+)"
    return re.sub(call, lambda found: found[1] + names.get(found[2], found[2]), text) if names else text
