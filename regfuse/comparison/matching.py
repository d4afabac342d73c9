"""Matches each new file and kernel with its old one.

Kernels of one name and architecture are matched by the first rule that applies, in their own file and then in
any: the same symbol, the same code, the same signature, other parameters, other template arguments, and last,
being the only one left on both sides.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations, islice, product
from pathlib import PurePosixPath
from typing import TypeVar

from regfuse.comparison.model import MeasuredKernel
from regfuse.formats.demangling import DemangledName
from regfuse.search.batch.input_files import SOURCE_SUFFIXES
from regfuse.targets.nvidia.architectures import base_arch

Item = TypeVar("Item")

_FORMS = (*SOURCE_SUFFIXES, ".opt")
_MOST_ALIGNMENTS = 500  # of the old template's parameters among the new one's


@dataclass(frozen=True, eq=False)
class KernelInFile:
    """One occurrence of a kernel. It compares by identity, since two files may hold equal kernels."""

    kernel: MeasuredKernel
    signature: DemangledName
    file: int  # the same for two files that go together

    @cached_property
    def build(self) -> Hashable:
        """Equal for the copies of a kernel that a build leaves in its objects, libraries and programs."""
        return (self.signature, self.kernel.identity) if self.kernel.is_as_built else self


Rule = Callable[
    [Sequence[KernelInFile], Sequence[KernelInFile]], Iterable[tuple[KernelInFile, KernelInFile]]
]  # old, and new
_Arch = Callable[[str], Hashable]  # equal for the architectures that go together


def match_files(old: Sequence[str | None], new: Sequence[str | None]) -> dict[int, int]:
    """The old position for each new one. Paths are matched from their ends, as a report keeps its folder."""
    if len(old) == len(new) == 1:
        return {0: 0}
    paths = [[PurePosixPath((name or "").replace("\\", "/")).parts for name in names] for names in (old, new)]
    deepest = max(len(parts) for side in paths for parts in side)
    pairs: dict[int, int] = {}
    for depth, rule in product(range(deepest, 0, -1), (_tail, _formless_tail)):
        olds = _unique(paths[0], set(pairs.values()), partial(rule, depth))
        news = _unique(paths[1], set(pairs), partial(rule, depth))
        pairs |= {position: olds[key] for key, position in news.items() if key in olds}
    return pairs


def match_kernels(
    old: Sequence[KernelInFile], new: Sequence[KernelInFile]
) -> dict[KernelInFile, KernelInFile]:
    """The old kernel for each new one that has one. Several new ones may come of one old one."""
    pairs: dict[KernelInFile, KernelInFile] = {}

    def apply(
        rules: Iterable[Rule], olds: Sequence[KernelInFile], news: Sequence[KernelInFile], arch: _Arch
    ) -> None:
        for place, rule in product((_own_file, _any_file), rules):
            taken = set(pairs.values())
            left = [each for each in olds if each not in taken], [each for each in news if each not in pairs]
            for group in _grouped(*left, partial(_family, place, arch)):
                pairs.update((after, before) for before, after in rule(*group))

    for arch in str, base_arch:  # the very same, and then sm_90 with sm_90a
        apply((_same_symbol, _unchanged, _same_signature), old, new, arch)
        pairs |= _further_copies(old, [each for each in new if each not in pairs], arch)
        # A build tree has a kernel in several files. What one copy has settled, another must not unsettle.
        settled = {each.build for each in pairs.values()}
        rest = [each for each in old if each.build not in settled]
        apply((_other_parameters, _other_template, _only_one_left), rest, new, arch)
    # These can't be judged, and must not pass as one removed and one added.
    known = {each.signature for pair in pairs.items() for each in pair}
    olds, news = ([each for each in side if each.signature not in known] for side in (old, new))
    apply((_same_signature, _other_parameters, _other_template, _only_one_left), olds, news, lambda _: None)
    return pairs


def _own_file(each: KernelInFile) -> Hashable:
    return each.file


def _any_file(each: KernelInFile) -> Hashable:
    """Kernels may move between files, except `main`: nearly every shader has that name."""
    return each.file if each.kernel.name == "main" else None


def _family(place: Callable[[KernelInFile], Hashable], arch: _Arch, each: KernelInFile) -> Hashable:
    return place(each), arch(each.kernel.arch), each.signature.name


def _same_symbol(
    old: Sequence[KernelInFile], new: Sequence[KernelInFile]
) -> Iterator[tuple[KernelInFile, KernelInFile]]:
    return _one_each(old, new, lambda each: each.kernel.name)


def _unchanged(
    old: Sequence[KernelInFile], new: Sequence[KernelInFile]
) -> Iterator[tuple[KernelInFile, KernelInFile]]:
    for olds, news in _grouped(old, new, lambda each: (each.signature, each.kernel.identity)):
        yield from zip(olds, news, strict=False)


def _same_signature(
    old: Sequence[KernelInFile], new: Sequence[KernelInFile]
) -> Iterator[tuple[KernelInFile, KernelInFile]]:
    """In order: static kernels of several sources may share a signature, and a linker keeps their order."""
    for olds, news in _grouped(old, new, lambda each: each.signature):
        yield from zip(olds, news, strict=False)


def _further_copies(
    old: Sequence[KernelInFile], new: Sequence[KernelInFile], arch: _Arch
) -> dict[KernelInFile, KernelInFile]:
    """Match extra copies of a header's kernel, which is built once for each source that uses it."""
    pairs: dict[KernelInFile, KernelInFile] = {}
    for olds, news in _grouped(old, new, lambda each: (arch(each.kernel.arch), each.signature)):
        equal = {each.kernel.identity: each for each in olds}
        pairs |= {each: equal.get(each.kernel.identity, olds[0]) for each in news if each.kernel.is_as_built}
    return pairs


