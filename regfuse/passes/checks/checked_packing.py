"""Makes a kernel trap where a fact that the user stated is false: a tag's width, a range or a block size.

`counters` tests a tagged loop counter once, before its loop. `widths` tests every other width as the value
changes, and `launch` tests arguments and the block size on entry. No test is folded by believing what it
tests: later passes rely on a width only after its trap, and a launch's tests are added after the last pass.
"""

from dataclasses import dataclass

from regfuse.passes.checks.counters import check_counters
from regfuse.passes.checks.widths import check_widths, trusted_widths
from regfuse.passes.pack.packing import Pack
from regfuse.passes.result import PassResult
from regfuse.proof.claims import Checker
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import PackTag
from regfuse.support.errors import InputError

_CHECKED = "the kernel checks each width that is not proved, and traps if one is false; --trust removes that"
_TRUSTED = "warning: the widths that are not proved are trusted, and a false one gives wrong results"


@dataclass(frozen=True, kw_only=True)
class PackTags:
    """Packs the tagged groups alone, so that only their words rely on a width before it is tested."""

    trust: bool = False

    def run(self, function: Function, machine: Machine, checker: Checker | None = None) -> PassResult:
        is_checked = machine.can_trap and not self.trust
        on_counters = check_counters(function) if is_checked else []
        outcome = Pack().run(function, machine, checker)
        outcome.done[:0] = on_counters
        is_trusting = bool(trusted_widths(function))
        if is_trusting and is_checked:
            check_widths(function)
        if is_trusting or on_counters:
            outcome.done.append(_CHECKED if is_checked else _TRUSTED)
        return outcome


def refuse_trusted_widths(function: Function) -> None:
    """For a target that can't trap."""
    for marker in trusted_widths(function):
        tag, place = marker.detail, marker.location
        assert isinstance(tag, PackTag)
        raise InputError(
            f"a width in group {tag.group} of {function.name} is not proved, and SPIR-V can't trap on it",
            "Mask or clamp the value so that it is proved, or pass --trust to rely on it with no check.",
            place.file if place else None,
            place.line if place else None,
        )
