"""How much goes into a question. Small ones are quick, and often the same as an earlier one."""

from typing import NamedTuple


class Reach(NamedTuple):
    depth: int  # of operations behind the values that are asked about
    lemmas: bool = True
    paths: bool = False  # conditions, and the edges into joins
    trips: bool = False


BARE = Reach(0, lemmas=False)
SHALLOW = Reach(2)
BRANCHING = Reach(3, paths=True)
COUNTING = Reach(5, paths=True, trips=True)
FARTHEST = Reach(24, paths=True, trips=True)

# Each is tried in turn, until one is enough.
QUICK_REACHES = (BARE, Reach(1, lemmas=False), Reach(0), SHALLOW, BRANCHING, COUNTING)
EVERY_REACH = (*QUICK_REACHES, FARTHEST)
