"""How much goes into a question. Small ones are quick, and often the same as an earlier one."""

from typing import NamedTuple


class SliceBound(NamedTuple):
    depth: int  # of operations behind the values that are asked about
    lemmas: bool = True
    paths: bool = False  # conditions, and the edges into joins
    trips: bool = False


BARE = SliceBound(0, lemmas=False)
SHALLOW = SliceBound(2)
BRANCHING = SliceBound(3, paths=True)
COUNTING = SliceBound(5, paths=True, trips=True)
DEEPEST = SliceBound(24, paths=True, trips=True)

# Each is tried in turn, until one is enough.
QUICK_SLICES = (BARE, SliceBound(1, lemmas=False), SliceBound(0), SHALLOW, BRANCHING, COUNTING)
ALL_SLICES = (*QUICK_SLICES, DEEPEST)
