"""What the CUDA and Vulkan timers share: the order in which builds run, and what is measured of each."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    """One build's times on one invocation, and a checksum of what it wrote."""

    samples: tuple[float, ...]  # in seconds
    written: tuple[int | str, ...]  # the buffers (by number) and variables that one run changed
    digest: str  # of their contents after that run: equal digests mean equal outputs

    @property
    def median(self) -> float:
        return statistics.median(self.samples)


def round_robin(builds: int, rounds: int) -> Iterator[int]:
    """The index of the build to run next. Each round starts with another, so clock drift favours none."""
    return ((first + turn) % builds for first in range(rounds) for turn in range(builds))
