"""The one rule for when a build replaces the host's own, in every integration.

A changed kernel is kept only if it was timed against the host's build on a real launch, and was faster. It
then serves launches of about that size. Where no launch can be timed, the only rewrite is the one that has
lost in no measurement: a local array becomes bitfields in registers, at no cost in occupancy or spills.
"""

from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass

from regfuse.formats.ptx.outline import Outline
from regfuse.search.cost_model.model import CostModel
from regfuse.targets.backend import Resources

# libdevice's sine, cosine and tangent take up to this much for huge arguments, on a path that seldom runs.
_REDUCTION_STACK_BYTES = 48
_TWO_OVER_PI = ("0f3F22F983", "0d3FE45F306DC9C883")  # by which they are known once they are inlined

LEAST_SPEEDUP = 1.02  # a replay's caches and clocks are not quite the program's
TOO_SHORT = "it ends too soon for a timing to tell builds apart"
# After this many such launches, regfuse stops waiting for a larger one: its look at each costs the host time.
MOST_SHORT_LAUNCHES = 1000
MOST_TIMINGS = 8  # of one kernel, since the program waits for each
_LEAST_SECONDS, _MOST_SECONDS = 10e-6, 0.05
_BLOCKS_THAT_FILL_ANY_GPU = 1 << 13
_INTEGER_STEPS = (16, 256, 4096)  # few, so that a seed or a count of steps soon stops causing timings


SizeClass = tuple[int, ...]


def size_class(grid: tuple[int, int, int], integers: Iterable[int]) -> SizeClass:
    """The class of launches that one timing holds for: grids within a factor of four, and like integers.

    What wins on a full GPU can lose on an idle one, and what wins in a long loop can lose in a short one.
    """
    blocks = min(grid[0] * grid[1] * grid[2], _BLOCKS_THAT_FILL_ANY_GPU)
    return blocks.bit_length() // 2, *[bisect(_INTEGER_STEPS, abs(value)) for value in integers]


def why_not_to_time(seconds: float) -> str | None:
    """Why a launch that takes the host's build this long is not timed, if it isn't."""
    if seconds > _MOST_SECONDS:
        return "it runs for so long that timing would hold the program up"
    return TOO_SHORT if seconds < _LEAST_SECONDS else None


@dataclass(frozen=True)
class HostKernel:
    """A kernel as its host built it, on its launch."""

    cost_model: CostModel
    used: Resources
    words: frozenset[str] = frozenset()  # in its PTX and that of its callees; without them, more is tried

    @staticmethod
    def in_module(outline: Outline, name: str, cost_model: CostModel, used: Resources) -> "HostKernel":
        return HostKernel(cost_model, used, frozenset().union(*map(outline.words, outline.reached([name]))))

    @property
    def why_not_to_try(self) -> str | None:
        """Why no timing is worth the wait, if none is."""
        if self.used.stack_bytes > self._idle_stack_bytes or self._lacks_warps:
            return None
        stack = "only the math library's stack" if self.used.stack_bytes else "no stack"
        return f"it has {stack}, and fewer than its {self.used.registers} registers would gain nothing"

    @property
    def why_not_untimed(self) -> str | None:
        """Why nothing is tried where no launch can be timed, if nothing is."""
        if self.used.stack_bytes - self.used.spill_bytes <= self._idle_stack_bytes:
            return "it has no local array to take off the stack"
        if not self.words.isdisjoint(("wgmma", "tcgen05")):
            return "no figure shows how its matrix instructions overlap"
        return None

    def untimed_verdict(self, ours: Resources) -> tuple[bool, str]:
        """Whether a build with arrays in bitfields is kept, and why."""
        theirs = self.used
        if losses := self.cost_model.losses(theirs, ours):
            return False, f"regfuse's has {' and '.join(losses)}"
        if theirs.stack_bytes - ours.stack_bytes > max(ours.stack_bytes, self._idle_stack_bytes):
            return True, f"{ours.stack_bytes} bytes of stack in place of {theirs.stack_bytes}"
        return False, "regfuse's frees too little of the stack"

    @property
    def _idle_stack_bytes(self) -> int:
        reduces = not self.words.isdisjoint(_TWO_OVER_PI)
        return _REDUCTION_STACK_BYTES if reduces and not self.used.spill_bytes else 0

    @property
    def _lacks_warps(self) -> bool:
        return not self.cost_model.has_enough_warps(self.used) and bool(
            self.cost_model.counts_for_more_warps(self.used)
        )
