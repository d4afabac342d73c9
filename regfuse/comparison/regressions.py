"""Tests a kernel's figures against the thresholds.

Figures that were taken for different launches are brought to the same one. Where that can't be done, or the
architectures or back ends differ, the kernel is `unlike`, which is no pass.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from regfuse.comparison.model import Change, KernelChange, MeasuredKernel, Thresholds
from regfuse.search.results import Figures
from regfuse.targets.backend import Resources, without_path
from regfuse.targets.nvidia.architectures import ARCHITECTURES, base_arch
from regfuse.targets.nvidia.occupancy import occupancy

_ROUNDING = 1e-9
_RELEASE = re.compile(r"(?:ptxas|CUDA) (\d+\.\d+)")


def classify(
    old: MeasuredKernel, new: MeasuredKernel, thresholds: Thresholds, allow_unlike: bool
) -> KernelChange:
    """Whether a kernel that both builds have regressed, improved, changed or stayed the same."""
    remarks = []
    if (aligned := (_at_launch_of(old, new), _at_launch_of(new, old))) != (old, new):
        old, new = aligned
        remarks.append(f"occupancy is given for {_launch(new)} on both sides")
    builds, launches = _unlike_builds(old, new), _unlike_launches(old, new)
    worse = _worsening(old.figures, new.figures) | dict.fromkeys({*old.unknown, *new.unknown}, 0)
    if builds and not allow_unlike:
        worse = {}
    elif launches and not allow_unlike:
        del worse["occupancy"]
    regressions = _over_thresholds(thresholds, worse)
    unlike = [*builds, *launches, *([] if regressions else _blind_spots(old, new, thresholds))]
    if allow_unlike:
        remarks, unlike = [*remarks, *unlike], []
    change: Change = "regressed" if regressions else "unlike" if unlike else _trend(old, new, worse)
    return KernelChange(
        name=new.name,
        change=change,
        old=old,
        new=new,
        regressions=regressions,
        unlike=tuple(unlike),
        remarks=tuple(remarks),
    )


def classify_added(
    added: Sequence[MeasuredKernel],
    removed: Sequence[MeasuredKernel],
    thresholds: Thresholds,
    allow_unlike: bool,
) -> list[KernelChange]:
    """Classify unmatched kernels. Each may be a removed one renamed, which then excuses its local memory."""
    spare = sorted(removed, key=lambda kernel: kernel.figures.spill_bytes)
    changes, lost_occupancy = {}, _occupancy_regressions(added, removed, thresholds)
    # The largest stack first, each with the fewest spills that will do: no other choice accounts for more.
    for number, kernel in sorted(enumerate(added), key=lambda each: -each[1].figures.stack_bytes):
        change = KernelChange(name=kernel.name, change="added", new=kernel)
        if excess := _over_thresholds(thresholds, _local_memory(kernel.figures)):
            if former := next((each for each in spare if _accounts_for(each, kernel, thresholds)), None):
                spare.remove(former)
                change = replace(change, remarks=("a kernel that was removed had as much stack and spills",))
            else:
                remark = "it is new, and no kernel that was removed accounts for its stack or spills"
                change = replace(change, change="regressed", regressions=excess, remarks=(remark,))
        if number in lost_occupancy and not change.regressions:
            remark = "it may be a renamed kernel, and those that were removed did better"
            change = replace(
                change, change="regressed", regressions=lost_occupancy[number], remarks=(remark,)
            )
        if kernel.incomplete and not (allow_unlike or change.regressions):
            change = replace(change, change="unlike", unlike=(kernel.incomplete,))
        changes[number] = change
    return [changes[number] for number in range(len(added))]


def _occupancy_regressions(
    added: Sequence[MeasuredKernel], removed: Sequence[MeasuredKernel], thresholds: Thresholds
) -> dict[int, tuple[str, ...]]:
    """The added kernels, by position, that do worse than the worst removed one that is still unclaimed."""
    unclaimed, changed = Counter(kernel.identity for kernel in removed), []
    for number, kernel in enumerate(added):
        if unclaimed[kernel.identity]:  # only its name changed
            unclaimed[kernel.identity] -= 1
        else:
            changed.append(number)
    by_identity = {kernel.identity: kernel for kernel in removed}
    spare = defaultdict[str, list[MeasuredKernel]](list)
    for kernel in sorted(map(by_identity.__getitem__, unclaimed.elements()), key=_headroom, reverse=True):
        spare[base_arch(kernel.arch)].append(kernel)
    found = {}
    for number in sorted(changed, key=lambda each: _headroom(added[each])):
        if olds := spare[base_arch(added[number].arch)]:
            old, new = olds[-1], added[number]
            worse = _worsening(_at_launch_of(old, new).figures, _at_launch_of(new, old).figures)
            if excess := _over_thresholds(
                thresholds, {name: worse[name] for name in ("registers", "occupancy")}
            ):
                found[number] = excess
            else:
                olds.pop()
    return found


def _headroom(kernel: MeasuredKernel) -> tuple[float, int]:
    return kernel.figures.occupancy, -kernel.figures.registers


def at_launch(kernel: MeasuredKernel, threads: int | None, shared_bytes: int | None) -> MeasuredKernel:
    """Recompute occupancy for this launch, where the kernel left it open. Only NVIDIA's can be."""
    threads = threads if kernel.block_guessed and threads else kernel.block_threads
    if kernel.dynamic_shared_bytes is not None or not shared_bytes:
        shared_bytes = kernel.dynamic_shared_bytes
    is_same = (threads, shared_bytes) == (kernel.block_threads, kernel.dynamic_shared_bytes)
    if is_same or not threads or kernel.arch not in ARCHITECTURES or "occupancy" in kernel.unknown:
        return kernel
    figures = kernel.figures
    used = Resources(
        registers=figures.registers, shared_bytes=figures.shared_bytes, barriers=figures.barriers or 0
    )
    fits = occupancy(ARCHITECTURES[kernel.arch], used, threads, shared_bytes or 0)
    return replace(
        kernel,
        figures=replace(figures, occupancy=fits.fraction, limited_by=fits.limited_by),
        block_threads=threads,
        block_guessed=kernel.block_guessed and threads == kernel.block_threads,
        dynamic_shared_bytes=shared_bytes,
    )


