"""Packs the groups that the user tagged, and inserts a check for each width that is not proved.

    tag 8 x ; tag 4 y ; ... ; store    =>    w = x | y << 8 ; ... ; trap x > 255 or y > 15 ; store

It runs before any other packing, so that only these words rely on a width before it is tested.
"""

from dataclasses import dataclass

from regfuse.passes.checks.counters import check_counters
from regfuse.passes.checks.widths import check_widths, trusted_widths
from regfuse.passes.pack.packing import Pack
from regfuse.passes.pack.tags import tag_of
from regfuse.passes.result import PassResult
from regfuse.proof.claims import Checker
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.support.errors import InputError
from regfuse.support.remarks import requirement, warning

_CHECKED = requirement(
    "the kernel checks each width that is not proved, and traps if one is false; --trust removes that"
)
_TRUSTED = warning("the widths that are not proved are trusted, and a false one gives wrong results")


@dataclass(frozen=True, kw_only=True)
class PackTags:
    trust: bool = False  # rely on the widths with no check

    def run(self, function: Function, machine: Machine, checker: Checker | None = None) -> PassResult:
        is_checked = machine.can_trap and not self.trust
        on_counters = check_counters(function) if is_checked else []
        result = Pack().run(function, machine, checker)
        result.done[:0] = on_counters
        is_trusting = bool(trusted_widths(function))
        if is_trusting and is_checked:
            check_widths(function)
        if is_trusting or on_counters:
            result.done.append(_CHECKED if is_checked else _TRUSTED)
        return result


def refuse_trusted_widths(function: Function) -> None:
    """Raise if the function relies on a width that isn't proved. For a target that can't trap."""
    for marker in trusted_widths(function):
        tag, place = tag_of(marker), marker.location
        raise InputError(
            f"a width in group {tag.group} of {function.name} is not proved, and SPIR-V can't trap on it",
            "Mask or clamp the value so that it is proved, or pass --trust to rely on it with no check.",
            place.file if place else None,
            place.line if place else None,
        )
