"""The bytes of a local allocation that an access may touch, going by the ranges of its indices."""

from regfuse.analysis.memory.escape import AliasSet, LocalAccess, promised_alignment
from regfuse.analysis.ranges.value_ranges import Ranges


def extent_of(ranges: Ranges, aliases: AliasSet, access: LocalAccess) -> range:
    """It runs on to the end of what the access is aligned to, so a vector's first lane covers them all."""
    address, everything = access.address, range(aliases.size)
    if address.base not in aliases.starts:
        return everything
    low, high = (aliases.start_of(address.base) + each for each in ranges.offsets(address))
    if max(-low, high).bit_length() >= address.base.type.bits:  # the sum may wrap around
        return everything
    # An access outside its allocation is undefined.
    end = min(high + max(access.size, promised_alignment(access.operation)), aliases.size)
    return range(max(low, 0), end) or everything
