"""Finds the steps of each build that the other lacks.

Steps are paired by their spelling and constants, whatever their registers are called. The pairs then vote on
which name of OLD each name of NEW stands for, and a pair that goes against the result differs after all.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher

from regfuse.runtime.verify.coverage.listing import (
    CONTROL,
    EFFECTS,
    GlobalAddress,
    ListedInstruction,
    Listing,
    LocalName,
    Operand,
)

Pair = tuple[ListedInstruction, ListedInstruction]  # OLD's, then NEW's

_DEFINITION_VOTES = 1 << 20  # so that no number of wrong uses outvotes it
_MOST_COMPARISONS = 1 << 22  # in one stretch. Past that its steps stay unpaired, and so must run.


def same_steps(old: Listing, new: Listing) -> list[Pair]:
    """Pairs each step of NEW with the step of OLD that does the same, where there is one."""
    pairs = list(_aligned(old, new))
    meanings = _elected(pairs)
    pairs += _recomputed(old, new, meanings)
    return [
        (a, b) for a, b in pairs if all(meanings.get(now) == was for was, now in _names_side_by_side(a, b))
    ]


def differing_steps(
    old: Listing, new: Listing, same: Sequence[Pair]
) -> tuple[set[ListedInstruction], set[ListedInstruction]]:
    was, now = ({step for step in listing.steps if step.kind != "label"} for listing in (old, new))
    return was - {a for a, _ in same}, now - {b for _, b in same}


def _key(step: ListedInstruction) -> Hashable:
    """A table goes by its contents, since compilers number their own as they please."""

    def constant(operand: Operand) -> Hashable:
        if isinstance(operand, GlobalAddress):
            return operand.initializer if len(operand.initializer) > 64 else operand
        return None if isinstance(operand, LocalName) else operand

    return step.spelling, len(step.results), *map(constant, step.inputs)


def _aligned(old: Listing, new: Listing) -> Iterator[Pair]:
    """Whole blocks first, then the steps between them. Last come NEW's further copies of OLD's blocks."""
    before, after = list(old.blocks.values()), list(new.blocks.values())
    keys: dict[Hashable, int] = {}
    numbers = {step: keys.setdefault(_key(step), len(keys)) for step in [*old.steps, *new.steps]}
    shapes = [[tuple(map(numbers.get, block)) for block in blocks] for blocks in (before, after)]
    paired: set[ListedInstruction] = set()
    i = j = 0
    for next_i, next_j in [*matches(*shapes), (len(before), len(after))]:
        a, b = (
            [step for block in blocks for step in block] for blocks in (before[i:next_i], after[j:next_j])
        )
        found = [(a[x], b[y]) for x, y in matches([*map(numbers.get, a)], [*map(numbers.get, b)])]
        found += zip(before[next_i], after[next_j], strict=True) if next_i < len(before) else []
        paired.update(step for _, step in found)
        yield from found
        i, j = next_i + 1, next_j + 1
    originals = dict(zip(shapes[0], before, strict=True))
    for shape, block in zip(shapes[1], after, strict=True):
        if shape in originals and paired.isdisjoint(block):
            yield from zip(originals[shape], block, strict=True)


def matches(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The indices of a common subsequence."""
    shorter = min(len(a), len(b))
    head = next((n for n in range(shorter) if a[n] != b[n]), shorter)
    tail = next((n for n in range(shorter - head) if a[-1 - n] != b[-1 - n]), shorter - head)
    middles = a[head : len(a) - tail], b[head : len(b) - tail]
    counts = Counter(middles[1])
    is_affordable = sum(counts[each] for each in middles[0]) <= _MOST_COMPARISONS
    runs = SequenceMatcher(None, *middles, autojunk=False).get_matching_blocks() if is_affordable else []
    return [
        *((n, n) for n in range(head)),
        *((head + x + n, head + y + n) for x, y, size in runs for n in range(size)),
        *((len(a) - n, len(b) - n) for n in range(tail, 0, -1)),
    ]


def _names_side_by_side(a: ListedInstruction, b: ListedInstruction) -> Iterator[tuple[Operand, Operand]]:
    both = zip([*a.results, *a.inputs], [*b.results, *b.inputs], strict=True)
    return ((was, now) for was, now in both if isinstance(now, LocalName))


def _elected(pairs: Sequence[Pair]) -> dict[Operand, Operand]:
    votes: defaultdict[Operand, Counter[Operand]] = defaultdict(Counter)
    for a, b in pairs:
        for index, (was, now) in enumerate(_names_side_by_side(a, b)):
            votes[now][was] += _DEFINITION_VOTES if index < len(b.results) else 1
    return {now: tally.most_common(1)[0][0] for now, tally in votes.items()}


def _recomputed(old: Listing, new: Listing, meanings: dict[Operand, Operand]) -> Iterator[Pair]:
    """Arithmetic on values that never change gives the same result wherever it stands."""

    def is_movable(listing: Listing, step: ListedInstruction) -> bool:
        is_pure = step.kind not in EFFECTS | CONTROL | {"load", "shfl", "vote", "intrinsic", "alloca"}
        names = [*step.results, *step.inputs]
        is_fixed = all(len(listing.definitions[name]) <= 1 for name in names)
        return is_pure and is_fixed and step.guard is None and not step.spelling.startswith("phi")

    pending = list(meanings)
    while pending:
        now = pending.pop()
        for a, b in zip(old.definitions[meanings[now]][:1], new.definitions[now], strict=False):
            if is_movable(old, a) and is_movable(new, b) and _key(a) == _key(b):
                yield a, b
                for was, name in _names_side_by_side(a, b):
                    pending += [] if name in meanings else [name]
                    meanings.setdefault(name, was)