def _at_launch_of(kernel: MeasuredKernel, other: MeasuredKernel) -> MeasuredKernel:
    # An older report doesn't count barriers, and the other side's count is the best guess.
    is_uncounted = kernel.figures.barriers is None
    counted = replace(kernel.figures, barriers=other.figures.barriers) if is_uncounted else kernel.figures
    return at_launch(replace(kernel, figures=counted), other.block_threads, other.dynamic_shared_bytes)


def _over_thresholds(thresholds: Thresholds, worse: Mapping[str, float]) -> tuple[str, ...]:
    limits = {
        "registers": thresholds.max_register_increase,
        "spill_bytes": thresholds.max_spill_increase,
        "scalar_spill_bytes": thresholds.max_spill_increase,
        "stack_bytes": thresholds.max_stack_increase,
        "occupancy": thresholds.max_occupancy_drop,
    }
    return tuple(n for n, by in worse.items() if (limit := limits[n]) is not None and by > limit + _ROUNDING)


def _local_memory(figures: Figures) -> dict[str, float]:
    return {
        name: getattr(figures, name) or 0 for name in ("spill_bytes", "scalar_spill_bytes", "stack_bytes")
    }


def _accounts_for(old: MeasuredKernel, new: MeasuredKernel, thresholds: Thresholds) -> bool:
    before, after = _local_memory(old.figures), _local_memory(new.figures)
    is_known = "spill_bytes" not in new.unknown or old.code_hash == new.code_hash
    return (
        is_known
        and old.arch == new.arch
        and not _over_thresholds(thresholds, {n: after[n] - before[n] for n in after})
    )


def _blind_spots(old: MeasuredKernel, new: MeasuredKernel, thresholds: Thresholds) -> list[str]:
    """Why a figure may have got worse unseen."""
    reasons, unknown = [new.incomplete] if new.incomplete else [], {*old.unknown, *new.unknown}
    is_same_code = new.code_hash is not None and new.code_hash == old.code_hash
    may_spill = "spill_bytes" in new.unknown or new.figures.spill_bytes > (thresholds.max_spill_increase or 0)
    if (
        "spill_bytes" in unknown
        and may_spill
        and not is_same_code
        and thresholds.max_spill_increase is not None
    ):
        reasons.append("its code changed, and only logs give the spills from before CUDA 12.8 or sm_70")
    needs = [(each.registers, each.shared_bytes, each.barriers or 0) for each in (old.figures, new.figures)]
    needs_more = any(after > before for before, after in zip(*needs, strict=True))
    if "occupancy" in unknown and needs_more and thresholds.max_occupancy_drop is not None:
        reasons.append(
            f"it needs more of a multiprocessor, and regfuse doesn't know the limits of {new.arch}"
        )
    return reasons


def _unlike_builds(old: MeasuredKernel, new: MeasuredKernel) -> list[str]:
    if base_arch(old.arch) != base_arch(new.arch):
        return [f"the architectures differ: {old.arch}, then {new.arch}"]
    if old.is_as_built or new.is_as_built:
        # What was built is what runs, whichever toolkit built it. Only regfuse's choice can be unfair.
        releases = {found[1] for each in (old, new) if (found := _RELEASE.search(each.backend or ""))}
        if (old.is_as_built and new.is_as_built) or len(releases) < 2:
            return []
    # PTX has been through a compiler of the user's own, so ptxas is all that its back end names.
    shorter, longer = sorted((without_path(old.backend or ""), without_path(new.backend or "")), key=len)
    if shorter == longer or (shorter.startswith("ptxas ") and longer.endswith(f", {shorter}")):
        return []
    return [f"the back ends differ: {old.backend or 'unknown'}, then {new.backend or 'unknown'}"]


def _unlike_launches(old: MeasuredKernel, new: MeasuredKernel) -> list[str]:
    before, after = _launch(old), _launch(new)
    return [] if before == after else [f"the launches differ: {before}, then {after}"]


def _launch(kernel: MeasuredKernel) -> str:
    shared = (
        f" with {kernel.dynamic_shared_bytes} dynamic shared bytes" if kernel.dynamic_shared_bytes else ""
    )
    return f"blocks of {kernel.block_threads or 'unknown size'}{shared}"


def _worsening(before: Figures, after: Figures) -> dict[str, float]:
    return {
        "registers": after.registers - before.registers,
        "spill_bytes": after.spill_bytes - before.spill_bytes,
        "scalar_spill_bytes": (after.scalar_spill_bytes or 0) - (before.scalar_spill_bytes or 0),
        "stack_bytes": after.stack_bytes - before.stack_bytes,
        "occupancy": 100 * (before.occupancy - after.occupancy),
    }


def _trend(old: MeasuredKernel, new: MeasuredKernel, worse: dict[str, float]) -> Change:
    """Registers matter through what follows from them, so they decide only where nothing else moved."""
    if replace(old.figures, limited_by=()) == replace(new.figures, limited_by=()):
        return "same"
    moves = [by for name, by in worse.items() if by and name != "registers"] or [worse["registers"]]
    return "improved" if max(moves) < 0 else "changed"
