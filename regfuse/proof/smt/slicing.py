"""Bounds on the slice of a function that goes into a query. Small queries are quick, and often repeat."""

from typing import NamedTuple


class SliceBound(NamedTuple):
    """How deep a slice goes, and which kinds of constraint it includes."""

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
