"""Puts an explanation's findings into words, as plain text for both the terminal and the HTML page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from regfuse.explanation.model import (
    KernelExplanation,
    LiveValues,
    LocalVariable,
    Peak,
    RegisterCap,
    SourceLine,
    SourceLoop,
    Suggestion,
)
from regfuse.formats.demangling import short_name
from regfuse.search.results import Figures
from regfuse.ssa.source_names import is_generated
from regfuse.support.wording import counted, listed

_MOST_NAMES, _MOST_ARRAYS, _MOST_INDICES, _MOST_LOOPS = 3, 4, 3, 3
_LONGEST_QUOTE = 110
_UNEXPLAINED_SHARE = 0.7
_LIBRARY_USES = {
    "printf": (
        "the arguments of printf",
        "only a thread that prints touches them; leave printf out of a release build to free them",
    ),
    "trigonometry": (
        "the slow path of sin, cos, tan or sincos",
        "only a huge argument touches them (over 105615, or 2^31 in a double); sinpi and cospi need none, "
        "nor do __sinf and __cosf, but all of those round otherwise",
    ),
}


@dataclass(frozen=True)
class Finding:
    """One titled paragraph of a kernel's explanation."""

    title: str
    headline: str = ""
    quote: str = ""  # a line of source
    rows: Sequence[tuple[str, str]] = ()
    notes: Sequence[str] = ()


def summary(kernel: KernelExplanation) -> str:
    """The kernel's figures, in a line."""
    if not (used := kernel.figures):
        return "no back end measured it"
    parts = [counted(used.registers, "register" if used.waves is None else "vector register")]
    parts += [f"{used.scalar_registers} scalar"] if used.scalar_registers else []
    parts += [f"{used.spill_bytes} bytes of spills" if used.spill_bytes else "no spills"]
    parts += [f"{used.stack_bytes} bytes of stack" if used.stack_bytes else "no stack"]
    parts += [f"{used.shared_bytes} bytes shared"] if used.shared_bytes else []
    return ", ".join(parts) + (" (all estimated)" if kernel.estimated else "")


def findings(
    kernel: KernelExplanation, sources: Mapping[str, Sequence[str]], with_rejected: bool = True
) -> Iterator[Finding]:
    """In the order that they are printed. `sources` has the lines of each source file."""
    if kernel.register_cap:
        yield _register_cap(kernel.register_cap)
    if kernel.peak:
        yield _peak(kernel, kernel.peak, sources)
    own = [array for array in kernel.arrays if not array.library_use]
    for array in own[:_MOST_ARRAYS]:
        if array.indices or array.in_local_memory:
            yield _array(array)
    if others := [array.name for array in own[_MOST_ARRAYS:] if array.in_local_memory]:
        yield Finding("others", f"also in local memory: {listed(others)}")
    yield from _library_stack(kernel.arrays)
    if rows := _loops(kernel):
        yield Finding("loops", rows=rows)
    if kernel.figures:
        yield Finding("occupancy", _occupancy(kernel, kernel.figures))
    for change in kernel.suggestions:
        ways = (("in source", change.in_source), ("or run" if change.in_source else "run", change.command))
        rows = [(way, text) for way, text in ways if text]
        yield Finding("try", _outcome(change), rows=rows, notes=[change.caveat] if change.caveat else [])
    report = kernel._report
    # The page of an `optimize` run has no advice, but a result.
    if report and report.before and report.after and report.before != report.after and not kernel.suggestions:
        yield Finding("result", f"{', '.join(report.applied)}: {_differences(report.before, report.after)}")
    costly = [change for change in kernel.rejected if _differences(change.before, change.after)]
    if costly and with_rejected:
        yield Finding("also tried", rows=[(c.what, _differences(c.before, c.after)) for c in costly])


