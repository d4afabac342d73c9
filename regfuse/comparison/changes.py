"""Diffs two measured builds: lists each kernel as changed, added, removed or unchecked, file by file."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from regfuse.comparison.matching import KernelInFile, match_kernels
from regfuse.comparison.model import FileChange, KernelChange, MeasuredModule, Thresholds
from regfuse.comparison.regressions import classify, classify_added
from regfuse.formats.demangling import DemangledName, short_name
from regfuse.targets.nvidia.architectures import base_arch

Pair = tuple[MeasuredModule | None, MeasuredModule | None]


def changes_of(
    pairs: Sequence[Pair],
    names: Mapping[str, str],
    thresholds: Thresholds,
    allow_unlike: bool,
    is_whole_build: bool,
) -> list[FileChange]:
    """`names` has each symbol demangled. Copies of a built kernel that fared alike are listed once.

    `is_whole_build` is false where the new side is one file that the user picked.
    """
    signatures = {symbol: DemangledName.of(name) for symbol, name in names.items()}
    sound = [number for number, pair in enumerate(pairs) if not any(m and m.error for m in pair)]
    old, new = (
        [KernelInFile(k, signatures[k.name], n) for n in sound if (m := pairs[n][side]) for k in m.kernels]
        for side in (0, 1)
    )
    former = match_kernels(old, new)
    removed, added = _unpaired(old, set(former.values())), _unpaired(new, set(former))
    classified: dict[KernelInFile, KernelChange] = {}
    listed: set[Hashable] = set()
    # Those that stayed in their file come first, so that no copy is said to have moved.
    for after, before in sorted(former.items(), key=lambda pair: pair[0].file != pair[1].file):
        if (key := (before.build, after.build)) not in listed:
            listed.add(key)
            change = classify(before.kernel, after.kernel, thresholds, allow_unlike)
            remarks = [f"it was in {before.kernel.input}"] if before.file != after.file else []
            if before.signature != after.signature:
                remarks.append(f"it was called {_former_name(names[before.kernel.name], before, after)}")
            classified[after] = replace(change, remarks=(*remarks, *change.remarks))
    verdicts = classify_added(
        [k.kernel for k in added], [k.kernel for k in removed], thresholds, allow_unlike
    )
    classified |= zip(added, verdicts, strict=True)
    changes: list[list[KernelChange]] = [[] for _ in pairs]
    for each in filter(classified.__contains__, new):
        changes[each.file].append(classified[each])
    # A kernel is known to be gone if a file that held it is there without it, or if it has another name.
    gone = {each.build for each in old if pairs[each.file][1] or not is_whole_build}
    renamed = {each.kernel.identity for each in added}
    archs = defaultdict[DemangledName, set[str]](set)
    for each in new:
        archs[each.signature].add(base_arch(each.kernel.arch))
    all_archs = set[str]().union(*archs.values())
    for each in removed:
        change, arch = (
            KernelChange(name=each.kernel.name, change="removed", old=each.kernel),
            each.kernel.arch,
        )
        if each.kernel.is_as_built and each.kernel.identity not in renamed:
            if new and base_arch(arch) not in archs.get(each.signature, all_archs):
                change = _unbuilt(change, f"the new side has no build of it for {arch}", allow_unlike)
            elif each.build not in gone:
                change = _unbuilt(change, "its file is missing from the new build", allow_unlike)
        changes[each.file].append(change)
    files = (_file(*pair, some, allow_unlike) for pair, some in zip(pairs, changes, strict=True))
    return [file for file in files if file.kernels or any(module.error for module in file.modules)]


def _unbuilt(removed: KernelChange, reason: str, allow_unlike: bool) -> KernelChange:
    """A build that stopped early, or lost a `-gencode`, must not pass as one with fewer kernels."""
    return replace(removed, remarks=(reason,)) if allow_unlike else replace(removed, unlike=(reason,))


def _unpaired(side: Sequence[KernelInFile], paired: set[KernelInFile]) -> list[KernelInFile]:
    known, found = {each.build for each in paired}, dict[Hashable, KernelInFile]()
    for each in side:
        if each.build not in known:
            found.setdefault(each.build, each)
    return list(found.values())


def _former_name(name: str, before: KernelInFile, after: KernelInFile) -> str:
    is_overload = before.signature.arguments == after.signature.arguments
    return short_name(name) + (before.signature.parameters if is_overload else "")


def _file(
    old: MeasuredModule | None, new: MeasuredModule | None, changes: list[KernelChange], allow_unlike: bool
) -> FileChange:
    if new and new.no_kernel and any(each.change == "removed" for each in changes):
        # A file that was emptied, or built without CUDA, must not pass as "all removed".
        new = new.as_failure()
    if any(module and module.error for module in (old, new)):
        changes = [KernelChange(name=k.name, change="unchecked", new=k) for k in (new.kernels if new else ())]
        changes += (
            KernelChange(name=k.name, change="unchecked", old=k) for k in (old.kernels if old else ())
        )
    reasons = {name: reason for side in (old, new) if side for name, reason in side.unmeasured.items()}
    known = [
        replace(each, change="unchecked", regressions=(), unlike=(reasons[each.name],), remarks=())
        if each.name in reasons
        else each
        for each in changes
    ]
    # A kernel without figures on either side passes only if it is gone, or its file is the very same.
    passes = allow_unlike or not new or (old and old.file_hash and old.file_hash == new.file_hash)
    for name in sorted(reasons.keys() - {each.name for each in changes}):
        change = KernelChange(name=name, change="unchecked", remarks=(reasons[name],))
        is_left = new and name in new.unmeasured
        known.append(replace(change, unlike=change.remarks, remarks=()) if is_left and not passes else change)
    return FileChange(old=old, new=new, kernels=tuple(known))
