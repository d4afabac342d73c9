"""A kernel and its callees as one list of instructions ("steps"), in a form that all formats share."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from regfuse.support.graphs import reachable

RECORD = "__regfuse_coverage"  # the variable in which each probe sets one byte
FAULT = "__regfuse_fault"  # two words: the number of the "mattered" probe that spoils its value, and a mask


class LocalName(NamedTuple):
    """A register, a label or a private variable. Two builds may spell it differently."""

    identity: Hashable


class ArgumentOperand(NamedTuple):
    """A kernel argument, or the field at an offset in one."""

    position: int
    offset: int = 0
    type: str = ""  # as which it is read


class GlobalAddress(NamedTuple):
    """A module variable's address."""

    name: str
    initializer: str


# A string is any other constant, such as "%tid.x".
Operand = LocalName | ArgumentOperand | GlobalAddress | int | float | str

# What a step's `kind` may be beside the name of an arithmetic operation, such as "add", "shr" or "and".
CONTROL = frozenset({"label", "jump", "branch", "return", "trap"})
EFFECTS = frozenset({"jump", "branch", "return", "store", "atomic", "call"})


_ORDERING = re.compile(r"(?:setp\.|cmp \w?)(?:[lg][te]|lo|ls|hi|hs)(?!.*x2)|(?:Less|Greater)Than")


@dataclass(eq=False, kw_only=True)
class ListedInstruction:
    """An instruction or a label. A branch's or a select's first operand is its condition."""

    kind: str
    spelling: str  # all that it means beside its operands
    results: list[LocalName] = field(default_factory=list)
    operands: list[Operand] = field(default_factory=list)
    guard: Operand | None = None
    element: str = "u32"  # the type that a load reads
    reads: Operand | None = None  # the input that a load gives, where its address says so
    can_be_spoiled: bool = False
    can_be_summed: bool = False  # it gives a number that can't be an address, which varies from run to run
    line: int
    text: str
    block: int

    @property
    def is_ordering(self) -> bool:
        """A comparison such as `<`, which parts from `<=` only on equal values."""
        return self.kind == "compare" and _ORDERING.search(self.spelling) is not None

    @property
    def inputs(self) -> list[Operand]:
        return self.operands if self.guard is None else [*self.operands, self.guard]


class Probe(NamedTuple):
    """An event that a launch may bring about: a block runs, or something happens at a step.

    A step mattered if the launch gives other bytes once its probe has spoiled the step's value.
    A "summed" probe is no event: it adds the step's values to a checksum.
    """

    subject: ListedInstruction | int
    event: Literal["ran", "true", "false", "equal", "mattered", "summed"] = "ran"


@dataclass(eq=False)
class Listing:
    """One build's instructions and control-flow graph, with their def-use chains."""

    written: list[ListedInstruction]  # as the module has them
    predecessors: dict[int, set[int]]  # of each block; those of a function's first are its callers
    instrument: Callable[
        [Sequence[Probe]], str | bytes
    ]  # the module, with probe n setting byte n of `RECORD`
    tag_widths: Collection[int]

    @cached_property
    def steps(self) -> list[ListedInstruction]:
        """Without plain copies, whose users name the source instead, and without what nothing uses."""
        definitions = _by_name(self.written, lambda step: step.results)
        sources: dict[Operand | None, Operand] = {}
        for step in self.written:
            if step.kind == "copy" and step.guard is None and len(step.operands) == len(step.results) == 1:
                source = sources.get(step.operands[0], step.operands[0])
                is_fixed = not isinstance(source, LocalName) or len(definitions[source]) == 1
                if is_fixed and len(definitions[step.results[0]]) == 1:
                    sources[step.results[0]] = source
        kept = [step for step in self.written if not (step.results and step.results[0] in sources)]
        for step in kept:
            step.operands = [sources.get(each, each) for each in step.operands]
            step.guard = sources.get(step.guard, step.guard)
        used = _feeding((step for step in kept if step.kind in EFFECTS | CONTROL), definitions)
        return [step for step in kept if step in used]

    @cached_property
    def definitions(self) -> defaultdict[Operand, list[ListedInstruction]]:
        return _by_name(self.steps, lambda step: step.results)

    @cached_property
    def users(self) -> defaultdict[Operand, list[ListedInstruction]]:
        return _by_name(self.steps, lambda step: step.inputs)

    @cached_property
    def blocks(self) -> defaultdict[int, list[ListedInstruction]]:
        blocks = defaultdict(list)
        for step in self.steps:
            blocks[step.block].append(step)
        return blocks

    @cached_property
    def successors(self) -> defaultdict[int, set[int]]:
        successors = defaultdict(set)
        for block, predecessors in self.predecessors.items():
            for predecessor in predecessors:
                successors[predecessor].add(block)
        return successors

    @cached_property
    def trapping(self) -> set[int]:
        """The blocks that can only end in a trap."""
        found = {step.block for step in self.steps if step.kind == "trap" and step.guard is None}
        for block in sorted(self.blocks, reverse=True):
            may_end = any(step.kind in ("return", "call") for step in self.blocks[block])
            if self.successors[block] and self.successors[block] <= found and not may_end:
                found.add(block)
        return found

    def feeding(
        self,
        roots: Iterable[ListedInstruction],
        among: Callable[[ListedInstruction], bool] = lambda _: True,
        inputs: Callable[[ListedInstruction], list[Operand]] = lambda step: step.inputs,
    ) -> set[ListedInstruction]:
        """The roots, and the steps whose results reach them."""
        return _feeding(roots, self.definitions, among, inputs)

    def fed_by(
        self,
        roots: Iterable[ListedInstruction],
        through: Callable[[ListedInstruction], bool] = lambda _: True,
    ) -> set[ListedInstruction]:
        """The roots, and the steps that their results reach."""
        return reachable(
            roots, lambda step: (user for name in step.results if through(step) for user in self.users[name])
        )


def contents_of(name: str, initializers: Mapping[str, str], names: str) -> str:
    """A variable's initializer, and those of the variables that it points to. `names` matches a name."""
    reached = [name]
    for each in reached:
        found = dict.fromkeys(re.findall(names, initializers[each]))
        reached += [other for other in found if other in initializers and other not in reached]
    return " ".join(initializers[each] for each in reached)


def probe_of(step: ListedInstruction) -> Probe:
    """The one that shows whether the step ran."""
    return Probe(step.block) if step.guard is None else Probe(step)


def _by_name(
    steps: Iterable[ListedInstruction], names: Callable[[ListedInstruction], Sequence[Operand]]
) -> defaultdict[Operand, list[ListedInstruction]]:
    found: defaultdict[Operand, list[ListedInstruction]] = defaultdict(list)
    for step in steps:
        for name in names(step):
            if isinstance(name, LocalName):
                found[name].append(step)
    return found


def _feeding(
    roots: Iterable[ListedInstruction],
    definitions: defaultdict[Operand, list[ListedInstruction]],
    among: Callable[[ListedInstruction], bool] = lambda _: True,
    inputs: Callable[[ListedInstruction], list[Operand]] = lambda step: step.inputs,
) -> set[ListedInstruction]:
    seen: set[Operand] = set()

    def sources(step: ListedInstruction) -> Iterator[ListedInstruction]:
        for name in set(inputs(step)) - seen:
            seen.add(name)
            yield from filter(among, definitions[name])

    return reachable(roots, sources)