def _peak(kernel: KernelExplanation, peak: Peak, sources: Mapping[str, Sequence[str]]) -> Finding:
    place, where = peak.place, _located(peak.place) if peak.place else f"block {peak.block}"
    if peak.function != kernel.source_name:
        where += f", in the call to {short_name(peak.function)}"
    if peak.loops:
        where += f", in the loop{' nest' if peak.loops[1:] else ''} at {_lines(peak.loops)}"
    lines = sources.get(place.file, ()) if place else ()
    quote = " ".join(lines[place.line - 1].split()) if place and place.line <= len(lines) else ""
    rows = []
    for kind, group in groupby(peak.live, lambda values: values.kind):
        live = list(group)
        rest = sum(values.count for values in live[_MOST_NAMES:])
        names = "; ".join([*map(_named, live[:_MOST_NAMES]), *([f"{rest} more"] if rest else [])])
        rows.append((kind, sum(values.registers for values in live), names))
    rows.append(("registers in all", peak.estimated_registers, _on_estimate(kernel, peak)))
    width = max(len(kind) for kind, *_ in rows)
    shortened = quote if len(quote) <= _LONGEST_QUOTE else quote[:_LONGEST_QUOTE] + "..."
    return Finding(
        "peak", where, shortened, [(f"{kind:{width}} {count:3}", text) for kind, count, text in rows]
    )


def _lines(names: Sequence[str]) -> str:
    """With each file named once: "k.cu:12, 13"."""
    by_file = groupby(names, lambda name: name.rpartition(":")[0])
    return ", ".join(
        f"{file}:{', '.join(name.rpartition(':')[2] for name in group)}" if file else ", ".join(group)
        for file, group in by_file
    )


def _on_estimate(kernel: KernelExplanation, peak: Peak) -> str:
    said, used = "is regfuse's estimate", kernel.figures
    if not used or kernel.estimated:
        return said
    said += f"; the back end uses {used.registers}" + (" and spills" if used.spill_bytes else "")
    if peak.estimated_registers < _UNEXPLAINED_SHARE * used.registers and peak.loads > 2:
        return f"{said}, likely to start some of the {peak.loads} loads here early"
    if _UNEXPLAINED_SHARE * peak.estimated_registers > used.registers + used.spill_bytes // 4:
        return f"{said}, so it recomputes or reorders some of these"
    return said


def _located(place: SourceLine) -> str:
    if not place.inlined_at:
        return str(place)
    return f"{place} ({place.function.partition('<')[0] or 'code'}, inlined at {place.inlined_at})"


def _named(values: LiveValues) -> str:
    place = values.defined_at
    details = [_range(values.range)] if values.range else []
    details += [str(place)] if place and values.name else []
    if not (values.name or place or values.used_at):
        name, count = counted(values.count, "value"), ""
    else:
        name = values.name or (f"from {place}" if place else f"for {values.used_at}")
        count = f" x{values.count}" if values.count > 1 and not name.startswith("%") else ""
    return name + count + (f" ({', '.join(details)})" if details else "")


def _range(bounds: tuple[int, int]) -> str:
    return f"{bounds[0]}..{bounds[1]}"


def _array(array: LocalVariable) -> Finding:
    details = [counted(array.bytes, "byte")]
    details += [f"holding {_range(array.cells)}"] if array.cells else []
    details += [f"declared at {array.declared_at}"] if array.declared_at else []
    state = {
        True: "is in local memory",
        False: "is kept out of local memory by the back end",
        None: "is indexed at run time",
    }
    rows, is_named = [], not is_generated(array.name)
    # Indices on one line that have one cause are told together.
    for (place, cause), group in groupby(array.indices, lambda index: (index.place, index.cause)):
        indices = list(group)
        texts = listed((i.text + (f" ({_range(i.range)})" if i.range else "") for i in indices), most=3)
        subject = f"{texts}: the index" if is_named else "an index"
        subject = "its address" if indices[0].text.startswith("&") else subject
        rows.append((str(place or ""), f"{subject} {cause}"))
    rows = list(dict.fromkeys(rows))
    more = [f"and {counted(len(rows) - _MOST_INDICES, 'more line')}"] if rows[_MOST_INDICES:] else []
    headline = (
        f"{array.name if is_named else 'unnamed'} ({', '.join(details)}) {state[array.in_local_memory]}"
    )
    return Finding("array" if array.is_array else "variable", headline, rows=rows[:_MOST_INDICES], notes=more)


