"""Reaching definitions in predicated code, for both PTX and machine code."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import pairwise

ENTRY = -1  # stands for what a register held when the function began


class ReachingDefinitions:
    """Answers queries on demand. Instructions are known by their positions.

    A guard is a predicate and the value that it must have.
    """

    def __init__(
        self,
        writes: Iterable[Iterable[Hashable]],
        guards: Sequence[tuple[Hashable, bool] | None],
        jumps: Mapping[int, Collection[int]],
    ) -> None:
        """`jumps` has all the successors of each instruction that doesn't simply go on to the next."""
        self._guards = guards
        self._writers: dict[Hashable, list[int]] = defaultdict(list)
        for position, registers in enumerate(writes):
            for register in registers:
                self._writers[register].append(position)
        targets = {target for successors in jumps.values() for target in successors}
        self._starts = sorted({0, *targets, *(position + 1 for position in jumps)})
        self._entered_from: dict[int, list[tuple[int, int]]] = defaultdict(list)  # blocks, by start and end
        for start, end in pairwise(self._starts):
            for target in jumps.get(end - 1, (end,)):
                self._entered_from[target].append((start, end))
        self._at_end: dict[tuple[int, Hashable], tuple[list[int], bool]] = {}
        self._at_start: dict[tuple[int, Hashable], frozenset[int]] = {}

    def of(self, register: Hashable, reader: int) -> frozenset[int]:
        """The instructions whose result this one may find in the register."""
        start = self._starts[bisect_right(self._starts, reader) - 1]
        guard = self._guards[reader]
        found, is_complete = self._in_block(register, start, reader, {guard: reader} if guard else {})
        return frozenset(found) if is_complete else self._before(start, register).union(found)

    def _before(self, block: int, register: Hashable) -> frozenset[int]:
        if (block, register) not in self._at_start:
            found, pending, seen = set[int](), [block], {block}
            while pending:
                if (known := self._at_start.get((start := pending.pop(), register))) is not None:
                    found |= known
                    continue
                if start not in self._entered_from or start == 0:
                    found.add(ENTRY)
                for earlier, end in self._entered_from.get(start, ()):
                    if not (last := self._at_end.get((end, register))):
                        last = self._at_end[end, register] = self._in_block(register, earlier, end, {})
                    writers, is_complete = last
                    found.update(writers)
                    if not is_complete and earlier not in seen:
                        seen.add(earlier)
                        pending.append(earlier)
            self._at_start[block, register] = frozenset(found)
        return self._at_start[block, register]

    def _in_block(
        self, register: Hashable, start: int, end: int, holding: dict[tuple[Hashable, bool], int]
    ) -> tuple[list[int], bool]:
        """The last writers before `end`, and whether one of them is sure to have run.

        `holding` has guards that are known to hold, each with the position where it does.
        """
        writers, found = self._writers.get(register, ()), list[int]()
        for index in range(bisect_left(writers, end) - 1, bisect_left(writers, start) - 1, -1):
            guard = self._guards[writer := writers[index]]
            if not guard or self._holds(guard, writer, holding):
                return [*found, writer], True
            opposite = guard[0], not guard[1]
            if not self._holds(opposite, writer, holding):
                found.append(writer)
                holding[opposite] = writer  # an earlier writer only counts where this one didn't run
        return found, False

    def _holds(
        self, guard: tuple[Hashable, bool], position: int, holding: Mapping[tuple[Hashable, bool], int]
    ) -> bool:
        changes = self._writers.get(guard[0], ())
        return guard in holding and bisect_left(changes, position) == bisect_left(changes, holding[guard])