def _other_parameters(
    old: Sequence[KernelInFile], new: Sequence[KernelInFile]
) -> Iterator[tuple[KernelInFile, KernelInFile]]:
    return _one_each(old, new, _arguments)


def _other_template(
    old: Sequence[KernelInFile], new: Sequence[KernelInFile]
) -> Iterator[tuple[KernelInFile, KernelInFile]]:
    """`k<128>` became `k<128, true>` and `k<128, false>`, or `k<float, 128>`; or the other way round."""
    counts = [sorted({len(each.signature.arguments) for each in side}) for side in (old, new)]
    taken: set[KernelInFile] = set()
    for before, after in sorted(product(*counts), key=lambda pair: abs(pair[0] - pair[1])):
        olds = [each for each in old if len(each.signature.arguments) == before and each not in taken]
        news = [each for each in new if len(each.signature.arguments) == after and each not in taken]
        alignments = islice(combinations(range(max(before, after)), min(before, after)), _MOST_ALIGNMENTS)
        # The alignment that accounts for most of the old kernels; of equals, the first, which appends.
        pairs = max(
            (_by_positions(olds, news, each) for each in alignments), key=lambda found: len(dict(found))
        )
        taken.update(each for pair in pairs for each in pair)
        yield from pairs


def _by_positions(
    old: Sequence[KernelInFile], new: Sequence[KernelInFile], positions: tuple[int, ...]
) -> list[tuple[KernelInFile, KernelInFile]]:
    def shared_arguments(each: KernelInFile) -> Hashable:
        arguments = _arguments(each)
        return arguments if len(arguments) == len(positions) else tuple(arguments[n] for n in positions)

    pairs = []
    for olds, news in _grouped(old, new, shared_arguments):
        is_overloaded = len({each.signature for each in olds}) > 1
        groups = (
            _grouped(olds, news, lambda each: each.signature.parameters) if is_overloaded else [(olds, news)]
        )
        # Where instances were merged, the one that is left has to do as well as the worst of them did.
        pairs += [(max(some, key=_cost), each) for some, others in groups for each in others]
    return pairs


def _only_one_left(
    old: Sequence[KernelInFile], new: Sequence[KernelInFile]
) -> Iterator[tuple[KernelInFile, KernelInFile]]:
    return _one_each(old, new, lambda each: None)


def _one_each(
    old: Sequence[KernelInFile], new: Sequence[KernelInFile], key: Callable[[KernelInFile], Hashable]
) -> Iterator[tuple[KernelInFile, KernelInFile]]:
    """Match the kernels whose key is unique on both sides. Copies of one build count as one."""
    for olds, news in _grouped(old, new, key):
        kinds = [{each.build for each in side} for side in (olds, news)]
        if len(kinds[0]) == len(kinds[1]) == 1:
            yield from ((olds[min(n, len(olds) - 1)], each) for n, each in enumerate(news))


def _arguments(each: KernelInFile) -> tuple[str, ...]:
    """The template arguments, with numbers stripped of their types."""
    return tuple(re.sub(r"^(?:\(.*\))?(-?\d+)[ul]*$", r"\1", text) for text in each.signature.arguments)


def _cost(each: KernelInFile) -> tuple[float, ...]:
    figures = each.kernel.figures
    return figures.stack_bytes, figures.spill_bytes, -figures.occupancy, figures.registers


def _grouped(
    old: Iterable[KernelInFile], new: Iterable[KernelInFile], key: Callable[[KernelInFile], Hashable]
) -> list[tuple[list[KernelInFile], list[KernelInFile]]]:
    """The old and the new kernels of each key that both sides have."""
    groups = defaultdict[Hashable, tuple[list[KernelInFile], list[KernelInFile]]](lambda: ([], []))
    for number, side in enumerate((old, new)):
        for each in side:
            groups[key(each)][number].append(each)
    return [group for group in groups.values() if all(group)]


def _unique(items: Sequence[Item], taken: set[int], rule: Callable[[Item], Hashable]) -> dict[Hashable, int]:
    keys = {position: rule(item) for position, item in enumerate(items) if position not in taken}
    counts = Counter(keys.values())
    return {key: position for position, key in keys.items() if counts[key] == 1}


def _tail(depth: int, parts: tuple[str, ...]) -> Hashable:
    return parts[-depth:]


def _formless_tail(depth: int, parts: tuple[str, ...]) -> Hashable:
    """`k.cu`, `k.cu.ll`, `k.opt.ll` and `k.ptx` are forms of one module."""
    name = PurePosixPath(*parts[-1:])
    while name.suffix.lower() in _FORMS:
        name = name.with_suffix("")
    return *parts[-depth:-1], name