def _library_stack(arrays: Sequence[LocalVariable]) -> Iterator[Finding]:
    for use, (purpose, advice) in _LIBRARY_USES.items():
        if found := [
            each for each in arrays if each.library_use == use and each.in_local_memory is not False
        ]:
            places = dict.fromkeys(
                str(index.place) for each in found for index in each.indices if index.place
            )
            where = f", at {listed(places)}" if places else ""
            size = max(each.bytes for each in found)  # calls that follow each other share their bytes
            yield Finding("stack", f"{size} bytes are for {purpose}{where}", notes=[advice])


def _register_cap(cap: RegisterCap) -> Finding:
    headline = f"{cap.cause} allows {cap.registers} registers, so the rest spill"
    if not (looser := cap.looser):
        return Finding("bound", headline, notes=["only a bound for smaller blocks would allow more"])
    rows = [(looser.in_source or "", _differences(looser.before, looser.after))]
    return Finding(
        "bound", headline, rows=rows, notes=["time both: spills can cost less than occupancy does"]
    )


def _loops(kernel: KernelExplanation) -> list[tuple[str, str]]:
    """Those at the peak, and those that weren't unrolled fully, get a row. The rest share one."""
    around = kernel.peak.loops if kernel.peak else ()
    by_name = {loop.name: loop for loop in kernel.loops}
    others = [loop for loop in kernel.loops if loop.name not in around]
    partly = [loop for loop in others if loop.in_ir == "unrolled" or loop.back_end_unrolls]
    shown = [*(by_name[name] for name in around), *partly[:_MOST_LOOPS]]
    rows = [(_lines([loop.name for loop in group]), text) for text, group in groupby(shown, _unrolling)]
    if rest := [*partly[_MOST_LOOPS:], *(loop for loop in others if loop.in_ir == "unrolled fully")]:
        rows.append(
            ("others unrolled" if rows else "unrolled", listed((loop.name for loop in rest), _MOST_LOOPS))
        )
    return rows


def _unrolling(loop: SourceLoop) -> str:
    if loop.in_ir == "unrolled fully":
        return "unrolled fully in the IR" + (f": {loop.copies} copies of its body" if loop.copies else "")
    if loop.in_ir == "unrolled":
        return f"unrolled {loop.copies} times in the IR" + (", and no further" if loop.marked_rolled else "")
    if loop.back_end_unrolls and loop.instructions_if_rolled:
        before, after = loop.instructions_if_rolled
        return f"unrolled by the back end: the kernel has {before} instructions, and {after} with this rolled"
    if loop.marked_rolled:
        # Without lines, the mark that LLVM leaves after unrolling looks like the user's.
        return "marked to stay rolled" if loop.place else "marked to be unrolled no further"
    return "a loop in the IR" if loop.back_end_unrolls is None else "no sign that the back end unrolls it"


def _occupancy(kernel: KernelExplanation, used: Figures) -> str:
    waves = f" ({used.waves} waves)" if used.waves else ""
    block = f" for blocks of {kernel.block_threads} (assumed; see --block)" if kernel.block_assumed else ""
    said = f"{used.occupancy:.0%}{waves}{block}"
    if used.occupancy == 1:
        return f"{said}, which is full"
    said += f", limited by {' and '.join(used.limited_by)}"
    if not (step := kernel.next_step):
        return said
    fewer = used.registers - step.registers
    needs = [f"{counted(fewer, 'register')} fewer ({step.registers})"] if fewer else []
    needs += [f"{step.shared_bytes_to_free} bytes less shared memory"] if step.shared_bytes_to_free else []
    return f"{said}; {step.occupancy:.0%} needs {' and '.join(needs)}"


def _outcome(change: Suggestion) -> str:
    old, new = change.before, change.after
    effects = attrgetter("occupancy", "spill_bytes", "stack_bytes")
    is_idle = effects(old) == effects(new)
    return f"{change.what}: {_differences(old, new)}" + (", at the same occupancy" if is_idle else "")


def _differences(old: Figures, new: Figures) -> str:
    counts = (
        (old.registers, new.registers, "registers"),
        (old.spill_bytes, new.spill_bytes, "bytes of spills"),
        (old.stack_bytes, new.stack_bytes, "bytes of stack"),
        (old.shared_bytes, new.shared_bytes, "bytes shared"),
        (f"{old.occupancy:.0%}", f"{new.occupancy:.0%}", "occupancy"),
    )
    changed = [f"{before} to {after} {unit}" for before, after, unit in counts if before != after]
    return ", ".join(changed)
