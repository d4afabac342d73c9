"""Finds the differences between two builds that no derived launch can be relied on to show."""

import re
from collections import Counter
from collections.abc import Iterator

from regfuse.runtime.verify.coverage.goals import CoverageGoals
from regfuse.runtime.verify.coverage.listing import GlobalAddress, ListedInstruction, Listing
from regfuse.runtime.verify.verdict import Unchecked

_SYNCHRONIZATION = re.compile(
    r"(?<![\w.%$])(?:bar|barrier|membar|fence)\.[\w.:]+|\.(?:acquire|release|acq_rel|volatile)\b"  # PTX
    r"|nvvm\.(?:bar|membar|fence)[\w.]*|s\.barrier|^fence [^,]*"  # LLVM IR
    r"|(?<= )(?:acquire|release|acq_rel|seq_cst|volatile)\b"
    r"|Op(?:Control|Memory)Barrier"  # SPIR-V
)
_BEYOND_DERIVED_GRIDS = range((1 << 15) - 1, 1 << 30)  # as an index of a thread or a block


def untestable(old: CoverageGoals, new: CoverageGoals, is_small_edit: bool) -> Iterator[Unchecked]:
    yield from (_unchecked("NEW", step, "contents") for step in _changed_tables(old.listing, new.listing))
    if is_small_edit:
        yield from (_unchecked("OLD", step, "barrier") for step in _lost_synchronization(old, new))
        for module, own, other in (("OLD", old, new), ("NEW", new, old)):
            yield from (_unchecked(module, step, "large_grid") for step in _grid_limits(own, other))


def _unchecked(module: str, step: ListedInstruction, never: str) -> Unchecked:
    return Unchecked(module=module, line=step.line, text=step.text, never=never)


def _changed_tables(*listings: Listing) -> Iterator[ListedInstruction]:
    """NEW's uses of a variable with other initial contents. That a load ran doesn't show what it read."""
    old, new = (
        {each: step for step in listing.steps for each in step.operands if isinstance(each, GlobalAddress)}
        for listing in listings
    )
    gone = [each for each in old if each.initializer not in {other.initializer for other in new}]
    for table in (each for each in new if each.initializer not in {other.initializer for other in old}):
        if any(each.name == table.name or (each.initializer and table.initializer) for each in gone):
            yield new[table]


def _lost_synchronization(old: CoverageGoals, new: CoverageGoals) -> list[ListedInstruction]:
    """OLD's barriers, fences and ordered accesses of a kind that NEW has fewer of. A run may hide a race."""
    was, now = (
        Counter(kind for step in goals.differing for kind in _SYNCHRONIZATION.findall(step.text))
        for goals in (old, new)
    )
    lost = (was - now).keys()
    return [step for step in old.differing if not lost.isdisjoint(_SYNCHRONIZATION.findall(step.text))]


def _grid_limits(own: CoverageGoals, other: CoverageGoals) -> Iterator[ListedInstruction]:
    """The steps of one build alone that wrap or clamp a position in the grid, past any that is tried."""
    shared = {each for step in other.differing for each in step.operands}
    for step in own.differing:
        limits = (each for each in step.operands if isinstance(each, int) and each not in shared)
        if step.kind in ("and", "rem", "min") and any(each in _BEYOND_DERIVED_GRIDS for each in limits):
            sources = own.listing.feeding([step])
            inputs = [each for source in sources for each in (*source.operands, source.reads)]
            reads_grid = any(isinstance(each, str) and "ctaid" in each for each in inputs)
            if reads_grid and not any(each.kind == "load" and each.reads is None for each in sources):
                yield step
