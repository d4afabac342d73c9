"""Chooses the values that two builds must compute alike after a small edit, beside their outputs.

Outputs that agree say little once the edit has changed a value on the way to them: zeros, idle lanes or sums
that happen to be exact may have hidden the change. So each build adds up the first values that both compute
from the edit's results, weighted by thread, and the sums are compared.
"""

import struct
from collections import Counter
from collections.abc import Sequence, Set

from regfuse.runtime.verify.coverage.diff import Pair
from regfuse.runtime.verify.coverage.listing import ListedInstruction, Listing

MULTIPLIER = 0x1E37_79B1  # of each value, plus twice the thread's x index: odd, so that no bit is lost
_MOST_CHECKSUMS = 16


def summed_steps(
    listings: Sequence[Listing], differing: Sequence[Set[ListedInstruction]], same: Sequence[Pair]
) -> list[Pair]:
    """The first pairs of equal steps that the edit's results reach."""
    copies = Counter(step for pair in set(same) for step in pair)
    pairs = [pair for pair in dict.fromkeys(same) if all(copies[s] == 1 and s.can_be_summed for s in pair)]
    comparable = {step for pair in pairs for step in pair}
    reached = {
        step
        for listing, edited in zip(listings, differing, strict=True)
        for step in listing.fed_by(edited, lambda step: step not in comparable)
    }
    return [pair for pair in pairs if not reached.isdisjoint(pair)][:_MOST_CHECKSUMS]


def checksum_offset(probes: int, number: int) -> int:
    """Where a checksum lies in `RECORD`: after the probes' bytes and the spare one, as a count and a sum."""
    return 8 * (probes // 8 + 1 + number)


def changed_values(pairs: Sequence[Pair], old: bytes, new: bytes) -> list[Pair]:
    """The pairs whose checksums differ. One that ran more often or less was moved, and shows nothing."""
    sums = zip(pairs, struct.iter_unpack("<2I", old), struct.iter_unpack("<2I", new), strict=False)
    return [pair for pair, was, now in sums if was[0] == now[0] and was[1] != now[1]]
